//! Retention, and the other deleting that is left to workers.

use std::time::Duration;

use carteiro_core::WakeUp;
use carteiro_store::{Error, Pruned, RetentionSetting};

use crate::Worker;

/// However short retention is, whoever started a job has time to read how it ended.
const KEEP_JOBS: Duration = Duration::from_secs(7 * 24 * 3600);

impl Worker {
    pub(crate) async fn prune_leftovers(&self) -> Result<(), Error> {
        self.store.answers().forget_old().await?;
        if let Some(retention) = self.store.retention().age(RetentionSetting::Events).await? {
            self.store.jobs().forget_old(retention.max(KEEP_JOBS)).await?;
        }
        self.store.tallies().forget_old_dashboard_rows().await
    }

    pub(crate) async fn expire_payloads(&self) -> Result<(), Error> {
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

    pub(crate) async fn prune_events(&self) -> Result<(), Error> {
        if self.store.retention().any_tenant_has_its_own().await? {
            let mut next = Some(None);
            while let Some(after) = next {
                let (pruned, last) = self.store.retention().prune_by_tenant(after).await?;
                self.count(pruned);
                next = last.map(Some);
            }
            return Ok(());
        }
        let mut next = Some(0);
        while let Some(after) = next {
            let pruned = self.store.retention().prune(after).await?;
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
