//! Deleting old events, a small batch at a time.

use std::collections::HashSet;
use std::time::Duration;

use crate::history::delete_events;
use crate::{Error, Store};

const BATCH: i64 = 500;
/// An event may have a hundred webhooks, so a batch also ends with the event that takes it past this many.
const BATCH_WEBHOOKS: i64 = 1000;

#[derive(Debug, Clone, Copy)]
pub struct Pruned {
    pub events: usize,
    /// Webhooks that a disabled endpoint still held.
    pub expired: usize,
    /// Where the next batch goes on from, if there may be more.
    pub next: Option<i64>,
}

const ONE_WORKER_AT_A_TIME: &str = "SELECT pg_try_advisory_xact_lock(hashtext('carteiro'), 2)";

const OLD_EVENTS: &str = "
    WITH bound AS MATERIALIZED (
        SELECT young, (SELECT event FROM carteiro.webhooks WHERE event > $1 AND event < young
                       ORDER BY event OFFSET $4 LIMIT 1) AS last
        FROM carteiro.first_id_at(now() - $2::float8 * interval '1 second') young)
    SELECT last IS NOT NULL AS cut_short,
           ARRAY(SELECT id FROM carteiro.events WHERE id > $1 AND id < coalesce(last + 1, young) ORDER BY id LIMIT $3) AS ids
    FROM bound";

/// The row locks keep a replay from reviving a webhook between this look and its deletion.
const UNFINISHED: &str = "
    WITH locked AS MATERIALIZED (
        SELECT id, event, endpoint_id, state FROM carteiro.webhooks WHERE event = ANY ($1) ORDER BY id + 0 FOR UPDATE)
    SELECT w.event, EXISTS (
        SELECT FROM carteiro.queue q
        WHERE q.webhook_id = w.id AND q.due_at <= now() AND q.lock_key NOT IN (TABLE carteiro.held_locks)
          AND (SELECT disabled_at IS NOT NULL FROM carteiro.endpoints WHERE id = w.endpoint_id) OFFSET 0) AS held
    FROM locked w WHERE w.state = 'unfinished'";

impl Store {
    /// Deletes events past `retention` whose webhooks are all finished or held by a disabled endpoint. It starts after
    /// the id `after`, and does nothing while another worker is at it.
    pub async fn prune(&self, retention: Duration, after: i64) -> Result<Pruned, Error> {
        let work = |mut db: crate::pool::Connection| async move {
            let tx = db.transaction().await?;
            if !tx.query_one(&tx.prepare_cached(ONE_WORKER_AT_A_TIME).await?, &[]).await?.try_get::<_, bool>(0)? {
                return Ok(Pruned { events: 0, expired: 0, next: None });
            }
            let params: crate::pool::Params<'_> = &[&after, &retention.as_secs_f64(), &BATCH, &BATCH_WEBHOOKS];
            let batch = tx.query_one(&tx.prepare_cached(OLD_EVENTS).await?, params).await?;
            let (mut old, cut_short): (Vec<i64>, bool) = (batch.try_get("ids")?, batch.try_get("cut_short")?);
            let next = old.last().copied().filter(|_| cut_short || old.len() as i64 == BATCH);
            let (mut kept, mut held) = (HashSet::<i64>::new(), Vec::<i64>::new());
            for row in tx.query(&tx.prepare_cached(UNFINISHED).await?, &[&old]).await? {
                if row.try_get("held")? {
                    held.push(row.try_get("event")?)
                } else {
                    _ = kept.insert(row.try_get("event")?)
                }
            }
            old.retain(|event| !kept.contains(event));
            delete_events(&tx, &old).await?;
            tx.commit().await?;
            Ok(Pruned { events: old.len(), expired: held.iter().filter(|event| !kept.contains(event)).count(), next })
        };
        self.chores.run(work).await
    }
}
