//! First attempts. Each has its slot and its lock before its webhook is committed, so no worker can get there first.
//! None waits for a turn: one that cannot start now stays `on_queue`.

use std::collections::HashMap;
use std::time::Duration;

use carteiro_core::{EndpointId, NewEvent, Trigger, WakeUp, WebhookId, WebhookKey};
use carteiro_sender::{Attempted, Sender, Slot, Start, Want};
use carteiro_store::{Delivery, Draft, Lock, Subscriber, Targets};
use chrono::{DateTime, Utc};
use futures_util::future::join_all;

use crate::Published;
use crate::recorder::Accepted;

/// Recording the event matters more than its first attempt.
const WAIT_FOR_LOCKS: Duration = Duration::from_secs(2);

/// For a whole group, by lock key.
#[derive(Default)]
pub(crate) struct Reservations {
    slots: HashMap<i64, (EndpointId, Slot)>,
    locks: HashMap<i64, Lock>,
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
    pub fn take_slots(&mut self, sender: &Sender, draft: &Draft<'_>) {
        let bytes = draft.new.event.data.as_str().len();
        for (key, subscriber) in draft.webhooks().filter(|(_, subscriber)| !subscriber.disabled) {
            let slot = sender.slots().take(Want { endpoint: subscriber.id, bytes, replay: false });
            self.slots.extend(slot.map(|slot| (key.lock_key(), (subscriber.id, slot))));
        }
    }

    pub async fn lock(&mut self, sender: &Sender) {
        if self.slots.is_empty() {
            return;
        }
        let locks = sender.locks().try_lock(self.slots.keys().copied().collect(), self.slots.len());
        if let Ok(Ok(locks)) = tokio::time::timeout(WAIT_FOR_LOCKS, locks).await {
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
