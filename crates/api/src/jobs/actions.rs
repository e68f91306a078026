//! Starting, following and stopping jobs.

use carteiro_core::{JobKey, JobKind, JobState};
use carteiro_store::audit::NewAuditEntry;
use carteiro_store::history::{Page, Paging};
use carteiro_store::jobs::{Job, Task};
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
        self.store().jobs().list(tenant, state, caller.tenant_id().is_none(), paging).await.map_err(scan_error)
    }

    pub async fn job(&self, caller: &Caller, key: &str) -> Result<Job, Error> {
        caller.require(Permission::Read)?;
        let found = self.store().jobs().find(key.parse().map_err(|_| Fault::JobNotFound)?).await?;
        let sees = |job: &Job| {
            caller.tenant_id().is_none_or(|own| job.tenant_id == Some(own) && job.kind != JobKind::Redaction)
        };
        Ok(found.filter(sees).ok_or(Fault::JobNotFound)?)
    }

    /// What it has done stays done.
    pub async fn stop_job(&self, caller: &Caller, key: &str) -> Result<Job, Error> {
        caller.require(Permission::Replay)?;
        let job = self.job(caller, key).await?;
        caller.require(match job.kind {
            _ if job.operators_only => Permission::Operate,
            JobKind::Replay => Permission::Replay,
            _ => Permission::Administer,
        })?;
        if job.kind == JobKind::Redaction {
            return Err(Fault::NotStoppable.into());
        }
        self.store().jobs().stop(job.job_key, &caller.did("job.stop", job.job_key, json!({"kind": job.kind}))).await?;
        self.job(caller, key).await
    }
}
