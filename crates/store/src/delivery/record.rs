//! Recording events with their webhooks.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use carteiro_core::{EndpointId, NewEvent, Status, TenantId, Webhook, WebhookId, WebhookKey};
use chrono::{DateTime, Utc};
use deadpool_postgres::GenericClient;

use super::{Rejection, Route, Subscriber, Targets, duplicates};
use crate::{Error, PATIENCE, Store, column};

/// An event about to be recorded. Its webhooks have their keys already, so they can be locked before they are visible.
pub struct Draft<'a> {
    pub new: &'a NewEvent,
    pub route: Arc<Route>,
    keys: Vec<WebhookKey>,
}

pub enum Recorded {
    /// With the id of each of the draft's webhooks.
    New {
        created_at: DateTime<Utc>,
        ids: Vec<WebhookId>,
    },
    /// The tenant has this event already.
    Duplicate {
        event_datetime: DateTime<Utc>,
        webhooks: Vec<Webhook>,
    },
    Rejected(Rejection),
    /// Not recorded, and the reason could not be read.
    Failed(Error),
}

impl<'a> Draft<'a> {
    pub fn new(new: &'a NewEvent, route: Arc<Route>) -> Self {
        Self::with_keys(new, route, WebhookKey::random)
    }

    pub fn with_keys(new: &'a NewEvent, route: Arc<Route>, key: impl FnMut() -> WebhookKey) -> Self {
        Self { new, keys: std::iter::repeat_with(key).take(route.subscribers.len()).collect(), route }
    }

    pub fn webhooks(&self) -> impl Iterator<Item = (WebhookKey, &Subscriber)> {
        self.keys.iter().copied().zip(&self.route.subscribers)
    }

    /// Its webhooks as they stand when just recorded.
    pub fn queued(&self, created_at: DateTime<Utc>) -> Vec<Webhook> {
        column(self.webhooks(), |(webhook_key, subscriber)| Webhook {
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
        })
    }
}

/// Events go in by (tenant, `event_id`), so that two groups never wait for each other, but take their ids in the order
/// in which they were given. The lock on the tenant holds off its erasure. `(… IN …) IS TRUE` is a hashed look-up, where
/// a join would be a nested loop. Due times differ by a hair, which keeps the queue in the order of publishing.
const INSERT: &str = "
    WITH clock AS (SELECT date_trunc('milliseconds', now()) AS now, carteiro.first_id_at(now()) AS first_id),
    ids AS (SELECT array_agg(carteiro.new_id(first_id)) AS of_event FROM clock, unnest($1::int[])),
    tenant AS (SELECT id FROM carteiro.tenants WHERE id = ANY ($2::int[]) AND NOT erasing FOR KEY SHARE),
    event AS (
        INSERT INTO carteiro.events (id, created_at, tenant_id, event_id, event_datetime, client_id, event_type, item_id,
                                     traceparent, data)
        SELECT (SELECT of_event FROM ids)[place], (SELECT now FROM clock), tenant_id, event_id, event_datetime, client_id,
               event_type, item_id, traceparent, data
        FROM (SELECT unnest($1) AS place, unnest($2) AS tenant_id, unnest($3::uuid[]) AS event_id,
                     unnest($4::timestamptz[]) AS event_datetime, unnest($5::uuid[]) AS client_id,
                     unnest($6::text[]) AS event_type, unnest($7::text[]) AS item_id, unnest($8::text[]) AS traceparent,
                     unnest($9::bytea[]) AS data) given
        WHERE (tenant_id IN (TABLE tenant)) IS TRUE
        ON CONFLICT (event_id, tenant_id) DO NOTHING
        RETURNING id),
    made AS (
        SELECT carteiro.new_id((SELECT first_id FROM clock)) AS id, *
        FROM (SELECT (SELECT of_event FROM ids)[unnest($10::int[])] AS event, unnest($11::uuid[]) AS webhook_key,
                     unnest($12::bigint[]) AS lock_key, unnest($13::int[]) AS tenant_id, unnest($14::int[]) AS endpoint_id,
                     unnest($15::text[]) AS profile, unnest($16::text[]) AS event_type, unnest($17::text[]) AS item_id,
                     unnest($18::uuid[]) AS client_id, unnest($19::int[]) AS size OFFSET 0) given
        WHERE (event IN (TABLE event)) IS TRUE),
    webhook AS (
        INSERT INTO carteiro.webhooks (id, event, created_at, webhook_key, tenant_id, endpoint_id, profile, event_type,
                                       item_id, client_id)
        SELECT id, event, (SELECT now FROM clock), webhook_key, tenant_id, endpoint_id, profile, event_type, item_id, client_id
        FROM made),
    queued AS (
        INSERT INTO carteiro.queue (webhook_id, due_at, lock_key, endpoint_id, size)
        SELECT id, clock_timestamp(), lock_key, endpoint_id, size FROM made)
    SELECT now, of_event, ARRAY(TABLE tenant) AS tenants, ARRAY(TABLE event) AS events, ARRAY(SELECT id FROM made) AS webhooks
    FROM clock, ids";

