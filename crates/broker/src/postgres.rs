//! Wake-ups without RabbitMQ. A notification tells every worker of new work at once. Postgres keeps none for later, so
//! each worker also looks ahead in the queue for retries that are about to be due.

use std::collections::HashSet;
use std::time::Duration;

use carteiro_core::{EndpointId, WakeUp};
use carteiro_store::{Database, Error, Store};
use chrono::{DateTime, Utc};
use tokio::sync::broadcast::error::RecvError;
use tokio::time::{Instant, sleep, sleep_until};

use crate::{GATHER, SOON, Shared, message};

/// Postgres refuses a payload of 8,000 bytes.
const MOST_IN_A_NOTIFICATION: usize = 100;
const FAULT_PAUSE: Duration = Duration::from_secs(1);
/// A look costs a little for each endpoint with unfinished webhooks. The rest after it is this many times its length,
/// within the two bounds, so that a crowd does not make it take over a core.
const REST_FACTOR: u32 = 20;
const SHORTEST_REST: Duration = Duration::from_millis(500);
const LONGEST_REST: Duration = Duration::from_secs(2);
/// A webhook is due from the start of its transaction, and is seen only after the commit.
const OVERLAP: Duration = Duration::from_secs(1);

/// `NOTIFY` takes one lock for the whole server as it commits. So it is never part of a transaction that writes, and a
/// process makes at most one in each [`GATHER`].
pub(crate) async fn publish(shared: &Shared) {
    let mut failing = false;
    loop {
        let (closing, started) = (shared.closing.is_cancelled(), Instant::now());
        let unsent = std::mem::take(&mut *shared.unsent.lock());
        if !unsent.is_empty() {
            let notified = shared.store.notify(&payloads(&unsent.all())).await;
            if let Err(error) = &notified {
                if !failing {
                    tracing::warn!(%error, "cannot send wake-ups through Postgres; trying again");
                }
                shared.unsent.lock().restore(unsent);
                shared.some_unsent.notify_one();
            }
            failing = notified.is_err();
            shared.closing.run_until_cancelled(sleep_until(started + if failing { FAULT_PAUSE } else { GATHER })).await;
        }
        if closing {
            return;
        }
        shared.closing.run_until_cancelled(shared.some_unsent.notified()).await;
    }
}

/// Sends a notification that wakes no endpoint, and waits to hear it.
pub async fn check(database: &Database) -> Result<(), Error> {
    database.check_notifications(message::encode(Vec::new())).await
}

fn payloads(wake_ups: &[WakeUp]) -> Vec<String> {
    wake_ups.chunks(MOST_IN_A_NOTIFICATION).map(|some| message::encode(some.to_vec())).collect()
}

pub(crate) async fn listen(store: &Store, worker: impl Fn(WakeUp)) {
    let mut notifications = store.database().notifications();
    loop {
        match notifications.recv().await {
            Ok(payload) => message::decode(payload.as_bytes()).into_iter().for_each(&worker),
            // The sweep finds the work of those that were dropped.
            Err(RecvError::Lagged(_)) => {}
            Err(RecvError::Closed) => return,
        }
    }
}

/// Never ends. Each look starts where the last one that worked was made, so a start or an outage leaves no gap.
pub(crate) async fn look_ahead(store: &Store, worker: impl Fn(WakeUp)) {
    let (mut from, mut failing) = (DateTime::UNIX_EPOCH, false);
    let mut told: HashSet<(EndpointId, DateTime<Utc>)> = HashSet::new();
    loop {
        let (started, now) = (Instant::now(), store.now());
        let upcoming = store.queue().upcoming(from, SOON).await;
        match &upcoming {
            Ok(upcoming) => {
                let key = |wake_up: &WakeUp| (wake_up.endpoint, wake_up.due);
                upcoming.iter().filter(|wake_up| !told.contains(&key(wake_up))).copied().for_each(&worker);
                (from, told) = (now - OVERLAP, upcoming.iter().map(key).collect());
            }
            Err(error) if !failing => tracing::warn!(%error, "cannot look for retries; trying again"),
            Err(_) => {}
        }
        failing = upcoming.is_err();
        let rest = if failing { SHORTEST_REST } else { started.elapsed() * REST_FACTOR };
        sleep(rest.clamp(SHORTEST_REST, LONGEST_REST)).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_wake_ups_fit_their_notifications() {
        let wake_ups = [WakeUp { endpoint: EndpointId(i32::MIN), due: DateTime::<Utc>::MAX_UTC }; 1001];
        let payloads = payloads(&wake_ups);
        assert!(payloads.iter().all(|payload| payload.len() < 8000));
        assert_eq!(
            payloads.iter().flat_map(|payload| message::decode(payload.as_bytes())).collect::<Vec<_>>(),
            wake_ups
        );
    }
}
