//! What becomes of claimed webhooks: each starts, is given up, or is put back.

use std::collections::HashMap;
use std::time::Duration;

use carteiro_core::{EndpointId, FailureReason, Status, Trigger};
use carteiro_sender::{Slot, Start, Want};
use carteiro_store::{Claimed, Delivery, Error, Haul};

use crate::dispatcher::Dispatcher;

/// How far ahead a turn under `rate_limit` is taken. The endpoint is not read again in that time.
const HORIZON: Duration = Duration::from_millis(25);
/// When first attempts took the slots, or large bodies the memory.
const NO_ROOM_PAUSE: Duration = Duration::from_millis(10);
/// Until somebody rotates the secret or brings the key back.
const UNDECRYPTABLE_PAUSE: Duration = Duration::from_secs(5);

struct Taken {
    endpoint: EndpointId,
    claimed: Claimed,
    slot: Slot,
}

/// One endpoint's part of a claim.
#[derive(Default)]
struct Lot {
    /// How many were claimed and not given up.
    found: usize,
    ready: Vec<(Taken, Delivery)>,
}

impl Lot {
    fn is_limited(&self) -> bool {
        self.ready.first().is_some_and(|(_, first)| first.target.max_in_flight.or(first.target.rate_limit).is_some())
    }
}

impl Dispatcher {
    pub async fn start(&self, hauls: Vec<Haul>) -> Result<(), Error> {
        let (mut taken, mut lots) = (Vec::new(), HashMap::new());
        for Haul { endpoint, claimed, .. } in hauls.into_iter().filter(|haul| !haul.claimed.is_empty()) {
            lots.insert(endpoint, Lot { found: claimed.len(), ready: Vec::new() });
            for claimed in claimed {
                match self.sender.slots().take(Want { endpoint, bytes: claimed.size, replay: claimed.replayed }) {
                    Some(slot) => taken.push(Taken { endpoint, claimed, slot }),
                    None => self.put_back(endpoint, &claimed, NO_ROOM_PAUSE),
                }
            }
        }
        self.read_again(taken, &mut lots).await?;
        let mut lots = Vec::from_iter(lots);
        // Only an endpoint with limits has to ask Postgres, and no other waits for that.
        lots.sort_by_key(|(_, lot)| lot.is_limited());
        let mut fault = Ok(());
        for (endpoint, lot) in lots {
            if fault.is_ok() {
                fault = self.start_endpoint(endpoint, lot).await;
            } else {
                lot.ready.iter().for_each(|(taken, _)| self.put_back(endpoint, &taken.claimed, Duration::ZERO));
            }
        }
        fault
    }

    /// Adds those that are still to be attempted to their lots.
    async fn read_again(&self, taken: Vec<Taken>, lots: &mut HashMap<EndpointId, Lot>) -> Result<(), Error> {
        if taken.is_empty() {
            return Ok(());
        }
        let loaded = self.store.load(&taken.iter().map(|taken| taken.claimed.id).collect::<Vec<_>>()).await;
        let loaded = loaded
            .inspect_err(|_| taken.iter().for_each(|one| self.put_back(one.endpoint, &one.claimed, Duration::ZERO)))?;
        let mut deliveries = loaded.into_iter().peekable();
        for taken in taken {
            let Some(delivery) = deliveries.next_if(|delivery| delivery.id == taken.claimed.id) else { continue };
            let schedule = delivery.profile.rules.schedule(&delivery.event.event_type);
            let (target, lot) = (&delivery.target, lots.entry(taken.endpoint).or_default());
            if delivery.status != Status::OnQueue || (target.disabled && !target.deleted) {
                // Another process got there first, or the endpoint was just disabled. Each sends its own wake-up.
            } else if target.deleted {
                lot.found -= 1;
                self.give_up(taken, delivery, FailureReason::EndpointDeleted);
            } else if schedule.has_expired(delivery.created_at, target.now()) {
                lot.found -= 1;
                self.give_up(taken, delivery, FailureReason::Expired);
            } else if target.credentials.is_none() {
                self.put_back(taken.endpoint, &taken.claimed, UNDECRYPTABLE_PAUSE);
            } else {
                lot.ready.push((taken, delivery));
            }
        }
        Ok(())
    }

    async fn start_endpoint(&self, endpoint: EndpointId, Lot { found, ready }: Lot) -> Result<(), Error> {
        let Some(target) = ready.first().map(|(_, delivery)| delivery.target.clone()) else {
            self.drains.learn(endpoint, 0, found == 0, None);
            return Ok(());
        };
        let (passes, pause, fault) = match self.sender.admit(&self.locks, &target, ready.len(), HORIZON).await {
            Ok(admission) => (admission.passes, admission.retry_in.unwrap_or_default(), Ok(())),
            Err(error) => (Vec::new(), Duration::ZERO, Err(error)),
        };
        self.drains.learn(
            endpoint,
            passes.len(),
            passes.len() == found,
            target.max_in_flight.map(|most| most as usize),
        );
        let mut passes = passes.into_iter();
        for (Taken { claimed, slot, .. }, delivery) in ready {
            let Some(pass) = passes.next() else {
                self.put_back(endpoint, &claimed, pause);
                continue;
            };
            let (sender, trigger) = (self.sender.clone(), trigger(&delivery));
            // An attempt that cannot be recorded logs why, and wakes its endpoint itself.
            self.sender.spawn(async move {
                drop(sender.attempt(Start { delivery, lock: claimed.lock, slot, pass }, trigger).await)
            });
        }
        fault
    }

    fn give_up(&self, Taken { claimed, slot, .. }: Taken, delivery: Delivery, reason: FailureReason) {
        let sender = self.sender.clone();
        self.sender.spawn(async move {
            let _ = sender.give_up(delivery, claimed.lock, reason).await;
            drop(slot);
        });
    }

    fn put_back(&self, endpoint: EndpointId, claimed: &Claimed, pause: Duration) {
        self.drains.put_back(endpoint, claimed.replayed, claimed.cursor, pause);
    }
}

fn trigger(delivery: &Delivery) -> Trigger {
    match (delivery.replayed, delivery.total_attempts) {
        (true, _) => Trigger::Replay,
        (false, 0) => Trigger::First,
        (false, _) => Trigger::Retry,
    }
}
