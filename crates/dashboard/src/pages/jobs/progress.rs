//! Work on many webhooks: what was asked for, how far it has come, and what became of them.

use askama::Template;
use axum::Extension;
use axum::extract::Path;
use carteiro_api::Permission;
use carteiro_api::model::{EndpointLabel, Job};
use carteiro_core::{EndpointKey, JobKind, JobState, TenantKey};

use crate::pages::paging::Pages;
use crate::pages::{PageResult, SignedIn, redirect, render};
use crate::request::viewer::Viewer;
use crate::response::problem::Problem;
use crate::words::details::{label, plainly};
use crate::words::states::Badge;

/// The parts of a job's filter besides its endpoint, in the order in which they are shown.
const FILTERS: [&str; 9] = [
    "status",
    "event_type",
    "created_after",
    "created_before",
    "client_id",
    "item_id",
    "event_id",
    "q",
    "webhook_keys",
];

#[derive(Template)]
#[template(path = "jobs/list.html")]
struct JobsPage<'a> {
    v: &'a Viewer,
    rows: Vec<Row>,
    pages: Pages,
}

#[derive(Template)]
#[template(path = "jobs/page.html")]
struct JobPage<'a> {
    v: &'a Viewer,
    row: Row,
    /// The webhooks of its endpoint that wait for earlier ones, while it is sending.
    waiting_in_order: i64,
}

struct Row {
    job: Job,
    /// For an operator who looks at all tenants.
    tenant: Option<String>,
    /// The one that its filter names.
    endpoint: Option<(EndpointKey, EndpointLabel)>,
}

pub(crate) async fn list(Extension(v): SignedIn) -> PageResult {
    let page = v.api.jobs(v.caller(), v.tenant_key().as_deref(), None, Pages::wanted(&v)?).await?;
    Ok(render(JobsPage { v: &v, pages: Pages::around(&v, &page.pagination), rows: Row::of(&v, page.data).await? }))
}

pub(crate) async fn show(Extension(v): SignedIn, Path(key): Path<String>) -> PageResult {
    let row = Row::of(&v, vec![v.api.job(v.caller(), &key).await?]).await?.pop().ok_or(Problem::NoSuchPage)?;
    let waiting_in_order = match &row.endpoint {
        Some((key, _)) if row.job.kind == JobKind::Replay && row.is_moving() => {
            v.api.waiting_in_order(v.caller(), None, Some(*key)).await?
        }
        _ => 0,
    };
    Ok(render(JobPage { v: &v, row, waiting_in_order }))
}

pub(crate) async fn stop(Extension(v): SignedIn, Path(key): Path<String>) -> PageResult {
    v.caller().require(Permission::Replay)?;
    let queues_webhooks = v.api.job(v.caller(), &key).await?.outcomes.is_some();
    v.api.stop_job(v.caller(), &key, queues_webhooks).await?;
    redirect(&v.address())
}

impl Row {
    async fn of(v: &Viewer, jobs: Vec<Job>) -> Result<Vec<Self>, Problem> {
        let endpoint_of = |job: &Job| job.filter["endpoint_key"].as_str()?.parse::<EndpointKey>().ok();
        let tenants: Vec<TenantKey> = jobs.iter().filter_map(|job| job.tenant_key).collect();
        let endpoints: Vec<_> = jobs.iter().filter_map(endpoint_of).collect();
        let names = v.api.tenant_names(v.caller(), &tenants).await?;
        let labels = v.api.endpoint_labels(v.caller(), &endpoints).await?;
        let row = |job: Job| {
            let tenant = match job.tenant_key {
                Some(key) => names.get(&key).filter(|_| v.tenant.is_none()).cloned(),
                None => Some(v.t("All tenants", "Todos os tenants").to_owned()),
            };
            let endpoint = endpoint_of(&job).and_then(|key| Some((key, labels.get(&key)?.clone())));
            Self { job, tenant, endpoint }
        };
        Ok(jobs.into_iter().map(row).collect())
    }

    fn kind(&self, v: &Viewer) -> &'static str {
        if self.job.withdraw { v.t("Withdrawal", "Retirada") } else { v.job_kind(self.job.kind) }
    }

    /// A label and a value for each part.
    fn filter(&self, v: &Viewer) -> Vec<(&'static str, String)> {
        let in_words = |name| Some((label(v, name), plainly(v, name, self.job.filter.get(name)?)));
        FILTERS.into_iter().filter_map(in_words).collect()
    }

    /// Its endpoint and its filter on one line.
    fn summary(&self, v: &Viewer) -> String {
        let filter = self.filter(v).into_iter().map(|(label, value)| format!("{label}: {value}"));
        let shortened = |name: &str| if name.chars().count() > 60 { format!("{name:.60}…") } else { name.to_owned() };
        let endpoint = self.endpoint.iter().map(|(_, label)| shortened(label.name()));
        endpoint.chain(filter).collect::<Vec<_>>().join(" · ")
    }

    /// A replay is done once all is queued, which is not yet what its user waits for.
    fn state(&self, v: &Viewer) -> Badge {
        match (self.job.state, self.job.outcomes) {
            (JobState::Running, _) => Badge::new("info", "clock", v.t("Running", "Em andamento")),
            (JobState::Stopped, _) => Badge::new("warn", "pause", v.t("Stopped", "Interrompida")),
            (_, Some(outcomes)) if outcomes.unfinished > 0 => Badge::new("info", "clock", v.t("Sending", "Enviando")),
            (_, Some(outcomes)) if outcomes.failed > 0 => {
                Badge::new("bad", "alert", v.t("Done, with failures", "Concluída, com falhas"))
            }
            _ => Badge::new("good", "check", v.t("Done", "Concluída")),
        }
    }

    /// How many of its matches it is through with. A webhook that it queued counts once it is sent or has failed.
    fn finished(&self) -> i64 {
        self.job.processed - self.job.outcomes.map_or(0, |outcomes| outcomes.unfinished)
    }

    fn is_moving(&self) -> bool {
        self.job.state == JobState::Running || self.job.outcomes.is_some_and(|outcomes| outcomes.unfinished > 0)
    }

    fn may_stop(&self, v: &Viewer) -> bool {
        let has_work_left = self.job.state == JobState::Running || self.job.unattempted.is_some_and(|count| count > 0);
        has_work_left && v.caller().check_may_stop(&self.job).is_ok()
    }
}
