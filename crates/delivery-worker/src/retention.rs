//! Retention, and the other deleting that is left to workers.

use std::time::Duration;

use carteiro_core::WakeUp;
use carteiro_store::{Error, Pruned, RetentionSetting};

use crate::{Worker, every};

/// However short retention is, whoever started a job has time to read how it ended.
const KEEP_JOBS: Duration = Duration::from_secs(7 * 24 * 3600);

impl Worker {
    pub(crate) async fn prune(&self) {
        let events = every(Duration::from_secs(5), "retention", || self.prune_events());
        let leftovers = every(Duration::from_secs(60), "leftovers", || async {
            self.store.forget_old_answers().await?;
            if let Some(retention) = self.store.retention_age(RetentionSetting::Events).await? {
                self.store.forget_jobs(retention.max(KEEP_JOBS)).await?;
            }
            self.store.forget_old_dashboard_rows().await
        });
        let payloads = every(Duration::from_secs(5), "expiring payloads", || self.expire_payloads());
        tokio::join!(events, leftovers, payloads);
    }

    async fn expire_payloads(&self) -> Result<(), Error> {
        while let Some(batch) = self.store.expire_payloads().await? {
            if batch.cancelled > 0 {
                self.sender.count_failed(batch.cancelled);
                tracing::warn!(
                    webhooks = batch.cancelled,
                    "webhooks were cancelled at the end of their payloadRetentionPeriod"
                );
            }
            batch.endpoints.into_iter().for_each(|endpoint| self.sender.wake(WakeUp::for_all(endpoint)));
        }
        Ok(())
    }

    async fn prune_events(&self) -> Result<(), Error> {
        if self.store.any_own_retention().await? {
            let mut next = Some(None);
            while let Some(after) = next {
                let (pruned, last) = self.store.prune_by_tenant(after).await?;
                self.count(pruned);
                next = last.map(Some);
            }
            return Ok(());
        }
        let mut next = Some(0);
        while let Some(after) = next {
            let pruned = self.store.prune(after).await?;
            self.count(pruned);
            next = pruned.next;
        }
        Ok(())
    }

    fn count(&self, pruned: Pruned) {
        if pruned.expired > 0 {
            self.sender.count_failed(pruned.expired as u64);
            tracing::warn!(webhooks = pruned.expired, "webhooks that a disabled endpoint held past retention expired");
        }
        tracing::debug!(events = pruned.events, "deleted events past retention");
    }
}
