//! Cancelling webhooks, and withdrawing events.

use carteiro_core::{EndpointId, SeriesId};
use carteiro_postgres::{FromRow, row};
use deadpool_postgres::Transaction;

use super::Batch;
use super::conditions::UNFINISHED;
use super::replay::lock_webhooks;
use crate::Error;
use crate::queue::writes::delete_from_queue;

row! {
    struct Cancelled { id: i64, endpoint_id: EndpointId, series: Option<SeriesId>, idle: bool, unfinished: bool }
}

/// Cancels those that meet the condition. One that is in an attempt is marked, so that no other attempt follows, and
/// deferred.
pub(super) async fn cancel(tx: &Transaction<'_>, condition: &str, ids: &[i64]) -> Result<Batch, Error> {
    let dequeue = delete_from_queue!("ARRAY(SELECT id FROM tried WHERE idle)");
    let sql = format!(
        "WITH wanted AS MATERIALIZED (
             SELECT w.id, w.endpoint_id, w.series, w.webhook_key, {UNFINISHED} AS unfinished FROM carteiro.webhooks w
             WHERE w.id = ANY ($1) AND {condition}),
         tried AS MATERIALIZED (SELECT *, pg_try_advisory_xact_lock(carteiro.lock_key(webhook_key)) AS idle FROM wanted),
         cancelled AS (
             UPDATE carteiro.webhooks SET state = 'failed', failure_reason = 'cancelled', cancelling = NULL, version = version + 1
             WHERE id = ANY (ARRAY(SELECT id FROM tried WHERE idle))),
         dequeued AS ({dequeue}),
         marked AS (
             UPDATE carteiro.webhooks SET cancelling = true
             WHERE id = ANY (ARRAY(SELECT id FROM tried WHERE NOT idle)) AND cancelling IS NULL)
         TABLE tried"
    );
    lock_webhooks(tx, ids).await?;
    let rows = tx.query(&tx.prepare_cached(&sql).await?, &[&ids]).await?;
    let (mut batch, mut series) = (Batch { processed: rows.len(), ..Batch::default() }, Vec::new());
    for row in rows.iter().map(Cancelled::from_row) {
        match row? {
            Cancelled { id, idle: false, .. } => batch.deferred.push(id),
            Cancelled { endpoint_id, series: own, unfinished, .. } => {
                batch.cancelled += u64::from(unfinished);
                batch.endpoints.extend(own.map(|_| endpoint_id));
                series.extend(own);
            }
        }
    }
    if !series.is_empty() {
        tx.execute("SELECT carteiro.promote($1)", &[&series]).await?;
    }
    Ok(batch)
}

/// Those that were deferred. An attempt that used up the schedule leaves its webhook cancelled too, and so safe from replays.
pub(super) async fn cancel_deferred(tx: &Transaction<'_>, ids: &[i64]) -> Result<Batch, Error> {
    cancel(tx, &format!("w.cancelling AND ({UNFINISHED} OR w.failure_reason = 'exhausted')"), ids).await
}

pub(super) async fn withdraw(tx: &Transaction<'_>, events: &[i64]) -> Result<Batch, Error> {
    let withdraw = "UPDATE carteiro.events SET withdrawn = true WHERE id = ANY (ARRAY(
                        SELECT id FROM carteiro.events WHERE id = ANY ($1) AND withdrawn IS NULL ORDER BY id FOR UPDATE))";
    let processed = tx.execute(withdraw, &[&events]).await? as usize;
    let unfinished =
        format!("SELECT ARRAY(SELECT id FROM carteiro.webhooks w WHERE event = ANY ($1) AND {UNFINISHED})");
    let webhooks: Vec<i64> = tx.query_one(&unfinished, &[&events]).await?.try_get(0)?;
    Ok(Batch { processed, ..cancel(tx, UNFINISHED, &webhooks).await? })
}
