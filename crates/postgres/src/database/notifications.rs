//! `NOTIFY` and `LISTEN`, which carry wake-ups where there is no RabbitMQ.
//!
//! A worker listens on its lock session. That costs no connection and follows a failover. And Postgres ends that
//! session when its process freezes, so that no listener can make the server's queue of notifications grow.

use tokio::sync::broadcast;
use tokio::time::timeout;

use super::Database;
use crate::{Error, Pool, TIMEOUT};

pub const LISTEN: &str = "LISTEN carteiro_wake_ups";
const NOTIFY: &str = "SELECT pg_notify('carteiro_wake_ups', payload) FROM unnest($1::text[]) AS payload";
/// A reader that falls further behind loses the oldest.
pub(super) const MOST_UNREAD: usize = 1024;

impl Pool {
    /// In a transaction of its own, which writes nothing and so waits for no disk and no standby.
    pub async fn notify(&self, payloads: &[String]) -> Result<(), Error> {
        self.query(NOTIFY, &[&payloads]).await.map(drop)
    }
}

impl Database {
    /// The payloads that come while this process has a lock session.
    pub fn notifications(&self) -> broadcast::Receiver<String> {
        self.0.notifications.subscribe()
    }

    pub fn wants_notifications(&self) -> bool {
        self.0.notifications.receiver_count() > 0
    }

    /// Sends a notification on one connection, and waits to hear it on another.
    pub async fn check_notifications(&self, payload: String) -> Result<(), Error> {
        let (listener, sender) = (self.connect("check").await?, self.connect("check").await?);
        let mut heard = self.0.notifications.subscribe();
        let round_trip = async {
            listener.client.batch_execute(LISTEN).await?;
            sender.client.execute(NOTIFY, &[&vec![payload]]).await?;
            let _ = heard.recv().await;
            Ok(())
        };
        timeout(TIMEOUT, round_trip).await?
    }
}
