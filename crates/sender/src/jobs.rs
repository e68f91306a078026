//! Working on jobs, and telling the workers of the webhooks that they queue.

use carteiro_core::{JobKey, WakeUp};
use carteiro_store::Error;

use crate::Sender;

impl Sender {
    /// Gives a job one turn, and tells the workers of what it queues. False if it had ended.
    pub async fn advance_job(&self, key: JobKey) -> Result<bool, Error> {
        let announce = |batch: carteiro_store::jobs::Batch| {
            self.count_failed(batch.cancelled);
            batch.endpoints.into_iter().for_each(|endpoint| self.wake(WakeUp::for_all(endpoint)));
        };
        self.0.store.jobs().advance(key, announce).await
    }

    /// Gives turns to the jobs that nobody has. One whose turn fails stays taken for a few seconds, and the others go first.
    pub async fn carry_jobs_on(&self) -> Result<(), Error> {
        while let Some(job) = self.0.store.jobs().take().await? {
            self.advance_job(job).await?;
            self.0.store.jobs().leave(job).await?;
        }
        Ok(())
    }
}
