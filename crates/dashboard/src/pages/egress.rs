use askama::Template;
use axum::Extension;

use crate::pages::{PageResult, SignedIn, render};
use crate::request::viewer::Viewer;

#[derive(Template)]
#[template(path = "egress.html")]
struct EgressPage<'a> {
    v: &'a Viewer,
    addresses: &'a [String],
}

pub(crate) async fn show(Extension(v): SignedIn) -> PageResult {
    Ok(render(EgressPage { v: &v, addresses: v.api.egress_addresses(v.caller())? }))
}
