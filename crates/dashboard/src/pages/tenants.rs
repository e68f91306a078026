use askama::Template;
use axum::Extension;
use carteiro_api::Permission;
use carteiro_api::model::Tenant;

use super::paging::Pages;
use super::{Outcome, SignedIn, render, require};
use crate::viewer::Viewer;

#[derive(Template)]
#[template(path = "tenants.html")]
struct TenantsPage<'a> {
    v: &'a Viewer,
    tenants: Vec<Tenant>,
    pages: Pages,
}

pub(crate) async fn show(Extension(v): SignedIn) -> Outcome {
    require(&v, Permission::Oversee)?;
    let page = v.api.tenants(v.caller(), v.query.get("q"), Pages::wanted(&v)?).await?;
    Ok(render(TenantsPage { v: &v, pages: Pages::around(&v, &page.pagination), tenants: page.data }))
}
