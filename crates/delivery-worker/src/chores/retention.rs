//! Retention, and the other deleting that is left to workers.

use std::time::Duration;

use carteiro_core::WakeUp;
use carteiro_store::{Error, Pruned, RetentionOf, RetentionSetting};

use super::periodic::rest_for_rows;
use crate::Worker;

/// However short retention is, whoever started a job has time to read how it ended.
const KEEP_JOBS: Duration = Duration::from_secs(7 * 24 * 3600);
/// After a batch whose events must all stay. They are read again in every pass, for as long as they are on their way.
const REST_AFTER_KEEPING: Duration = Duration::from_millis(500);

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

    /// One pass over the tenants that have this retention.
    pub(crate) async fn prune_events(&self, whose: RetentionOf) -> Result<(), Error> {
        let retention = self.store.retention();
        match (whose, retention.any_tenant_has_its_own().await?) {
            (RetentionOf::Tenant, false) => {}
            (RetentionOf::Fleet, false) => {
                let mut next = Some(0);
                while let Some(after) = next {
                    let pruned = retention.prune(after).await?;
                    next = pruned.next;
                    self.after_batch(pruned, next.is_some()).await;
                }
            }
            (_, true) => {
                let mut next = Some(None);
                while let Some(after) = next {
                    let (pruned, last) = retention.prune_by_tenant(whose, after).await?;
                    next = last.map(Some);
                    self.after_batch(pruned, next.is_some()).await;
                }
                rest_for_rows(retention.count_tenants(whose).await?).await;
            }
        }
        Ok(())
    }

    async fn after_batch(&self, pruned: Pruned, has_more: bool) {
        if pruned.events == 0 && has_more {
            tokio::time::sleep(REST_AFTER_KEEPING).await;
        }
        if pruned.expired > 0 {
            self.sender.count_failed(pruned.expired as u64);
            tracing::warn!(webhooks = pruned.expired, "webhooks that a disabled endpoint held past retention expired");
        }
        tracing::debug!(events = pruned.events, "deleted events past retention");
    }
}
