//! Starting, following and stopping jobs.

use carteiro_core::{JobKey, JobKind, JobState, WakeUp};
use carteiro_store::audit::NewAuditEntry;
use carteiro_store::history::{Page, Paging};
use carteiro_store::jobs::{Batch, Job, Task};
use serde_json::{Value, json};

use super::bulk::{BulkInput, Started};
use crate::actions::scan_error;
use crate::{Api, Caller, Error, Fault, Permission};

impl Api {
    /// The audit entry is an action, its target and its details.
    pub(crate) async fn start_job(
        &self,
        caller: &Caller,
        task: Task,
        (action, target, mut details): (&'static str, Option<String>, Value),
        &BulkInput { dry_run, wait, .. }: &BulkInput,
    ) -> Result<Started, Error> {
        let matched = if dry_run || wait {
            Some(self.store().jobs().count_matches(&task).await.map_err(scan_error)?)
        } else {
            None
        };
        if dry_run {
            return Ok(Started { job_key: None, matched });
        }
        let key = JobKey::random();
        details["job_key"] = json!(key);
        matched.into_iter().for_each(|matched| details["matched"] = matched.into());
        let (api, audit) = (self.clone(), NewAuditEntry { target, ..caller.did(action, "", details) });
        self.detached(async move {
            api.store().jobs().create(key, &task, matched.map(u64::cast_signed), &audit).await?;
            let matched = if wait { Some(api.finish_job(key).await?) } else { None };
            Ok(Started { job_key: Some(key), matched })
        })
        .await
    }

    /// Works on it here, and gives what it processed. If this process ends first, a worker goes on.
    async fn finish_job(&self, key: JobKey) -> Result<u64, Error> {
        while self.0.sender.advance_job(key).await? {}
        Ok(self.store().jobs().find(key).await?.map_or(0, |job| job.processed.unsigned_abs()))
    }

    /// Newest first.
    pub async fn jobs(
        &self,
        caller: &Caller,
        tenant_key: Option<&str>,
        state: Option<JobState>,
        paging: Paging,
    ) -> Result<Page<Job>, Error> {
        caller.require(Permission::Read)?;
        let tenant = self.list_scope(caller, tenant_key).await?;
        let page =
            self.store().jobs().list(tenant, state, caller.tenant_id().is_none(), paging).await.map_err(scan_error)?;
        Ok(Page { data: page.data.into_iter().map(|job| caller.as_it_may_read(job)).collect(), ..page })
    }

    pub async fn job(&self, caller: &Caller, key: &str) -> Result<Job, Error> {
        caller.require(Permission::Read)?;
        let found = self.store().jobs().find(key.parse().map_err(|_| Fault::JobNotFound)?).await?;
        let sees = |job: &Job| {
            caller.tenant_id().is_none_or(|own| job.tenant_id == Some(own) && job.kind != JobKind::Redaction)
        };
        Ok(caller.as_it_may_read(found.filter(sees).ok_or(Fault::JobNotFound)?))
    }

    /// What it has done stays done, but it may `take_back` the webhooks that it has queued and not yet attempted.
    pub async fn stop_job(&self, caller: &Caller, key: &str, take_back: bool) -> Result<Job, Error> {
        caller.require(Permission::Replay)?;
        let job = self.job(caller, key).await?;
        caller.check_may_stop(&job)?;
        let mut audit = caller.did("job.stop", job.job_key, json!({"kind": job.kind}));
        match job.unattempted {
            None if take_back => {
                return Err(Error::invalid(
                    "take_back",
                    "is only for a replay or a backfill",
                    "vale só para um reenvio em lote ou um envio de eventos anteriores",
                ));
            }
            Some(unattempted) if take_back && (unattempted > 0 || job.state == JobState::Running) => {
                audit.details["take_back"] = true.into();
                let api = self.clone();
                self.detached(async move {
                    let sender = &api.0.sender;
                    let wake =
                        |batch: Batch| batch.endpoints.into_iter().for_each(|id| sender.wake(WakeUp::for_all(id)));
                    Ok(api.store().jobs().stop_and_take_back(job.job_key, &audit, wake).await?)
                })
                .await?;
            }
            _ => self.store().jobs().stop(job.job_key, &audit).await?,
        }
        self.job(caller, key).await
    }
}

impl Caller {
    /// It takes a role that could have started the job.
    pub fn check_may_stop(&self, job: &Job) -> Result<(), Error> {
        self.require(match job.kind {
            _ if job.operators_only => Permission::Operate,
            JobKind::Replay => Permission::Replay,
            _ => Permission::Administer,
        })?;
        if job.kind == JobKind::Redaction { Err(Fault::NotStoppable.into()) } else { Ok(()) }
    }

    /// A job's author and reason come from the audit trail, and are for those who may read that.
    fn as_it_may_read(&self, job: Job) -> Job {
        if self.may(Permission::Audit) { job } else { Job { created_by: None, reason: None, ..job } }
    }
}
