//! Putting webhooks back on the queue, a batch at a time.

use carteiro_core::EndpointId;
use tokio_postgres::Row;

use super::selection::Selection;
use super::sql::Binds;
use super::{Cursor, Filter};
use crate::{Error, Store};

/// Each webhook of a batch takes a place in Postgres's lock table until the batch commits.
const BATCH: u64 = 500;

#[derive(Debug)]
#[non_exhaustive]
pub struct ReplayedBatch {
    /// Not counting those skipped.
    pub matched: u64,
    pub endpoints: Vec<EndpointId>,
    /// Where the next batch starts, if one may follow.
    pub next: Option<Cursor>,
}

impl Store {
    /// Goes from the newest match back, so that neither new events nor the replay's own failures prolong it.
    pub async fn replay_batch(
        &self,
        filter: &Filter,
        after: Option<Cursor>,
        dry_run: bool,
    ) -> Result<ReplayedBatch, Error> {
        let selection = Selection::plan(self, filter).await?;
        let mut binds = Binds::default();
        let newest = selection.newest(after, BATCH, &mut binds);
        let sql = format!("SELECT id FROM ({newest}) newest ORDER BY id DESC LIMIT {BATCH}");
        let rows = binds.query(&self.history, &sql).await?;
        let ids = rows.iter().map(|row| row.try_get("id")).collect::<Result<Vec<i64>, _>>()?;
        let replayable = replayable(&selection);
        let counts =
            if dry_run { self.count_idle(&replayable, &ids).await? } else { self.requeue(&replayable, &ids).await? };
        Ok(ReplayedBatch {
            matched: super::paging::total(&counts)?,
            endpoints: counts.iter().map(|row| row.try_get("endpoint_id")).collect::<Result<_, _>>()?,
            next: ids.last().filter(|_| ids.len() as u64 == BATCH).map(|&last| Cursor(last)),
        })
    }

    async fn count_idle(&self, replayable: &str, ids: &[i64]) -> Result<Vec<Row>, Error> {
        let sql = format!(
            "SELECT count(*), endpoint_id FROM ({replayable}) replayable
             WHERE lock_key NOT IN (SELECT lock_key FROM carteiro.held_locks) GROUP BY endpoint_id"
        );
        self.for_batches().query(&sql, &[&ids]).await
    }

    async fn requeue(&self, replayable: &str, ids: &[i64]) -> Result<Vec<Row>, Error> {
        let sql = &format!(
            "WITH replayable AS MATERIALIZED ({replayable}),
             idle AS MATERIALIZED (SELECT * FROM replayable WHERE pg_try_advisory_xact_lock(lock_key)),
             reset AS (
                 UPDATE carteiro.webhooks SET state = 'unfinished', failure_reason = NULL, step = 0, version = version + 1
                 WHERE id = ANY (ARRAY(SELECT id FROM idle))),
             queued AS (
                 INSERT INTO carteiro.queue (webhook_id, due_at, lock_key, endpoint_id, size, replayed)
                 SELECT id, now(), lock_key, endpoint_id,
                        (SELECT octet_length(data) FROM carteiro.events e WHERE e.id = idle.event), true
                 FROM idle
                 ON CONFLICT (webhook_id) DO UPDATE SET due_at = excluded.due_at, replayed = true)
             SELECT count(*), endpoint_id FROM idle GROUP BY endpoint_id"
        );
        let requeue = |mut db: crate::pool::Connection| async move {
            let tx = db.transaction().await?;
            // A statement of its own, so that the next one sees what the rows became while this one waited.
            tx.execute("SELECT FROM carteiro.webhooks WHERE id = ANY ($1) ORDER BY id FOR UPDATE", &[&ids]).await?;
            let counts = tx.query(sql, &[&ids]).await?;
            tx.commit().await?;
            Ok(counts)
        };
        self.for_batches().run(requeue).await
    }
}

/// Those among the ids in `$1` that a replay does not skip, but for the ones in an attempt.
fn replayable(selection: &Selection<'_>) -> String {
    format!(
        "SELECT w.id, w.event, w.endpoint_id, carteiro.lock_key(w.webhook_key) AS lock_key
         FROM carteiro.webhooks w
         JOIN carteiro.endpoints p ON p.id = w.endpoint_id
         JOIN carteiro.profiles f ON f.name = w.profile
         LEFT JOIN LATERAL (SELECT due_at FROM carteiro.queue WHERE webhook_id = w.id OFFSET 0) q ON true
         WHERE w.id = ANY ($1) AND {} AND p.deleted_at IS NULL AND coalesce(w.failure_reason, 'exhausted') = 'exhausted'
           AND (now() - w.created_at
                > make_interval(secs => (f.rules -> 'overrides' -> w.event_type ->> 'expires_after_seconds')::int)) IS NOT TRUE",
        selection.still_has_status()
    )
}
