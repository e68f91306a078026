//! The loop that turns marks and free slots into claims.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use carteiro_sender::Sender;
use carteiro_store::{Claim, Error, Locks, Store};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::drains::Drains;

/// A claim stays short, since a new mark waits for it.
const MOST_IN_A_CLAIM: usize = 400;
const FAULT_PAUSE: Duration = Duration::from_millis(500);
/// A window's room can also change with time alone.
const LOOK_AGAIN: Duration = Duration::from_secs(1);

pub(crate) struct Dispatcher {
    pub store: Store,
    pub sender: Sender,
    pub drains: Arc<Drains>,
    /// Claims have a session of their own, so that a first attempt never waits behind one.
    pub locks: Locks,
}

impl Dispatcher {
    pub fn new(store: Store, sender: Sender, drains: Arc<Drains>) -> Self {
        Self { locks: store.lock_session(), store, sender, drains }
    }

    pub async fn run(self, stop: CancellationToken) {
        let mut failing = false;
        while !stop.is_cancelled() {
            let (claims, alarm) = self.plan();
            if claims.is_empty() {
                let soon = Instant::now() + LOOK_AGAIN;
                tokio::select! {
                    () = self.drains.marked.notified() => {}
                    () = self.sender.slots().freed() => {}
                    () = sleep_until(alarm.map_or(soon, |alarm| alarm.min(soon))) => {}
                    () = stop.cancelled() => {}
                }
            } else if let Err(error) = self.claim_and_start(claims).await {
                if !std::mem::replace(&mut failing, true) {
                    tracing::warn!(%error, "cannot claim webhooks; trying again until Postgres is back");
                }
                stop.run_until_cancelled(sleep(FAULT_PAUSE)).await;
            } else {
                failing = false;
            }
        }
    }

    fn plan(&self) -> (Vec<Claim>, Option<Instant>) {
        let (demands, alarm) = self.drains.demands();
        let rooms = self.sender.slots().share(&demands, MOST_IN_A_CLAIM);
        let with_room = demands.iter().zip(rooms).filter(|(_, room)| room.any > 0);
        (with_room.filter_map(|(demand, room)| self.drains.claim(demand.endpoint, room)).collect(), alarm)
    }

    async fn claim_and_start(&self, claims: Vec<Claim>) -> Result<(), Error> {
        let hauls = self.locks.claim(claims.clone()).await?;
        let by_endpoint: HashMap<_, _> = hauls.iter().map(|haul| (haul.endpoint, haul)).collect();
        claims.iter().for_each(|claim| self.drains.advance(claim, by_endpoint.get(&claim.endpoint).copied()));
        self.start(hauls).await
    }
}
