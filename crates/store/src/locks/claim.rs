//! Finding due webhooks that nobody holds. Those in an attempt still look due, so a claim walks past them.

use std::collections::HashSet;
use std::time::Duration;

use carteiro_core::{EndpointId, TenantId, WebhookId};
use chrono::{DateTime, Utc};
use tokio_postgres::{Client, Row, Statement};

use super::Lock;
use crate::{Error, column};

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
}

#[derive(Debug, Clone, Copy)]
pub struct Claim {
    pub endpoint: EndpointId,
    /// How many to lock at most.
    pub room: usize,
    /// How many of those may be replays, which are taken last.
    pub replay_room: usize,
    pub after: QueueCursor,
    pub replays_after: QueueCursor,
}

/// What a claim found for one endpoint.
pub struct Haul {
    pub endpoint: EndpointId,
    pub tenant: TenantId,
    pub claimed: Vec<Claimed>,
    /// The next webhook that is not due yet, and how long until it is.
    pub next: Option<(QueueCursor, Duration)>,
}

/// The claim's snapshot is older than its lock, so the webhook must be read again before it is sent.
pub struct Claimed {
    pub id: WebhookId,
    pub lock: Lock,
    pub size: usize,
    pub replayed: bool,
    pub cursor: QueueCursor,
}

/// Each `OFFSET 0` keeps the locking above the scan, so that a row is locked only when a `LIMIT` asks for it. A deleted
/// endpoint is claimed too, for its webhooks to be failed.
pub(super) const STATEMENT: &str = "
    WITH held AS (SELECT unnest($8::bigint[]) AS lock_key)
    SELECT p.id, p.tenant_id, next.due_at AS next_due_at, date_part('epoch', next.due_at - now()) AS next_in, taken.*
    FROM unnest($1::int[], $2::int[], $3::int[], $4::timestamptz[], $5::bigint[], $6::timestamptz[], $7::bigint[])
         AS c (endpoint_id, room, replay_room, due_at, lock_key, replay_due_at, replay_lock_key)
    CROSS JOIN LATERAL (
        SELECT id, tenant_id FROM carteiro.endpoints
        WHERE id = c.endpoint_id AND (disabled_at IS NULL OR deleted_at IS NOT NULL) OFFSET 0) p
    LEFT JOIN LATERAL (
        SELECT due_at FROM carteiro.queue WHERE endpoint_id = p.id AND NOT replayed AND due_at > now()
        ORDER BY due_at LIMIT 1) next ON true
    LEFT JOIN LATERAL (
        (SELECT * FROM (
            SELECT webhook_id, lock_key, due_at, size, replayed FROM carteiro.queue
            WHERE endpoint_id = p.id AND NOT replayed AND (due_at, lock_key) > (c.due_at, c.lock_key) AND due_at <= now()
            ORDER BY due_at, lock_key OFFSET 0) q
         WHERE CASE WHEN lock_key IN (TABLE held) THEN false ELSE carteiro.try_lock(lock_key) END)
        UNION ALL
        (SELECT * FROM (
            SELECT webhook_id, lock_key, due_at, size, replayed FROM carteiro.queue
            WHERE endpoint_id = p.id AND replayed AND (due_at, lock_key) > (c.replay_due_at, c.replay_lock_key)
            ORDER BY due_at, lock_key OFFSET 0) q
         WHERE CASE WHEN lock_key IN (TABLE held) THEN false ELSE carteiro.try_lock(lock_key) END
         LIMIT c.replay_room)
        LIMIT c.room) taken ON true";

pub(super) async fn run(
    db: &Client,
    statement: &Statement,
    claims: &[Claim],
    held: &HashSet<i64>,
) -> Result<Vec<Row>, Error> {
    let params: crate::pool::Params<'_> = &[
        &column(claims, |claim| claim.endpoint),
        &column(claims, |claim| claim.room as i32),
        &column(claims, |claim| claim.replay_room as i32),
        &column(claims, |claim| claim.after.due_at),
        &column(claims, |claim| claim.after.lock_key),
        &column(claims, |claim| claim.replays_after.due_at),
        &column(claims, |claim| claim.replays_after.lock_key),
        &column(held, |key| *key),
    ];
    Ok(db.query(statement, params).await?)
}

/// The rows of one endpoint are adjacent.
pub(super) fn hauls(rows: &[Row], mut hold: impl FnMut(i64) -> Lock) -> Result<Vec<Haul>, Error> {
    let mut hauls: Vec<Haul> = Vec::new();
    for row in rows {
        let endpoint = row.try_get("id")?;
        let mut haul = match hauls.pop_if(|last| last.endpoint == endpoint) {
            Some(haul) => haul,
            None => {
                let due_at: Option<_> = row.try_get("next_due_at")?;
                let wait = row.try_get::<_, Option<f64>>("next_in")?.and_then(|s| Duration::try_from_secs_f64(s).ok());
                let next = due_at.map(QueueCursor::before).zip(wait);
                Haul { endpoint, tenant: row.try_get("tenant_id")?, claimed: Vec::new(), next }
            }
        };
        if let Some(id) = row.try_get("webhook_id")? {
            let cursor = QueueCursor { due_at: row.try_get("due_at")?, lock_key: row.try_get("lock_key")? };
            let (size, replayed) = (row.try_get::<_, i32>("size")? as usize, row.try_get("replayed")?);
            haul.claimed.push(Claimed { id, lock: hold(cursor.lock_key), size, replayed, cursor });
        }
        hauls.push(haul);
    }
    Ok(hauls)
}
