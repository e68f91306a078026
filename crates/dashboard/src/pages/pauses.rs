use std::collections::HashMap;

use askama::Template;
use axum::Extension;
use carteiro_api::{NewPause, Permission};
use carteiro_core::TenantKey;
use carteiro_store::management::Pause;

use super::paging::Pages;
use super::{Outcome, SignedIn, redirect_telling, refused, render, require};
use crate::notice::Notice;
use crate::problem::Problem;
use crate::viewer::Viewer;

#[derive(Template)]
#[template(path = "pauses.html")]
struct PausesPage<'a> {
    v: &'a Viewer,
    pauses: Vec<Pause>,
    tenants: HashMap<TenantKey, String>,
    pages: Pages,
    notice: Option<Notice>,
}

pub(crate) async fn show(Extension(v): SignedIn) -> Outcome {
    page(&v, Notice::of_redirect(&v)).await
}

pub(crate) async fn act(Extension(v): SignedIn) -> Outcome {
    let done = match v.form.text("action") {
        "pause" => {
            let new = NewPause {
                reason: v.form.text("reason").to_owned(),
                tenant_key: v.tenant_key(),
                event_type: v.form.get("event_type").map(str::to_owned),
            };
            v.api.create_pause(v.caller(), new).await.map(|_| "paused")
        }
        "lift" => v.api.lift_pause(v.caller(), v.form.text("pause_key")).await.map(|()| "lifted"),
        _ => return Err(Problem::NoSuchPage),
    };
    match done.map_err(Problem::from) {
        Ok(done) => redirect_telling(&v, &v.address(), "done", done),
        Err(problem) => refused(&problem, page(&v, Some(problem.notice(&v))).await),
    }
}

async fn page(v: &Viewer, notice: Option<Notice>) -> Outcome {
    require(v, Permission::Oversee)?;
    let page = v.api.pauses(v.caller(), v.tenant_key().as_deref(), Pages::wanted(v)?).await?;
    let keys: Vec<_> = page.data.iter().filter_map(|pause| pause.tenant_key).collect();
    let (tenants, pages) = (v.api.tenant_names(v.caller(), &keys).await?, Pages::around(v, &page.pagination));
    Ok(render(PausesPage { v, pauses: page.data, tenants, pages, notice }))
}

impl PausesPage<'_> {
    fn tenant(&self, pause: &Pause) -> &str {
        let name = |key| self.tenants.get(&key).map_or("", String::as_str);
        pause.tenant_key.map_or(self.v.t("All tenants", "Todos os tenants"), name)
    }
}
