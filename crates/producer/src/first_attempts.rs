//! First attempts. Each has its slot and its lock before its webhook is committed, so no worker can get there first.
//! None waits for a turn: one that cannot start now stays `on_queue`.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use carteiro_core::{EndpointId, NewEvent, Trigger, WakeUp, WebhookId, WebhookKey};
use carteiro_sender::{Attempted, Sender, Slot, Start, Want};
use carteiro_store::{Delivery, Draft, Lock, Route, Subscriber, Targets};
use chrono::{DateTime, Utc};
use futures_util::future::join_all;
use tokio::time::{Instant, timeout_at};

use crate::Published;
use crate::recorder::Accepted;

/// Recording the event matters more than its first attempt.
const WAIT_FOR_LOCKS: Duration = Duration::from_secs(2);
const MOST_LOCKED_AHEAD: usize = 64;

/// For a whole group, by lock key.
#[derive(Default)]
pub(crate) struct Reservations {
    slots: HashMap<i64, (EndpointId, Slot)>,
    locks: HashMap<i64, Lock>,
    /// Locked, and not yet given to a webhook.
    spare_keys: Vec<WebhookKey>,
    locks_deadline: Option<Instant>,
    pub targets: Targets,
}

pub(crate) struct FirstAttempt {
    /// Among its event's webhooks.
    place: usize,
    delivery: Delivery,
    lock: Lock,
    slot: Slot,
}

impl Reservations {
    /// Most events have one webhook. Locking a key for each while their routes are read saves a turn with Postgres.
    pub async fn lock_ahead(&mut self, sender: &Sender, events: usize) {
        self.spare_keys = (0..events.min(MOST_LOCKED_AHEAD)).map(|_| WebhookKey::random()).collect();
        if events > 0 {
            self.lock(sender, self.spare_keys.iter().map(|key| key.lock_key()).collect()).await;
        }
    }

    /// Takes a slot for each of its webhooks that can have one.
    pub fn draft<'a>(&mut self, sender: &Sender, new: &'a NewEvent, route: Arc<Route>) -> Draft<'a> {
        let draft = Draft::with_keys(new, route, || self.spare_keys.pop().unwrap_or_else(WebhookKey::random));
        let bytes = new.event.data.as_str().len();
        for (key, subscriber) in draft.webhooks().filter(|(_, subscriber)| !subscriber.disabled) {
            let slot = sender.slots().take(Want { endpoint: subscriber.id, bytes, replay: false });
            self.slots.extend(slot.map(|slot| (key.lock_key(), (subscriber.id, slot))));
        }
        draft
    }

    /// Leaves a lock for each slot, and no other: a worker must find the other webhooks free.
    pub async fn lock_the_rest(&mut self, sender: &Sender) {
        let unused = self.locks.extract_if(|key, _| !self.slots.contains_key(key)).count();
        let missing: Vec<_> = self.slots.keys().copied().filter(|key| !self.locks.contains_key(key)).collect();
        if unused + missing.len() > 0 {
            self.lock(sender, missing).await;
        }
    }

    /// Also frees the locks that were dropped.
    async fn lock(&mut self, sender: &Sender, keys: Vec<i64>) {
        let (deadline, most) =
            (*self.locks_deadline.get_or_insert_with(|| Instant::now() + WAIT_FOR_LOCKS), keys.len());
        if let Ok(Ok(locks)) = timeout_at(deadline, sender.locks().try_lock(keys, most)).await {
            self.locks.extend(locks.into_iter().map(|lock| (lock.key(), lock)));
        }
    }

    pub fn endpoints(&self) -> Vec<EndpointId> {
        self.slots.values().map(|(endpoint, _)| *endpoint).collect()
    }

    pub fn redeem(
        &mut self,
        place: usize,
        id: WebhookId,
        (key, subscriber): (WebhookKey, &Subscriber),
        created_at: DateTime<Utc>,
        new: &NewEvent,
    ) -> Option<FirstAttempt> {
        let ((endpoint, slot), lock) = (self.slots.remove(&key.lock_key())?, self.locks.remove(&key.lock_key())?);
        // If the endpoint has just been given another profile, a worker must read the one that the webhook keeps.
        let target = self.targets.get(&endpoint).filter(|target| target.profile.name == subscriber.profile)?;
        let delivery = Delivery::first(id, key, created_at, new, target.clone());
        Some(FirstAttempt { place, delivery, lock, slot })
    }
}

/// Makes them side by side, and tells how the event's webhooks then stand.
pub(crate) async fn make(sender: &Sender, accepted: Accepted) -> Published {
    let Accepted { mut published, first_attempts } = accepted;
    for (place, attempted) in
        join_all(first_attempts.into_iter().map(|first| make_one(sender, first))).await.into_iter().flatten()
    {
        attempted.apply_to(&mut published.webhooks[place]);
    }
    published
}

async fn make_one(sender: &Sender, first: FirstAttempt) -> Option<(usize, Attempted)> {
    let FirstAttempt { place, delivery, lock, slot } = first;
    let target = &delivery.target;
    if !target.disabled
        && target.credentials.is_some()
        && let Ok(mut admission) = sender.admit(sender.locks(), target, 1, Duration::ZERO).await
        && let Some(pass) = admission.passes.pop()
    {
        return Some((place, sender.attempt(Start { delivery, lock, slot, pass }, Trigger::First).await.ok()??));
    }
    drop(slot);
    lock.release().await;
    sender.wake(WakeUp { endpoint: target.id, due: delivery.created_at });
    None
}
