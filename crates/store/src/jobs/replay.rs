//! Putting webhooks back on the queue, at the start of their schedule.

use carteiro_postgres::FromRow;
use deadpool_postgres::Transaction;

use super::Batch;
use super::conditions::replayable;
use crate::history::Filter;
use crate::queue::writes::Reset;
use crate::{Error, column};

/// A `step` that no profile has a gap for, so that the next failure is the last.
const PAST_THE_LAST_GAP: i16 = i16::MAX;

/// Locks the webhooks, and then their series. It takes statements of its own, so that the next sees what the rows became
/// while these waited.
pub(super) async fn lock_webhooks(tx: &Transaction<'_>, ids: &[i64]) -> Result<(), Error> {
    let sql = "SELECT carteiro.lock_series(array_agg(series))
               FROM (SELECT series FROM carteiro.webhooks WHERE id = ANY ($1) ORDER BY id FOR UPDATE) locked";
    Ok(tx.execute(&tx.prepare_cached(sql).await?, &[&ids]).await.map(drop)?)
}

/// With `once`, an unfinished one keeps its place in its schedule, and a finished one is put at the end.
pub(crate) async fn reset(
    tx: &Transaction<'_>,
    filter: &Filter,
    once: bool,
    ids: &[i64],
) -> Result<(Batch, Vec<Reset>), Error> {
    let sql = format!(
        "WITH replayable AS MATERIALIZED (
             SELECT w.id, w.endpoint_id, w.series, w.sequence, carteiro.lock_key(w.webhook_key) AS lock_key,
                    (SELECT octet_length(data) FROM carteiro.events WHERE id = w.event) AS size,
                    (SELECT due_at FROM carteiro.queue WHERE webhook_id = w.id) AS was_due
             FROM carteiro.webhooks w
             WHERE w.id = ANY ($1) AND {} ORDER BY w.id),
         idle AS MATERIALIZED (SELECT * FROM replayable WHERE pg_try_advisory_xact_lock(lock_key)),
         reset AS (
             UPDATE carteiro.webhooks
             SET state = 'unfinished', failure_reason = NULL, cancelling = NULL, version = version + 1,
                 step = CASE WHEN NOT $2 THEN 0 WHEN state = 'unfinished' THEN step ELSE {PAST_THE_LAST_GAP} END
             WHERE id = ANY (ARRAY(SELECT id FROM idle)))
         TABLE idle",
        replayable(filter)
    );
    lock_webhooks(tx, ids).await?;
    let rows = tx.query(&tx.prepare_cached(&sql).await?, &[&ids, &once]).await?;
    let was_due = rows.iter().map(|row| row.try_get("was_due")).collect::<Result<_, _>>()?;
    let rows = rows.iter().map(Reset::from_row).collect::<Result<Vec<_>, _>>()?;
    let endpoints = rows.iter().map(|row| row.endpoint_id).collect();
    Ok((
        Batch { endpoints, processed: rows.len(), queued: column(&rows, |row| row.id), was_due, ..Batch::default() },
        rows,
    ))
}
