//! Work on many webhooks: how far it has come, and what became of them.

use askama::Template;
use axum::Extension;
use axum::extract::Path;
use carteiro_api::model::{EndpointLabel, Job};
use carteiro_core::{EndpointKey, JobKind, JobState, TenantKey};

use crate::pages::paging::Pages;
use crate::pages::{PageResult, SignedIn, redirect, render};
use crate::request::viewer::Viewer;
use crate::response::problem::Problem;
use crate::words::states::Badge;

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
    /// The one from whose page it was started.
    endpoint: Option<(EndpointKey, EndpointLabel)>,
}

struct Row {
    job: Job,
    /// For an operator who looks at all tenants.
    tenant: Option<String>,
}

pub(crate) async fn list(Extension(v): SignedIn) -> PageResult {
    let page = v.api.jobs(v.caller(), v.tenant_key().as_deref(), None, Pages::wanted(&v)?).await?;
    Ok(render(JobsPage { v: &v, pages: Pages::around(&v, &page.pagination), rows: Row::of(&v, page.data).await? }))
}

pub(crate) async fn show(Extension(v): SignedIn, Path(key): Path<String>) -> PageResult {
    let row = Row::of(&v, vec![v.api.job(v.caller(), &key).await?]).await?.pop().ok_or(Problem::NoSuchPage)?;
    let named = v.query.text("endpoint_key").parse().ok();
    let endpoint = v.api.endpoint_labels(v.caller(), named.as_slice()).await?.into_iter().next();
    Ok(render(JobPage { v: &v, row, endpoint }))
}

pub(crate) async fn stop(Extension(v): SignedIn, Path(key): Path<String>) -> PageResult {
    v.api.stop_job(v.caller(), &key).await?;
    redirect(&v.address())
}

impl Row {
    async fn of(v: &Viewer, jobs: Vec<Job>) -> Result<Vec<Self>, Problem> {
        let keys: Vec<TenantKey> = jobs.iter().filter_map(|job| job.tenant_key).collect();
        let names = v.api.tenant_names(v.caller(), &keys).await?;
        let tenant = |job: &Job| match job.tenant_key {
            Some(key) => names.get(&key).filter(|_| v.tenant.is_none()).cloned(),
            None => Some(v.t("All tenants", "Todos os tenants").to_owned()),
        };
        Ok(jobs.into_iter().map(|job| Self { tenant: tenant(&job), job }).collect())
    }

    fn kind(&self, v: &Viewer) -> &'static str {
        match self.job.kind {
            JobKind::Replay => v.t("Replay", "Reenvio em lote"),
            JobKind::Backfill => v.t("Sending past events", "Envio de eventos anteriores"),
            JobKind::Cancellation => v.t("Cancellation", "Cancelamento"),
            JobKind::Redaction => v.t("Redaction", "Remoção de dados"),
        }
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

    fn is_moving(&self) -> bool {
        self.job.state == JobState::Running || self.job.outcomes.is_some_and(|outcomes| outcomes.unfinished > 0)
    }

    fn may_stop(&self, v: &Viewer) -> bool {
        let may = match self.job.kind {
            JobKind::Redaction => false,
            _ if self.job.operators_only => v.may_operate(),
            JobKind::Replay => v.may_replay(),
            _ => v.may_manage(),
        };
        may && self.job.state == JobState::Running
    }
}
