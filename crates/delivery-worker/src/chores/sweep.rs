//! The sweep finds overdue work that no wake-up announced: after a crash between commit and publish, a dead worker, a
//! lost queue or an absent broker. It also brings more workers to a large backlog.

use std::time::Duration;

use super::periodic::rest_after;
use crate::Worker;

impl Worker {
    pub(crate) async fn sweep(&self, interval: Duration) {
        if interval.is_zero() {
            return;
        }
        self.poll(interval, "sweep", || async {
            let overdue = self.store.queue().overdue().await?;
            let news = overdue.iter().filter(|wake_up| self.drains.mark(**wake_up, true)).count();
            self.woken_by_sweep.inc_by(news as u64);
            rest_after(overdue.len()).await;
            Ok(!overdue.is_empty())
        })
        .await;
    }
}
