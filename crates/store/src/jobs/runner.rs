//! Carrying a job on. A process *takes* it for five seconds, and each batch renews that. Should two work on it all the
//! same, a batch commits only if the job is still where its process last saw it.

use carteiro_core::JobKey;

use super::batches::{self, Work};
use super::{Batch, Task, cancellation, redaction};
use crate::{Error, subjects};
use carteiro_postgres::Connection;
use carteiro_postgres::{FromRow, row};

/// Counting keeps this many chunks ahead in each turn, so that progress has its total early and work need not wait for it.
const COUNTED_IN_A_TURN: usize = 4;

/// A kind that this release does not know is left to one that does.
const TAKE: &str = "
    UPDATE carteiro.jobs SET taken_until = now() + interval '5 seconds'
    WHERE id = (SELECT id FROM carteiro.jobs WHERE state = 'running' AND taken_until <= now() AND kind = ANY ($1)
                ORDER BY taken_until LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED)
    RETURNING job_key";

const END: &str = "UPDATE carteiro.jobs SET state = 'done', task = NULL, matched = processed
                   WHERE id = $1 AND state = 'running' AND done_to = until_id - 1 AND deferred = '{}'
                     AND (kind <> 'redaction' OR left_postgres AND id NOT IN (
                         SELECT job_id FROM carteiro.archive_erasures WHERE job_id IS NOT NULL))";

row! {
    struct Running { id: i64, task: String, until_id: i64, counted_to: i64, done_to: i64, has_deferred: bool }
}

impl subjects::Jobs<'_> {
    /// The running job that has waited longest, of those that nobody has.
    pub async fn take(self) -> Result<Option<JobKey>, Error> {
        let taken = self.for_batches().query_opt(TAKE, &[&carteiro_core::JobKind::ALL]).await?;
        Ok(taken.map(|row| row.try_get("job_key")).transpose()?)
    }

    /// Lets any worker take it. One that only waits for attempts to end is left for a moment.
    pub async fn leave(self, key: JobKey) -> Result<(), Error> {
        let sql =
            "UPDATE carteiro.jobs SET taken_until = now() + (done_to = until_id - 1)::int * interval '100 milliseconds'
                   WHERE job_key = $1 AND state = 'running'";
        self.for_batches().query(sql, &[&key]).await.map(drop)
    }

    /// One turn, of about a second. `done` hears of each batch once it is committed. False if the job had ended.
    pub async fn advance(self, key: JobKey, done: impl Fn(Batch)) -> Result<bool, Error> {
        let (pool, sql) = (
            self.for_batches(),
            "SELECT *, deferred <> '{}' AS has_deferred FROM carteiro.jobs WHERE job_key = $1 AND state = 'running'",
        );
        let Some(row) = pool.query_opt(sql, &[&key]).await? else { return Ok(false) };
        let mut job = Running::from_row(&row)?;
        let task = serde_json::from_str(&job.task).map_err(|_| Error::Unexpected("a job that cannot be read"))?;
        self.count_ahead(&mut job, &task).await?;
        if job.has_deferred {
            done(pool.run(|db| finish_deferred(db, job.id, &task)).await?);
        }
        if job.done_to < job.until_id - 1 {
            let chunk = self.chunk(&pool, &task, job.done_to, job.until_id).await?;
            batches::commit_all(&pool, &Work { store: &self, job: job.id, task: &task }, job.done_to, &chunk, done)
                .await?;
        }
        if let Task::Redaction { filter } = &task {
            redaction::pass_to_archive(&pool, job.id, filter).await?;
        }
        pool.query(END, &[&job.id]).await.map(|_| true)
    }

    async fn count_ahead(self, job: &mut Running, task: &Task) -> Result<(), Error> {
        let sql = "UPDATE carteiro.jobs SET counted_to = $3, matched = matched + $4, taken_until = now() + interval '5 seconds'
                   WHERE id = $1 AND counted_to = $2 AND state = 'running'";
        for _ in 0..COUNTED_IN_A_TURN {
            if job.counted_to < job.until_id - 1 {
                let chunk = self.chunk(&self.for_batches(), task, job.counted_to, job.until_id).await?;
                let matched = chunk.matches.len() as i64;
                self.for_batches().query(sql, &[&job.id, &job.counted_to, &chunk.reached, &matched]).await?;
                job.counted_to = chunk.reached;
            }
        }
        Ok(())
    }
}

/// Tries a batch of the deferred webhooks again. Those that are still in an attempt go to the back. One that ended otherwise
/// than cancelled, as when its attempt succeeded, leaves a cancellation's count.
async fn finish_deferred(mut db: Connection, job: i64, task: &Task) -> Result<Batch, Error> {
    let tx = db.transaction().await?;
    let first = "SELECT deferred[:500] FROM carteiro.jobs WHERE id = $1 AND state = 'running' FOR NO KEY UPDATE";
    let ids: Vec<i64> = tx.query_opt(first, &[&job]).await?.map_or(Ok(Vec::new()), |row| row.try_get(0))?;
    let batch = cancellation::cancel_deferred(&tx, &ids).await?;
    let rest = "
        UPDATE carteiro.jobs
        SET deferred = deferred[501:] || $2::bigint[], matched = matched - escaped, processed = processed - escaped
        FROM (SELECT count(*) AS escaped FROM unnest($3::bigint[]) tried
              WHERE tried <> ALL ($2) AND NOT EXISTS (
                  SELECT FROM carteiro.webhooks WHERE id = tried AND failure_reason = 'cancelled' OFFSET 0)) counted
        WHERE id = $1 AND state = 'running'";
    // The other tasks count events.
    let counted = if matches!(task, Task::Cancellation { .. }) { &ids[..] } else { &[] };
    tx.execute(rest, &[&job, &batch.deferred, &counted]).await?;
    tx.commit().await?;
    Ok(batch)
}
