//! A job's transactions. Each ends by moving the job on from where its batch began, or else is rolled back. So batches
//! commit in order and once, even though two run at a time to use two of Postgres's cores.

use std::time::Duration;

use carteiro_postgres::{Connection, Named, Pool, Sql};
use deadpool_postgres::Transaction;
use futures_util::future::OptionFuture;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::chunks::{Chunk, batches};
use super::conditions::cancellable;
use super::{Batch, Task, backfill, cancellation, redaction, replay};
use crate::queue::writes::{Reset, enqueue};
use crate::{Error, Store};

/// How long the second of a pair waits for the first. It may hold a lock that the first needs, such as that of a series,
/// and Postgres cannot see that deadlock.
const WAIT_FOR_FIRST: Duration = Duration::from_millis(100);

static ADVANCE: Sql = Sql::new(
    "WITH advanced AS (
         UPDATE carteiro.jobs
         SET done_to = @to, processed = processed + @processed, matched = greatest(matched, processed + @processed),
             deferred = deferred || @deferred::bigint[], taken_until = now() + interval '5 seconds'
         WHERE id = @id AND state = 'running' AND done_to = @from
         RETURNING id),
     part AS (
         INSERT INTO carteiro.job_parts (job_id, done_to, webhook_ids, unfinished)
         SELECT id, @to, @queued::bigint[], cardinality(@queued) FROM advanced WHERE cardinality(@queued) > 0)
     TABLE advanced",
);

pub(super) struct Work<'a> {
    pub store: &'a Store,
    pub job: i64,
    pub task: &'a Task,
}

/// A batch's ids, and where the job stands before and after it.
struct Step {
    from: i64,
    ids: Vec<i64>,
    to: i64,
}

fn steps(mut from: i64, chunk: &Chunk) -> Vec<Step> {
    let (mut steps, mut batches) = (Vec::new(), batches(&chunk.matches).into_iter().peekable());
    while from < chunk.reached {
        let ids = batches.next().unwrap_or_default();
        let to = batches.peek().and(ids.last().copied()).unwrap_or(chunk.reached);
        steps.push(Step { from: std::mem::replace(&mut from, to), ids, to });
    }
    steps
}

/// Ends early if the job was stopped, or another process has moved it on.
pub(super) async fn commit_all(
    pool: &Pool,
    work: &Work<'_>,
    from: i64,
    chunk: &Chunk,
    done: impl Fn(Batch),
) -> Result<(), Error> {
    let mut in_pairs = matches!(work.task, Task::Replay { .. } | Task::Cancellation { .. } | Task::Withdrawal { .. });
    let mut steps = steps(from, chunk).into_iter().peekable();
    while let Some(step) = &steps.next() {
        let first_ended = &CancellationToken::new();
        let first = async {
            let _ended = first_ended.drop_guard_ref();
            pool.run(|db| commit(db, work, step, None)).await
        };
        let second = steps.peek().filter(|_| in_pairs);
        let second = second.map(|step| pool.run(move |db| commit(db, work, step, Some(first_ended))));
        let (first, second) = tokio::join!(first, OptionFuture::from(second));
        let Some(batch) = first? else { break };
        done(batch);
        match second.transpose()?.flatten() {
            Some(batch) => {
                steps.next();
                done(batch);
            }
            None => in_pairs = false,
        }
    }
    Ok(())
}

/// `None` if it was rolled back.
async fn commit(
    mut db: Connection,
    work: &Work<'_>,
    step: &Step,
    first_ended: Option<&CancellationToken>,
) -> Result<Option<Batch>, Error> {
    let tx = db.transaction().await?;
    let (batch, reset) = act(&tx, work, &step.ids).await?;
    let in_turn = OptionFuture::from(first_ended.map(|ended| timeout(WAIT_FOR_FIRST, ended.cancelled())));
    if in_turn.await.transpose().is_ok() {
        // Only now, so that due times follow the job's order.
        enqueue(&tx, &reset).await?;
        let named: Named<'_> = &[
            ("id", &work.job),
            ("from", &step.from),
            ("to", &step.to),
            ("processed", &(batch.processed as i64)),
            ("queued", &batch.queued),
            ("deferred", &batch.deferred),
        ];
        if !ADVANCE.rows(&tx, named).await?.is_empty() {
            tx.commit().await?;
            return Ok(Some(batch));
        }
    }
    tx.rollback().await?;
    Ok(None)
}

async fn act(tx: &Transaction<'_>, work: &Work<'_>, ids: &[i64]) -> Result<(Batch, Vec<Reset>), Error> {
    let batch = match work.task {
        _ if ids.is_empty() => Batch::default(),
        Task::Replay { filter, once, .. } => return replay::reset(tx, filter, *once, ids).await,
        Task::Cancellation { filter } => cancellation::cancel(tx, &cancellable(filter), ids).await?,
        Task::Withdrawal { .. } => cancellation::withdraw(tx, ids).await?,
        Task::Redaction { filter } => {
            redaction::redact(tx, work.store.hash_key().await?, filter.event_id.is_some(), ids).await?
        }
        Task::Backfill { endpoint, .. } => backfill::backfill(tx, work.store.hash_key().await?, *endpoint, ids).await?,
    };
    Ok((batch, Vec::new()))
}
