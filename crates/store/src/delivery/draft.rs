//! An event on its way into the database.

use std::sync::Arc;

use carteiro_core::{NewEvent, Place, Situation, Status, Webhook, WebhookId, WebhookKey, key_hash};
use chrono::{DateTime, Utc};
use uuid::Uuid;

use super::{Rejection, Route, Routing, Subscriber};
use crate::{Error, column};

/// An event about to be recorded. Its webhooks have their keys already, so they can be locked before they are visible.
pub struct Draft<'a> {
    pub new: &'a NewEvent,
    pub route: Arc<Route>,
    pub(super) keys: Vec<WebhookKey>,
    /// The event is recorded only if its tenant still has this version.
    pub(super) version: Option<Uuid>,
    /// For each webhook, the series that it is numbered in, or nil. Empty if none is numbered.
    pub(super) key_hashes: Vec<Uuid>,
    restored: bool,
    paused: bool,
}

/// What became of a draft.
pub enum Recorded {
    New {
        created_at: DateTime<Utc>,
        /// One for each of the draft's webhooks.
        rows: Vec<NewRow>,
    },
    /// The tenant has this event already.
    Duplicate {
        event_datetime: DateTime<Utc>,
        webhooks: Vec<Webhook>,
    },
    Rejected(Rejection),
    /// Not recorded: its route was stale, or the reason could not be read.
    Failed(Error),
}

/// What Postgres chose for a new webhook.
#[derive(Clone, Copy)]
pub struct NewRow {
    pub id: WebhookId,
    pub place: Option<Place>,
}

impl<'a> Draft<'a> {
    pub fn new(new: &'a NewEvent, route: Arc<Route>) -> Self {
        Self::with_keys(new, route, WebhookKey::random)
    }

    pub fn with_keys(new: &'a NewEvent, route: Arc<Route>, key: impl FnMut() -> WebhookKey) -> Self {
        let keys = std::iter::repeat_with(key).take(route.subscribers.len()).collect();
        Self { new, keys, route, version: None, key_hashes: Vec::new(), restored: false, paused: false }
    }

    pub fn along(new: &'a NewEvent, routing: &Routing, key: impl FnMut() -> WebhookKey) -> Self {
        let event_type = &new.event.event_type;
        let mut key_hashes = Vec::new();
        if routing.ordered.contains(&true) {
            let hash = key_hash(event_type, new.key_of_order());
            key_hashes = column(&routing.ordered, |ordered| hash.filter(|_| *ordered).unwrap_or_default());
        }
        // These two are the same at every endpoint of a tenant.
        let any_target = routing.targets.iter().flatten().next();
        let Situation { restored, paused, .. } = any_target.map_or(Situation::DUE, |it| it.situation(event_type));
        Self {
            version: routing.version,
            key_hashes,
            restored,
            paused,
            ..Self::with_keys(new, routing.route.clone(), key)
        }
    }

    /// Its webhooks as they stand when just recorded.
    pub fn queued(&self, created_at: DateTime<Utc>, rows: &[NewRow]) -> Vec<Webhook> {
        column(self.webhooks().zip(rows), |((webhook_key, subscriber), row)| {
            let situation = Situation {
                endpoint_disabled: subscriber.disabled,
                restored: self.restored,
                paused: self.paused,
                behind: row.place.is_some_and(|place| place.behind),
                ..Situation::DUE
            };
            Webhook {
                webhook_key,
                tenant_key: self.route.tenant_key,
                status: Status::OnQueue,
                number_of_attempts: 0,
                next_attempt_at: Some(created_at),
                webhook_data: None,
                created_at,
                event_id: self.new.event.event_id,
                event_type: self.new.event.event_type.clone(),
                endpoint_key: subscriber.key,
                client_id: self.new.client_id,
                item_id: self.new.item_id.clone(),
                profile: subscriber.profile.clone(),
                total_attempts: 0,
                last_http_status: None,
                failure_reason: None,
                held_by: situation.held_by(),
                withdrawn: false,
                redacted_at: None,
                ordering_key: self.new.key_of_order().map(str::to_owned),
                sequence: row.place.map(|place| place.sequence),
                epoch: row.place.map(|place| place.epoch),
            }
        })
    }

    pub fn webhooks(&self) -> impl Iterator<Item = (WebhookKey, &Subscriber)> {
        self.keys.iter().copied().zip(&self.route.subscribers)
    }
}
