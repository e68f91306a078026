//! Finding due webhooks that nobody holds. Those in an attempt still look due, so the search walks past them.

use std::collections::HashMap;
use std::time::Duration;

use carteiro_core::{EndpointId, TenantId, WebhookId};
use carteiro_postgres::{FromRow, Named, Sql, row};
use chrono::{DateTime, Utc};

use crate::{Error, column, subjects};

/// A place in an endpoint's queue. A drain goes on from where it was: while any session holds a snapshot, the index
/// keeps the entries of finished webhooks, and a claim that began at the oldest would walk them all.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueueCursor {
    due_at: DateTime<Utc>,
    lock_key: i64,
}

impl QueueCursor {
    /// Just before all that is due at this time.
    pub fn before(due_at: DateTime<Utc>) -> Self {
        Self { due_at, lock_key: i64::MIN }
    }

    /// From where this very webhook is claimed again.
    pub fn just_before(self) -> Self {
        Self { lock_key: self.lock_key.saturating_sub(1), ..self }
    }

    pub fn due_at(self) -> DateTime<Utc> {
        self.due_at
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Claim {
    pub endpoint: EndpointId,
    /// How many to take at most.
    pub room: usize,
    /// How many of those may be replays, which are taken last.
    pub replay_room: usize,
    pub after: QueueCursor,
    pub replays_after: QueueCursor,
}

/// What one endpoint has on the queue.
pub struct Found {
    pub tenant: TenantId,
    pub max_in_flight: Option<i32>,
    /// Fresh ones and then replays, each oldest first. Each kind may have one more than there is room for, to show that
    /// it has not come to its end.
    pub due: Vec<Due>,
    /// The next webhook that is not due yet, if that is within a minute, and how long until it is.
    pub next: Option<(QueueCursor, Duration)>,
}

impl Found {
    /// Leaves out what the claim has no room for, and tells whether there may be more fresh ones, and more replays.
    pub fn keep_to(&mut self, claim: &Claim) -> (bool, bool) {
        let (all, fresh) = (self.due.len(), self.due.iter().filter(|due| !due.replayed).count());
        self.due.truncate(claim.room.min(fresh + claim.replay_room));
        (fresh > claim.room, self.due.len() < all)
    }
}

/// A webhook that was due and free a moment ago. It must be locked, and then read, before it is sent.
#[derive(Debug, Clone, Copy)]
pub struct Due {
    pub id: WebhookId,
    pub lock_key: i64,
    pub size: usize,
    pub replayed: bool,
    pub cursor: QueueCursor,
}

/// Trying a webhook's lock, for this statement only, is the cheap way to tell that nobody holds it. Each `OFFSET 0`
/// keeps that above the scan, so that a lock is tried only when a `LIMIT` asks for its row.
static FIND: Sql = Sql::new(
    "SELECT p.id AS endpoint, p.tenant_id AS tenant, p.max_in_flight, next.due_at AS next_due_at,
            date_part('epoch', next.due_at - (SELECT now())) AS next_in, due.*
     FROM unnest(@endpoint::int[], @room::int[], @replay_room::int[], @due_at::timestamptz[], @lock_key::bigint[],
                 @replay_due_at::timestamptz[], @replay_lock_key::bigint[])
          AS c (endpoint_id, room, replay_room, due_at, lock_key, replay_due_at, replay_lock_key)
     CROSS JOIN LATERAL (
         SELECT id, tenant_id, (SELECT max_in_flight FROM carteiro.endpoints WHERE id = o.id AND deleted_at IS NULL)
         FROM carteiro.open_endpoints o WHERE id = c.endpoint_id OFFSET 0) p
     LEFT JOIN LATERAL (
         SELECT due_at FROM carteiro.queue
         WHERE endpoint_id = p.id AND NOT replayed AND due_at > (SELECT now()) AND due_at < (SELECT now()) + interval '1 minute'
         ORDER BY due_at LIMIT 1) next ON true
     LEFT JOIN LATERAL (
         (SELECT * FROM (
             SELECT webhook_id, lock_key, due_at, size, replayed FROM carteiro.queue
             WHERE endpoint_id = p.id AND NOT replayed AND (due_at, lock_key) > (c.due_at, c.lock_key) AND due_at <= (SELECT now())
             ORDER BY due_at, lock_key OFFSET 0) q
          WHERE pg_try_advisory_xact_lock(lock_key))
         UNION ALL
         (SELECT * FROM (
             SELECT webhook_id, lock_key, due_at, size, replayed FROM carteiro.queue
             WHERE endpoint_id = p.id AND replayed AND (due_at, lock_key) > (c.replay_due_at, c.replay_lock_key)
               AND due_at <= (SELECT now())
             ORDER BY due_at, lock_key OFFSET 0) q
          WHERE pg_try_advisory_xact_lock(lock_key) LIMIT c.replay_room + 1)
         LIMIT c.room + 1) due ON true",
);

row! {
    struct EndpointRow { tenant: TenantId, max_in_flight: Option<i32>, next_due_at: Option<DateTime<Utc>>, next_in: Option<f64> }
}

row! {
    struct DueRow { webhook_id: WebhookId, lock_key: i64, due_at: DateTime<Utc>, size: i32, replayed: bool }
}

impl subjects::Queue<'_> {
    /// One statement for many endpoints. One that is disabled, wholly paused or gone is left out.
    pub async fn find_due(self, claims: &[Claim]) -> Result<HashMap<EndpointId, Found>, Error> {
        let fresh = column(claims, |claim| self.floors.raise(claim.endpoint, false, claim.after));
        let replays = column(claims, |claim| self.floors.raise(claim.endpoint, true, claim.replays_after));
        let named: Named<'_> = &[
            ("endpoint", &column(claims, |claim| claim.endpoint)),
            ("room", &column(claims, |claim| claim.room as i32)),
            ("replay_room", &column(claims, |claim| claim.replay_room as i32)),
            ("due_at", &column(&fresh, |cursor| cursor.due_at)),
            ("lock_key", &column(&fresh, |cursor| cursor.lock_key)),
            ("replay_due_at", &column(&replays, |cursor| cursor.due_at)),
            ("replay_lock_key", &column(&replays, |cursor| cursor.lock_key)),
        ];
        let mut found = HashMap::new();
        for row in self.delivery.run(|db| async move { FIND.rows(&*db, named).await }).await? {
            let EndpointRow { tenant, max_in_flight, next_due_at, next_in } = EndpointRow::from_row(&row)?;
            let wait = next_in.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            let next = next_due_at.map(QueueCursor::before).zip(wait);
            let found =
                found.entry(row.try_get("endpoint")?).or_insert(Found { tenant, max_in_flight, due: Vec::new(), next });
            if row.try_get::<_, Option<WebhookId>>("webhook_id")?.is_some() {
                let DueRow { webhook_id: id, lock_key, due_at, size, replayed } = DueRow::from_row(&row)?;
                let (size, cursor) = (size.try_into().unwrap_or_default(), QueueCursor { due_at, lock_key });
                found.due.push(Due { id, lock_key, size, replayed, cursor });
            }
        }
        Ok(found)
    }

    /// An endpoint never changes its tenant, so a worker may keep these.
    pub async fn tenants_of(self, endpoints: &[EndpointId]) -> Result<Vec<(EndpointId, TenantId)>, Error> {
        let sql = "SELECT id, tenant_id FROM carteiro.endpoints WHERE id = ANY ($1)";
        let rows = self.delivery.query(sql, &[&endpoints]).await?;
        rows.iter().map(|row| Ok((row.try_get("id")?, row.try_get("tenant_id")?))).collect()
    }
}
