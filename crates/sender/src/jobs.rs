//! Working on jobs, and telling the workers of the webhooks that they queue.

use carteiro_core::{JobKey, WakeUp};
use carteiro_store::Error;
use carteiro_store::jobs::{Batch, JobLine, Priority};

use crate::Sender;

impl Sender {
    /// Gives a job one turn. False if it had ended.
    pub async fn advance_job(&self, key: JobKey) -> Result<bool, Error> {
        self.0.store.jobs().advance(key, |batch| self.announce(batch)).await
    }

    /// Gives turns to the jobs of this priority that nobody has, until there is none. False if there never was.
    pub async fn carry_jobs_on(&self, priority: Priority) -> Result<bool, Error> {
        let (mut line, mut found) = (JobLine::new(priority), false);
        while self.0.store.jobs().advance_next(&mut line, |batch| self.announce(batch)).await? {
            found = true;
        }
        Ok(found)
    }

    fn announce(&self, batch: Batch) {
        self.count_failed(batch.cancelled);
        batch.endpoints.into_iter().for_each(|endpoint| self.wake(WakeUp::for_all(endpoint)));
    }
}
