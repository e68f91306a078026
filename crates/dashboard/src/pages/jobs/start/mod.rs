//! Counting what a job would take, and starting it. Both read the same filters, from the same address.

mod work;

use askama::Template;
use axum::Extension;
use axum::extract::Path;
use carteiro_api::model::Endpoint;
use carteiro_api::{BulkInput, NewBackfill, Started};
use chrono::{DateTime, SubsecRound, TimeDelta, Utc};

use self::work::Work;
use crate::forms::filters::PageFilters;
use crate::pages::webhooks::list::MISSED;
use crate::pages::{PageResult, SignedIn, redirect, refused, render, require};
use crate::request::viewer::Viewer;
use crate::response::notice::Notice;
use crate::response::problem::Problem;

#[derive(Template)]
#[template(path = "jobs/start.html")]
struct BulkPage<'a> {
    v: &'a Viewer,
    work: Work,
    /// The one in the path, if there is one.
    endpoint: Option<Endpoint>,
    filters: PageFilters,
    /// The second of the count. The job takes nothing that was recorded later.
    counted_at: DateTime<Utc>,
    matched: Option<i64>,
    notice: Option<Notice>,
}

pub(crate) async fn count(Extension(v): SignedIn, key: Option<Path<String>>) -> PageResult {
    let page = BulkPage::of(&v, key).await?;
    if page.filters.is_open_at(page.counted_at) {
        // A range holds whole seconds, so what is recorded in the rest of this one must be counted too.
        tokio::time::sleep((page.counted_at + TimeDelta::seconds(1) - Utc::now()).to_std().unwrap_or_default()).await;
    }
    match page.run(true).await {
        Ok(started) => Ok(render(BulkPage { matched: started.matched.map(u64::cast_signed), ..page })),
        Err(problem) => page.refuse(&problem),
    }
}

pub(crate) async fn start(Extension(v): SignedIn, key: Option<Path<String>>) -> PageResult {
    let page = BulkPage::of(&v, key).await?;
    match page.run(false).await {
        Ok(started) => {
            let job = format!("/jobs/{}", started.job_key.ok_or(Problem::NoSuchPage)?);
            redirect(&v.link_with(&job, "endpoint_key", page.filters.text("endpoint_key")))
        }
        Err(problem) => page.refuse(&problem),
    }
}

impl<'a> BulkPage<'a> {
    async fn of(v: &'a Viewer, key: Option<Path<String>>) -> Result<Self, Problem> {
        let (work, mut filters, mut endpoint) = (Work::of(v), PageFilters::of(v), None);
        require(v, work.permission())?;
        if !filters.suits_a_job() {
            return Err(Problem::NoSuchPage);
        }
        if let Some(Path(key)) = key {
            let found = endpoint.insert(v.api.endpoint(v.caller(), &key).await?);
            filters = filters
                .with("endpoint_key", found.endpoint_key)
                .with("status", if work == Work::Replay { MISSED } else { "" });
        }
        let counted_at = v.form.text("counted_at").parse().unwrap_or(v.clock.now.trunc_subsecs(0));
        Ok(Self { v, work, endpoint, filters, counted_at, matched: None, notice: None })
    }

    async fn run(&self, dry_run: bool) -> Result<Started, Problem> {
        let (api, caller, mut input) = (&self.v.api, self.v.caller(), BulkInput::default());
        input.filters = self.filters.for_api();
        input.filters.tenant_key = self.endpoint.as_ref().map(|it| it.tenant_key.to_string()).or(self.v.tenant_key());
        input.all_tenants = self.v.tenant.is_none() && self.endpoint.is_none();
        // With no filter of the user's own, the API must be left to refuse a job on all tenants.
        if self.filters.is_open_at(self.counted_at) && (self.filters.any() || !input.all_tenants) {
            input.filters.created_before = Some(self.counted_at.to_rfc3339());
        }
        (input.dry_run, input.without_tests, input.withdraw) = (dry_run, true, self.work == Work::Withdraw);
        input.reason = self.v.form.get("reason").map(str::to_owned);
        let started = match self.work {
            Work::Replay => api.start_replay(caller, input).await,
            Work::Cancel | Work::Withdraw => api.start_cancellation(caller, input).await,
            Work::Backfill => {
                let new = NewBackfill {
                    created_after: input.filters.created_after.unwrap_or_default(),
                    created_before: input.filters.created_before,
                    event_type: input.filters.event_type,
                    dry_run: Some(dry_run),
                };
                api.start_backfill(caller, self.filters.text("endpoint_key"), new).await
            }
        };
        Ok(started?)
    }

    fn refuse(self, problem: &Problem) -> PageResult {
        refused(problem, Ok(render(Self { notice: Some(problem.notice(self.v)), ..self })))
    }

    /// The filters that came from the list of events, as labels and values.
    fn chosen(&self) -> Vec<(&str, String)> {
        let shown = self
            .filters
            .undated()
            .filter(|(name, _)| self.endpoint.is_none() || !["endpoint_key", "status"].contains(name));
        let in_words = |name, value: &str| if name == "status" { self.v.statuses(value) } else { value.to_owned() };
        shown.map(|(name, value)| (self.v.label(name), in_words(name, value))).collect()
    }
}
