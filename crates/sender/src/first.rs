//! First attempts. Each has its slot and its lock before its webhook is committed, so no worker can get there first.
//! None waits for a turn: one that cannot start now stays `on_queue`.

use std::sync::Arc;

use carteiro_core::{Decision, Intent, NewEvent, Place, Trigger, Webhook, WebhookId, WebhookKey};
use carteiro_store::{Delivery, Draft, Lock, Routing, Target};
use chrono::{DateTime, Utc};
use futures_util::future::join_all;
use tokio::time::Instant;

use crate::clearance::Locked;
use crate::{Sender, Slot, Want};

/// For a webhook that is about to be recorded.
pub struct Reservation {
    key: WebhookKey,
    lock: Lock,
    slot: Slot,
    target: Arc<Target>,
    as_of: Instant,
}

/// For a webhook that has just been recorded.
pub struct FirstAttempt(Locked);

impl Reservation {
    pub fn redeem(
        self,
        id: WebhookId,
        created_at: DateTime<Utc>,
        new: &NewEvent,
        place: Option<Place>,
    ) -> FirstAttempt {
        let Self { key, lock, slot, target, as_of } = self;
        let mut delivery = Delivery::first(id, key, created_at, new, target);
        (delivery.target_as_of, delivery.place) = (as_of, place);
        delivery.ordering_key = place.and(new.key_of_order()).map(str::to_owned);
        FirstAttempt(Locked { delivery, lock, slot: Some(slot), pass: None })
    }
}

impl Sender {
    /// Drafts each event, with a reservation for each of its webhooks that can be attempted at once.
    pub async fn reserve<'a>(&self, events: &[(&'a NewEvent, &Routing)]) -> Vec<(Draft<'a>, Vec<Option<Reservation>>)> {
        let slot_for = |new: &NewEvent, target: &Option<Arc<Target>>| {
            let target = target
                .as_ref()
                .filter(|target| target.situation(&new.event.event_type).decide(Intent::Automatic) == Decision::Send)?;
            let want = Want { endpoint: target.id, bytes: new.event.data.as_str().len(), replay: false };
            Some((self.0.slots.take(want)?, target.clone()))
        };
        let slots: Vec<Vec<_>> = events
            .iter()
            .map(|(new, routing)| routing.targets.iter().map(|one| slot_for(new, one)).collect())
            .collect();
        let mut keys = self.0.spare_keys.take(slots.iter().flatten().flatten().count()).await;
        let draft = |(&(new, routing), slots): (&(&'a NewEvent, &Routing), Vec<_>)| {
            let reserve = |slot: Option<_>| {
                let ((slot, target), (key, lock)) = (slot?, keys.pop()?);
                Some(Reservation { key, lock, slot, target, as_of: routing.as_of })
            };
            let reservations: Vec<_> = slots.into_iter().map(reserve).collect();
            let mut each = reservations.iter();
            let key = || each.next().and_then(Option::as_ref).map_or_else(WebhookKey::random, |one| one.key);
            (Draft::along(new, routing, key), reservations)
        };
        events.iter().zip(slots).map(draft).collect()
    }

    /// Makes one event's first attempts side by side, and brings its `webhooks` up to date.
    pub async fn attempt_first(&self, attempts: Vec<FirstAttempt>, webhooks: &mut [Webhook]) {
        let attempt = async |FirstAttempt(locked)| {
            let key = locked.delivery.key;
            Some((key, self.attempt_at_once(locked, Intent::Automatic, Trigger::First).await.ok()??))
        };
        for (key, attempted) in join_all(attempts.into_iter().map(attempt)).await.into_iter().flatten() {
            webhooks.iter_mut().filter(|webhook| webhook.webhook_key == key).for_each(|it| attempted.apply_to(it));
        }
    }
}
