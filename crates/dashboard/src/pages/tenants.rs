use askama::Template;
use axum::Extension;
use carteiro_api::Permission;
use carteiro_api::model::Tenant;

use crate::pages::paging::Pages;
use crate::pages::{PageResult, SignedIn, render, require};
use crate::request::viewer::Viewer;

#[derive(Template)]
#[template(path = "tenants.html")]
struct TenantsPage<'a> {
    v: &'a Viewer,
    tenants: Vec<Tenant>,
    pages: Pages,
}

pub(crate) async fn show(Extension(v): SignedIn) -> PageResult {
    require(&v, Permission::Oversee)?;
    let page = v.api.tenants(v.caller(), v.query.get("q"), Pages::wanted(&v)?).await?;
    Ok(render(TenantsPage { v: &v, pages: Pages::around(&v, &page.pagination), tenants: page.data }))
}
