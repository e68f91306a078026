//! What a receiver's engineer looks up: the event catalogue and the egress addresses.

use askama::Template;
use axum::Extension;
use carteiro_store::management::EventType;

use super::paging::Pages;
use super::{Outcome, SignedIn, render};
use crate::viewer::Viewer;

const EXAMPLE_BYTES: usize = 8 << 10;

#[derive(Template)]
#[template(path = "catalogue.html")]
struct CataloguePage<'a> {
    v: &'a Viewer,
    entries: Vec<EventType>,
    pages: Pages,
}

#[derive(Template)]
#[template(path = "egress.html")]
struct EgressPage<'a> {
    v: &'a Viewer,
    addresses: &'a [String],
}

pub(crate) async fn catalogue(Extension(v): SignedIn) -> Outcome {
    let mut page = v.api.event_types(v.caller(), Pages::wanted(&v)?).await?;
    page.data.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(render(CataloguePage { v: &v, pages: Pages::around(&v, &page.pagination), entries: page.data }))
}

pub(crate) async fn egress(Extension(v): SignedIn) -> Outcome {
    Ok(render(EgressPage { v: &v, addresses: v.api.egress_addresses(v.caller())? }))
}
