//! Who changed what.

mod words;

use std::collections::HashMap;

use askama::Template;
use axum::Extension;
use carteiro_api::model::{AuditEntry, EndpointLabel, FormerUrl};
use carteiro_api::{AuditFilters, Filters, Permission};
use carteiro_core::{EndpointKey, TenantKey};

use self::words::ACTIONS;
use crate::forms::filters::PageFilters;
use crate::pages::paging::Pages;
use crate::pages::{PageResult, SignedIn, refused, render, require};
use crate::request::viewer::Viewer;
use crate::response::notice::Notice;
use crate::response::problem::Problem;

#[derive(Template)]
#[template(path = "audit.html")]
struct AuditPage<'a> {
    v: &'a Viewer,
    filters: PageFilters,
    found: Found,
    notice: Option<Notice>,
}

#[derive(Default)]
struct Found {
    entries: Vec<AuditEntry>,
    endpoints: HashMap<EndpointKey, EndpointLabel>,
    former_urls: Vec<FormerUrl>,
    tenants: HashMap<TenantKey, String>,
    pages: Pages,
}

pub(crate) async fn show(Extension(v): SignedIn) -> PageResult {
    require(&v, Permission::Audit)?;
    let filters = PageFilters::of(&v);
    match find(&v, &filters).await {
        Ok(found) => Ok(render(AuditPage { v: &v, filters, found, notice: None })),
        Err(problem) => {
            let page = AuditPage { v: &v, filters, found: Found::default(), notice: Some(problem.notice(&v)) };
            refused(&problem, Ok(render(page)))
        }
    }
}

async fn find(v: &Viewer, filters: &PageFilters) -> Result<Found, Problem> {
    let Filters { created_after, created_before, .. } = filters.for_api();
    let [action, target, actor] = ["action", "target", "actor"].map(|name| v.query.get(name).map(str::to_owned));
    let actor = actor.map(|shown| v.actor_as_stored(&shown));
    let search = AuditFilters { tenant_key: v.tenant_key(), action, target, actor, created_after, created_before };
    let page = v.api.search_audit_trail(v.caller(), &search, Pages::wanted(v)?).await?;
    let endpoint_keys: Vec<_> = page.data.iter().filter_map(|entry| object(entry)?.parse().ok()).collect();
    let tenant_keys: Vec<_> = page.data.iter().filter_map(|entry| entry.tenant_key).collect();
    let oldest = page.data.iter().map(|entry| entry.created_at).min().unwrap_or(v.clock.now);
    Ok(Found {
        endpoints: v.api.endpoint_labels(v.caller(), &endpoint_keys).await?,
        former_urls: v.api.former_urls(v.caller(), &endpoint_keys, oldest).await?,
        tenants: v.api.tenant_names(v.caller(), &tenant_keys).await?,
        pages: Pages::around(v, &page.pagination),
        entries: page.data,
    })
}

impl AuditPage<'_> {
    /// Its name at that time, and its page if it has one.
    fn target<'a>(&'a self, entry: &'a AuditEntry) -> Option<(&'a str, Option<String>)> {
        let (v, found, target) = (self.v, &self.found, object(entry)?);
        if let Some((key, label)) = target.parse().ok().and_then(|key: EndpointKey| found.endpoints.get_key_value(&key))
        {
            let former = found.former_urls.iter().find(|it| it.endpoint_key == *key && it.until > entry.created_at);
            let url = former.map_or(label.url.as_str(), |former| former.url.as_deref().unwrap_or(target));
            return Some((url, (!label.deleted).then(|| v.endpoint_link(key, ""))));
        }
        if let Some(name) = target.parse().ok().and_then(|key: TenantKey| found.tenants.get(&key)) {
            return Some((name, None));
        }
        let webhook = target.parse().ok().filter(|_| entry.action.starts_with("webhook."));
        Some((target, webhook.map(|key| v.webhook_link(&key))))
    }

    fn job(&self, entry: &AuditEntry) -> Option<String> {
        let stopped = entry.target.as_deref().filter(|_| entry.action == "job.stop");
        Some(self.v.link(&format!("/jobs/{}", stopped.or(entry.details["job_key"].as_str())?)))
    }

    fn role(&self, entry: &AuditEntry) -> &'static str {
        self.v.role_of_key(entry.actor.role, entry.support)
    }

    fn tenant(&self, entry: &AuditEntry) -> Option<&String> {
        self.found.tenants.get(&entry.tenant_key?).filter(|_| self.v.tenant.is_none())
    }

    /// Pairs of a value and its text.
    fn actions(&self) -> Vec<(&str, &str)> {
        let mut actions: Vec<_> =
            ACTIONS.iter().map(|&(name, english, portuguese)| (name, self.v.t(english, portuguese))).collect();
        let unknown = self.v.query.get("action").filter(|chosen| actions.iter().all(|(name, _)| name != chosen));
        actions.extend(unknown.map(|name| (name, name)));
        actions.sort_by_key(|(_, text)| *text);
        actions
    }

    fn is_filtered(&self) -> bool {
        self.filters.any() || self.v.query.only(&["action", "target", "actor"]).filled().next().is_some()
    }
}

/// A replay has no target, but may have named an endpoint.
fn object(entry: &AuditEntry) -> Option<&str> {
    entry.target.as_deref().or(entry.details["endpoint_key"].as_str())
}
