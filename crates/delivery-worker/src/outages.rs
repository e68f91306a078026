//! An outage is announced when it is five minutes old, whether or not an attempt is made just then.

use std::time::Duration;

use crate::{Worker, every};

impl Worker {
    pub(crate) async fn announce_outages(&self) {
        every(Duration::from_secs(2), "outages", || async {
            self.store.announce_outages().await?.into_iter().for_each(|wake_up| self.broker.wake(wake_up));
            Ok(())
        })
        .await;
    }
}