impl Store {
    /// Commits each event that can be, and then reads the endpoints of those that get a first attempt now. An
    /// error means that nothing was committed, unless Postgres fell silent once it had the statement.
    pub async fn record(
        &self,
        drafts: &[Draft<'_>],
        to_attempt: &[EndpointId],
    ) -> Result<(Vec<Recorded>, Targets), Error> {
        let work = |db: crate::pool::Connection| async move {
            db.prepare_cached(INSERT).await?;
            // Both are sent at once, and the second runs when the first has committed.
            let targets = db.if_in_time(self.targets(&*db, to_attempt.to_vec()));
            let (recorded, targets) = tokio::join!(biased; insert(&*db, drafts), targets);
            Ok((recorded?, targets.unwrap_or_default()))
        };
        self.delivery.run(work).await
    }

    /// Commits every event, or none if one is rejected or fails.
    pub async fn record_all(&self, drafts: &[Draft<'_>]) -> Result<Vec<Recorded>, Error> {
        let webhooks: usize = drafts.iter().map(|draft| draft.keys.len()).sum();
        let patience = PATIENCE + Duration::from_micros(250) * webhooks as u32;
        let work = |mut db: crate::pool::Connection| async move {
            let tx = db.transaction().await?;
            let recorded = insert(&tx, drafts).await?;
            if recorded.iter().all(|one| matches!(one, Recorded::New { .. } | Recorded::Duplicate { .. })) {
                tx.commit().await?;
            }
            Ok(recorded)
        };
        self.delivery.with_patience(patience).run(work).await
    }
}

pub(super) async fn insert(db: &impl GenericClient, drafts: &[Draft<'_>]) -> Result<Vec<Recorded>, Error> {
    let mut events: Vec<_> = (1..).zip(drafts).collect();
    let webhooks: Vec<(i32, &Draft<'_>, WebhookKey, &Subscriber)> = events
        .iter()
        .flat_map(|&(place, draft)| draft.webhooks().map(move |(key, subscriber)| (place, draft, key, subscriber)))
        .collect();
    events.sort_by_key(|(_, draft)| (draft.route.tenant, draft.new.event.event_id));
    let params: crate::pool::Params<'_> = &[
        &column(&events, |(place, _)| *place),
        &column(&events, |(_, draft)| draft.route.tenant),
        &column(&events, |(_, draft)| draft.new.event.event_id),
        &column(&events, |(_, draft)| draft.new.event.event_datetime),
        &column(&events, |(_, draft)| draft.new.client_id),
        &column(&events, |(_, draft)| &draft.new.event.event_type),
        &column(&events, |(_, draft)| &draft.new.item_id),
        &column(&events, |(_, draft)| &draft.new.traceparent),
        &column(&events, |(_, draft)| draft.new.event.data.as_str().as_bytes()),
        &column(&webhooks, |(place, ..)| *place),
        &column(&webhooks, |(.., key, _)| *key),
        &column(&webhooks, |(.., key, _)| key.lock_key()),
        &column(&webhooks, |(_, draft, ..)| draft.route.tenant),
        &column(&webhooks, |(.., subscriber)| subscriber.id),
        &column(&webhooks, |(.., subscriber)| &subscriber.profile),
        &column(&webhooks, |(_, draft, ..)| &draft.new.event.event_type),
        &column(&webhooks, |(_, draft, ..)| &draft.new.item_id),
        &column(&webhooks, |(_, draft, ..)| draft.new.client_id),
        &column(&webhooks, |(_, draft, ..)| draft.new.event.data.as_str().len() as i32),
    ];
    let row = db.query_one(&db.prepare_cached(INSERT).await?, params).await?;

    let created_at = row.try_get("now")?;
    let tenants: Vec<TenantId> = row.try_get("tenants")?;
    let inserted: HashSet<i64> = row.try_get::<_, Vec<i64>>("events")?.into_iter().collect();
    let mut webhook_ids = row.try_get::<_, Vec<WebhookId>>("webhooks")?.into_iter();
    let mut losers = Vec::new();
    let mut recorded = Vec::with_capacity(drafts.len());
    for (draft, id) in drafts.iter().zip(row.try_get::<_, Option<Vec<i64>>>("of_event")?.unwrap_or_default()) {
        recorded.push(if inserted.contains(&id) {
            Recorded::New { created_at, ids: webhook_ids.by_ref().take(draft.keys.len()).collect() }
        } else if tenants.contains(&draft.route.tenant) {
            losers.push((recorded.len(), draft));
            // Stands only if the event that it lost to is erased before it can be read.
            Recorded::Failed(Error::Busy)
        } else {
            Recorded::Rejected(Rejection::UnknownTenant)
        });
    }
    if !losers.is_empty() {
        match duplicates::judge(db, &losers).await {
            Ok(verdicts) => verdicts.into_iter().for_each(|(place, verdict)| recorded[place] = verdict),
            Err(error) => losers.iter().for_each(|(place, _)| recorded[*place] = Recorded::Failed(error.clone())),
        }
    }
    Ok(recorded)
}
