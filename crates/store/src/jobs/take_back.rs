//! Stopping a replay or a backfill whose webhooks are on the queue already. Those that it has not attempted leave the queue,
//! or wait for the retry that they had before.

use carteiro_core::{EndpointId, JobKey, SeriesId, TenantId};
use carteiro_postgres::{Connection, FromRow, row};

use super::Batch;
use super::replay::lock_webhooks;
use super::turns::{Priority, Turn};
use crate::audit::entries::NewAuditEntry;
use crate::queue::writes::{delete_from_queue, return_to_schedule};
use crate::{Error, subjects};

const STOP: &str = "UPDATE carteiro.jobs SET state = 'stopped', task = NULL WHERE job_key = $1 RETURNING id, tenant_id";

/// The last first, since those are the furthest from being sent.
const NEXT_PART: &str = "
    SELECT done_to, coalesce(open_ids, webhook_ids) AS ids FROM carteiro.job_parts
    WHERE job_id = $1 AND done_to < $2 AND unfinished > 0 AND was_due IS NOT NULL ORDER BY done_to DESC LIMIT 1";

/// One that is in an attempt, or that a later job has queued too, is left alone. One that had no due time is `sent` again
/// if a receiver has ever accepted it, and is otherwise `failed` in the way that a later replay takes.
const TAKE_BACK: &str = concat!(
    "WITH of_later_jobs AS MATERIALIZED (
         SELECT unnest(coalesce(open_ids, webhook_ids)) AS id FROM carteiro.job_parts
         WHERE job_id > $1 AND unfinished > 0 AND webhook_ids[1] <= ANY ($3::bigint[])
           AND webhook_ids[cardinality(webhook_ids)] >= ANY ($3)),
     unattempted AS MATERIALIZED (
         SELECT queued.id, queued.was_due, q.lock_key, q.series
         FROM carteiro.job_parts p, unnest(p.webhook_ids, p.was_due) AS queued (id, was_due),
              LATERAL (SELECT lock_key, series FROM carteiro.queue WHERE webhook_id = queued.id AND replayed OFFSET 0) q
         WHERE p.job_id = $1 AND p.done_to = $2 AND queued.id = ANY ($3) AND queued.id NOT IN (TABLE of_later_jobs)),
     idle AS MATERIALIZED (
         SELECT *, EXISTS (SELECT FROM carteiro.attempts WHERE webhook_id = id AND outcome = 'success') AS was_accepted
         FROM unattempted WHERE pg_try_advisory_xact_lock(lock_key)),
     finished AS (
         UPDATE carteiro.webhooks w
         SET state = CASE WHEN was_accepted THEN 'sent' ELSE 'failed' END, version = version + 1,
             failure_reason = CASE WHEN NOT was_accepted THEN 'exhausted' END
         FROM idle WHERE w.id = ANY (ARRAY[idle.id]) AND was_due IS NULL),
     dequeued AS (",
    delete_from_queue!("ARRAY(SELECT id FROM idle WHERE was_due IS NULL)"),
    "), rescheduled AS (",
    return_to_schedule!("SELECT id, was_due FROM idle WHERE was_due IS NOT NULL"),
    "), job AS (UPDATE carteiro.jobs SET processed = processed - (SELECT count(*) FROM idle) WHERE id = $1),
     part AS (
         UPDATE carteiro.job_parts
         SET open_ids = ARRAY(SELECT unnest(coalesce(open_ids, webhook_ids)) EXCEPT SELECT id FROM idle),
             unfinished = greatest(unfinished - (SELECT count(*) FROM idle), 0), unattempted = 0, recount_at = now()
         WHERE job_id = $1 AND done_to = $2)
     SELECT series, (SELECT endpoint_id FROM carteiro.webhooks WHERE id = idle.id) FROM idle"
);

row! {
    struct Part { done_to: i64, ids: Vec<i64> }
}

row! {
    struct TakenBack { series: Option<SeriesId>, endpoint_id: EndpointId }
}

impl subjects::Jobs<'_> {
    /// `done` hears of each batch once it is committed. If this is cut short, asking again takes back the rest.
    pub async fn stop_and_take_back(
        self,
        key: JobKey,
        audit: &NewAuditEntry,
        done: impl Fn(Batch) + Sync,
    ) -> Result<(), Error> {
        let Some(row) = self.change(audit, STOP, &[&key]).await? else { return Ok(()) };
        let (job, tenant): (i64, Option<TenantId>) = (row.try_get("id")?, row.try_get("tenant_id")?);
        // The webhooks that have ended are counted first, so that none which a later job has queued is taken for this one's.
        self.recount_if_small(key).await?;
        let (pool, mut before) = (self.for_batches(), i64::MAX);
        while let Some(row) = pool.query_opt(NEXT_PART, &[&job, &before]).await? {
            let Part { done_to, mut ids } = Part::from_row(&row)?;
            let turn = Turn::take(&self, Priority::Tenant, tenant).await;
            while !ids.is_empty() {
                let step = turn.step_to_write().await;
                let batch = ids.split_off(ids.len().saturating_sub(step.batch_weight()));
                done(pool.run(|db| take_back(db, job, done_to, &batch)).await?);
            }
            before = done_to;
        }
        Ok(())
    }
}

async fn take_back(mut db: Connection, job: i64, part: i64, ids: &[i64]) -> Result<Batch, Error> {
    let tx = db.transaction().await?;
    lock_webhooks(&tx, ids).await?;
    let rows = tx
        .query(TAKE_BACK, &[&job, &part, &ids])
        .await?
        .iter()
        .map(TakenBack::from_row)
        .collect::<Result<Vec<_>, _>>()?;
    let series: Vec<_> = rows.iter().filter_map(|row| row.series).collect();
    if !series.is_empty() {
        tx.execute("SELECT carteiro.promote($1)", &[&series]).await?;
    }
    tx.commit().await?;
    Ok(Batch { endpoints: rows.iter().map(|row| row.endpoint_id).collect(), ..Batch::default() })
}
