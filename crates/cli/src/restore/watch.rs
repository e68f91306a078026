//! What every process does about the hold for as long as it runs.

use std::time::Duration;

use carteiro_core::WakeUp;
use carteiro_sender::Sender;
use carteiro_store::jobs::Priority;
use carteiro_store::{Error, Store};
use prometheus::{IntGauge, Registry, register_int_gauge_with_registry};
use tokio::time::sleep;

use super::HELD;

const LOOK_EVERY: Duration = Duration::from_secs(5);
const LOOK_WHILE_HELD_EVERY: Duration = Duration::from_millis(250);

pub struct Watch {
    store: Store,
    sender: Sender,
    held: IntGauge,
}

impl Watch {
    pub fn new(store: Store, sender: Sender, registry: &Registry) -> prometheus::Result<Self> {
        let help = "1 while the database is held as a restored copy, and nothing is sent.";
        Ok(Self { store, sender, held: register_int_gauge_with_registry!("carteiro_restore_hold", help, registry)? })
    }

    /// Never ends. With `runs_jobs` it carries jobs on during a hold, so that they need no worker.
    pub async fn run(self, runs_jobs: bool) {
        let mut failing = false;
        loop {
            let looked = self.look(runs_jobs).await;
            if let Err(error) = &looked
                && !failing
                && !error.is_unavailable()
            {
                tracing::warn!(%error, "work on a restored database failed, and will be tried again");
            }
            failing = looked.is_err();
            sleep(if self.was_held() { LOOK_WHILE_HELD_EVERY } else { LOOK_EVERY }).await;
        }
    }

    fn was_held(&self) -> bool {
        self.held.get() == 1
    }

    async fn look(&self, runs_jobs: bool) -> Result<(), Error> {
        self.store.restore().check_origin().await?;
        let is_held = self.store.restore().held_since().await?.is_some();
        if is_held && !self.was_held() {
            tracing::warn!("{HELD}");
        }
        if !is_held && self.was_held() {
            for endpoint in self.store.restore().endpoints_with_work().await? {
                self.sender.wake(WakeUp::for_all(endpoint));
            }
            tracing::info!("the hold on the restored database has ended");
        }
        self.held.set(is_held.into());
        if is_held && runs_jobs {
            for priority in Priority::ALL {
                self.sender.carry_jobs_on(priority).await?;
            }
        }
        Ok(())
    }
}
