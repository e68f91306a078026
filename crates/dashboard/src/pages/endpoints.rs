use askama::Template;
use axum::Extension;
use carteiro_api::EndpointFilters;
use carteiro_store::history::{EndpointLabel, Pagination, Paging};
use carteiro_store::management::Endpoint;

use super::paging::Pages;
use super::{Outcome, SignedIn, render};
use crate::notice::Notice;
use crate::problem::Problem;
use crate::viewer::Viewer;

#[derive(Template)]
#[template(path = "endpoints.html")]
struct EndpointsPage<'a> {
    v: &'a Viewer,
    only_failing: bool,
    rows: Vec<Row>,
    pages: Pages,
    notice: Option<Notice>,
}

pub(super) struct Row {
    pub endpoint: Endpoint,
    pub label: EndpointLabel,
}

pub(crate) async fn show(Extension(v): SignedIn) -> Outcome {
    let only_failing = v.query.text("failing") == "true";
    let (rows, pagination) = Row::list(&v, only_failing, Pages::wanted(&v)?).await?;
    let (pages, notice) = (Pages::around(&v, &pagination), Notice::of_redirect(&v));
    Ok(render(EndpointsPage { v: &v, only_failing, rows, pages, notice }))
}

impl Row {
    pub async fn list(v: &Viewer, only_failing: bool, paging: Paging) -> Result<(Vec<Self>, Pagination), Problem> {
        let failing = only_failing.then_some(true);
        let filters = EndpointFilters { tenant_key: v.tenant_key(), failing, ..EndpointFilters::default() };
        let page = v.api.endpoints(v.caller(), &filters, paging).await?;
        let keys: Vec<_> = page.data.iter().map(|endpoint| endpoint.endpoint_key).collect();
        let mut labels = v.api.endpoint_labels(v.caller(), &keys).await?;
        let row = |endpoint: Endpoint| Some(Self { label: labels.remove(&endpoint.endpoint_key)?, endpoint });
        Ok((page.data.into_iter().filter_map(row).collect(), page.pagination))
    }
}
