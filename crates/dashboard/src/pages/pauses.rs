use std::collections::HashMap;

use askama::Template;
use axum::Extension;
use carteiro_api::model::Pause;
use carteiro_api::{NewPause, Permission};
use carteiro_core::TenantKey;

use crate::pages::paging::Pages;
use crate::pages::{PageResult, SignedIn, redirect_with_flash, refused, render, require};
use crate::request::viewer::Viewer;
use crate::response::notice::Notice;
use crate::response::problem::Problem;

#[derive(Template)]
#[template(path = "pauses.html")]
struct PausesPage<'a> {
    v: &'a Viewer,
    pauses: Vec<Pause>,
    tenants: HashMap<TenantKey, String>,
    pages: Pages,
    notice: Option<Notice>,
}

pub(crate) async fn show(Extension(v): SignedIn) -> PageResult {
    page(&v, Notice::of_redirect(&v)).await
}

pub(crate) async fn act(Extension(v): SignedIn) -> PageResult {
    let done = match v.form.text("action") {
        "pause" => {
            let new = NewPause {
                reason: v.form.text("reason").to_owned(),
                tenant_key: v.tenant_key(),
                event_type: v.form.get("event_type").map(str::to_owned),
            };
            v.api.create_pause(v.caller(), new).await.map(|pause| ("paused", pause.pause_key.to_string()))
        }
        "lift" => v.api.lift_pause(v.caller(), v.form.text("pause_key")).await.map(|()| ("done", "lifted".to_owned())),
        _ => return Err(Problem::NoSuchPage),
    };
    match done.map_err(Problem::from) {
        Ok((name, value)) => redirect_with_flash(&v, &v.address(), name, value),
        Err(problem) => refused(&problem, page(&v, Some(problem.notice(&v))).await),
    }
}

async fn page(v: &Viewer, mut notice: Option<Notice>) -> PageResult {
    require(v, Permission::Oversee)?;
    let page = v.api.pauses(v.caller(), v.tenant_key().as_deref(), Pages::wanted(v)?).await?;
    let is_new = |pause: &&Pause| pause.pause_key.to_string() == v.flash.text("paused");
    if let Some(pause) = page.data.iter().find(is_new).filter(|_| notice.is_none()) {
        notice = Some(begun(v, pause).await?);
    }
    let keys: Vec<_> = page.data.iter().filter_map(|pause| pause.tenant_key).collect();
    let (tenants, pages) = (v.api.tenant_names(v.caller(), &keys).await?, Pages::around(v, &page.pagination));
    Ok(render(PausesPage { v, pauses: page.data, tenants, pages, notice }))
}

/// What a new pause holds, or what was probably meant.
async fn begun(v: &Viewer, pause: &Pause) -> Result<Notice, Problem> {
    let effect = v.api.pause_effect(v.caller(), pause).await?;
    if effect.warning.is_some() {
        let title = v.t(
            "This pause holds nothing so far: it covers no known event type.",
            "Esta pausa ainda não retém nada: ela não abrange nenhum tipo de evento conhecido.",
        );
        let (meant, one_each) = (
            effect.suggestions.join(v.t(" and ", " e ")),
            v.t(
                "A pause takes one name, in its exact letter case, or one prefix.",
                "Cada pausa aceita um só nome, com as mesmas maiúsculas e minúsculas, ou um só prefixo.",
            ),
        );
        if meant.is_empty() {
            return Ok(Notice::warn(title, one_each));
        }
        return Ok(Notice::warn(title, &format!("{} {meant}? {one_each}", v.t("Did you mean", "Você quis dizer"))));
    }
    let mut facts = Vec::new();
    if let Some(count) = effect.held_webhooks {
        let count = v.language.number(count.cast_signed());
        facts.push(format!("{}: {count}.", v.t("Webhooks held so far", "Webhooks retidos até agora")));
    }
    if !effect.matching_types.is_empty() {
        facts.push(format!("{} {}.", v.t("Its types include", "Seus tipos incluem"), effect.matching_types.join(", ")));
    }
    Ok(Notice::good(v.t("The pause has begun.", "A pausa começou."), &facts.join(" ")))
}

impl PausesPage<'_> {
    fn tenant(&self, pause: &Pause) -> &str {
        let name = |key| self.tenants.get(&key).map_or("", String::as_str);
        pause.tenant_key.map_or(self.v.t("All tenants", "Todos os tenants"), name)
    }
}
