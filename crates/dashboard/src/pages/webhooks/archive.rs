//! Finding a webhook that has left Postgres, for its receipt.

use std::collections::HashMap;

use askama::Template;
use axum::Extension;
use carteiro_api::ArchiveFilters;
use carteiro_api::model::ArchivedRow;
use carteiro_core::TenantKey;
use chrono::TimeDelta;

use crate::forms::filters::PageFilters;
use crate::pages::paging::Pages;
use crate::pages::{PageResult, SignedIn, refused, render};
use crate::request::fields::Fields;
use crate::request::viewer::Viewer;
use crate::response::notice::Notice;
use crate::response::problem::Problem;

/// Of the filters of Events, besides the dates.
const APPLIED: [&str; 3] = ["item_id", "event_id", "event_type"];

#[derive(Template)]
#[template(path = "webhooks/archive.html")]
struct ArchivePage<'a> {
    v: &'a Viewer,
    filters: PageFilters,
    /// Not until a date is chosen.
    is_searched: bool,
    found: Found,
    notice: Option<Notice>,
}

#[derive(Default)]
struct Found {
    rows: Vec<ArchivedRow>,
    tenants: HashMap<TenantKey, String>,
    pages: Pages,
}

pub(crate) async fn show(Extension(v): SignedIn) -> PageResult {
    if !v.api.has_archive() {
        return Err(Problem::NoSuchPage);
    }
    let is_searched = v.query.get("created_after").or(v.query.get("created_before")).is_some();
    let page = ArchivePage { v: &v, filters: PageFilters::of(&v), is_searched, found: Found::default(), notice: None };
    let found = if is_searched { find(&v, &page.filters).await } else { Ok(Found::default()) };
    match found {
        Ok(found) => Ok(render(ArchivePage { found, ..page })),
        Err(problem) => refused(&problem, Ok(render(ArchivePage { notice: Some(problem.notice(&v)), ..page }))),
    }
}

async fn find(v: &Viewer, filters: &PageFilters) -> Result<Found, Problem> {
    let (mut search, dates) = (ArchiveFilters::default(), filters.for_api());
    [search.item_id, search.event_id, search.webhook_key, search.event_type] =
        ["item_id", "event_id", "webhook_key", "event_type"].map(|name| v.query.get(name).map(str::to_owned));
    (search.tenant_key, search.created_after, search.created_before) =
        (v.tenant_key(), dates.created_after, dates.created_before);
    let page = v.api.archived(v.caller(), &search, Pages::wanted(v)?).await?;
    let keys: Vec<_> = page.data.iter().map(|row| row.tenant_key).collect();
    let tenants = v.api.tenant_names(v.caller(), &keys).await?;
    Ok(Found { tenants, pages: Pages::around(v, &page.pagination), rows: page.data })
}

impl ArchivePage<'_> {
    /// The filters that came along from Events, and that the archive does not have.
    fn not_applied(&self) -> Vec<(String, String)> {
        self.filters.in_words(self.v, &APPLIED)
    }

    /// They stay in the address, so that each later search says so too.
    fn not_applied_fields(&self) -> Vec<(&str, &str)> {
        self.filters.undated().filter(|(name, _)| !APPLIED.contains(name)).collect()
    }

    /// Without the tenant and the days around the event, the receipt would read every file.
    fn receipt(&self, row: &ArchivedRow) -> Option<String> {
        let day = |later: i64| (row.created_at + TimeDelta::days(later)).date_naive();
        let hints = Fields::default().with("tenant_key", row.tenant_key);
        let hints = hints.with("created_after", day(-1)).with("created_before", day(1));
        Some(hints.at(&self.v.at(&format!("/webhooks/{}/receipt", row.webhook_key?))))
    }

    fn url<'r>(&self, row: &'r ArchivedRow) -> &'r str {
        row.attempts.last().map_or("–", |attempt| attempt.url.as_str())
    }

    fn tenant(&self, row: &ArchivedRow) -> Option<&String> {
        self.found.tenants.get(&row.tenant_key).filter(|_| self.v.tenant.is_none())
    }
}
