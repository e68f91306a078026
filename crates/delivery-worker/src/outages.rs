//! An outage is announced once it has lasted for `outage_notice_after`, whether or not an attempt is made just then.

use std::time::Duration;

use crate::{Worker, every};

impl Worker {
    pub(crate) async fn announce_outages(&self) {
        every(Duration::from_secs(1), "outages", || async {
            let wake_ups = self.store.announce_outages(self.options.outage_notice_after).await?;
            wake_ups.into_iter().for_each(|wake_up| self.broker.wake(wake_up));
            Ok(())
        })
        .await;
    }
}
