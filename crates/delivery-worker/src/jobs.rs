//! Work that somebody began, and that must end whatever crashes. A worker gives one job a turn at a time, on a connection
//! that delivery does not use.

use std::time::Duration;

use carteiro_store::Error;

use crate::{Worker, every};

const LOOK_EVERY: Duration = Duration::from_millis(200);

impl Worker {
    pub(crate) async fn carry_jobs_on(&self) {
        let deletions = || async {
            self.sender.count_failed(self.store.finish_deletions().await?);
            self.store.finish_erasures().await
        };
        tokio::join!(
            every(LOOK_EVERY, "jobs", || self.sender.carry_jobs_on()),
            every(LOOK_EVERY, "lifted pauses", || self.free_lifted()),
            every(Duration::from_secs(1), "outcomes", || self.store.recount_outcomes()),
            every(Duration::from_secs(2), "the floor of ids", || self.store.move_id_floor()),
            every(Duration::from_secs(5), "deletions", deletions),
        );
    }

    async fn free_lifted(&self) -> Result<(), Error> {
        while let wake_ups @ [_, ..] = &self.store.free_lifted().await?[..] {
            wake_ups.iter().for_each(|wake_up| self.broker.wake(*wake_up));
        }
        Ok(())
    }
}
