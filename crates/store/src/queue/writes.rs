//! What the rest of the store may write to the queue. The macros are parts of its statements, so that a webhook and its
//! place in the queue change in one round trip.
//!
//! A parked webhook's row has its `endpoint_id` negated. Only the `queue` module, and the SQL function `carteiro.promote`,
//! know that.

use carteiro_core::{EndpointId, SeriesId};
use carteiro_postgres::{Named, Sql, row};
use deadpool_postgres::Transaction;

use crate::{Error, column};

/// Queues webhooks as due now. `$webhooks` selects their id, lock key, endpoint, size, series and sequence, then whether
/// each is a replay, and whether it is parked. Each adds the time that the transaction has taken so far, which keeps them in
/// the order given. That is bounded, in case the clock leaps meanwhile.
macro_rules! insert_into_queue {
    ($webhooks:literal) => {
        concat!(
            "INSERT INTO carteiro.queue (webhook_id, due_at, lock_key, endpoint_id, size, series, sequence, replayed)
             SELECT id, (SELECT now()) + least(greatest(pg_catalog.clock_timestamp() - pg_catalog.now(), '0'), '1 minute'),
                    lock_key, CASE WHEN parked THEN -endpoint_id ELSE endpoint_id END, size, series, sequence, replayed
             FROM (",
            $webhooks,
            ") AS given (id, lock_key, endpoint_id, size, series, sequence, replayed, parked)"
        )
    };
}
pub(crate) use insert_into_queue;

/// `$ids` is an array. The caller must `carteiro.promote` the series that this returns.
macro_rules! delete_from_queue {
    ($ids:literal) => {
        concat!("DELETE FROM carteiro.queue WHERE webhook_id = ANY (", $ids, ") RETURNING series")
    };
}
pub(crate) use delete_from_queue;

/// Undoes a replay of webhooks that were waiting for a retry. `$webhooks` selects their id and their due time before it.
macro_rules! return_to_schedule {
    ($webhooks:literal) => {
        concat!(
            "UPDATE carteiro.queue SET due_at = greatest(earlier.due_at, (SELECT now())), replayed = false FROM (",
            $webhooks,
            ") AS earlier (id, due_at) WHERE webhook_id = ANY (ARRAY[earlier.id])"
        )
    };
}
pub(crate) use return_to_schedule;

/// A condition on `queue` for an endpoint's rows, parked or not.
pub(crate) fn waits_for(endpoint: &str) -> String {
    format!("endpoint_id IN ({endpoint}, -{endpoint})")
}

/// The values of `endpoint_id` that these endpoints' rows can have, parked or not.
pub(crate) fn stored_ids(endpoints: &[EndpointId]) -> Vec<i32> {
    endpoints.iter().flat_map(|EndpointId(id)| [*id, -id]).collect()
}

/// A numbered webhook comes back parked, and the lowest becomes the head. The old head is parked in turn, unless its result
/// is being written: then it is either finished, or held by `decide`.
const REJOIN: &str = "
    WITH lowest AS (SELECT id, min(sequence) AS sequence FROM unnest($1::bigint[], $2::bigint[]) AS back (id, sequence) GROUP BY id),
    demoted AS (
        UPDATE carteiro.queue SET endpoint_id = -endpoint_id WHERE webhook_id = ANY (ARRAY(
            SELECT head.webhook_id FROM lowest JOIN carteiro.series s USING (id), LATERAL (
                SELECT webhook_id FROM carteiro.queue WHERE series = s.id AND sequence = s.head AND endpoint_id > 0
                FOR NO KEY UPDATE SKIP LOCKED) head
            WHERE lowest.sequence < s.head)))
    UPDATE carteiro.series s SET head = least(head, lowest.sequence) FROM lowest WHERE s.id = lowest.id";

static ENQUEUE: Sql = Sql::new(concat!(
    insert_into_queue!(
        "SELECT *, true, series IS NOT NULL
         FROM unnest(@id::bigint[], @lock_key::bigint[], @endpoint_id::int[], @size::int[], @series::bigint[], @sequence::bigint[])
              AS reset (id, lock_key, endpoint_id, size, series, sequence)"
    ),
    " ON CONFLICT (webhook_id) DO UPDATE SET due_at = excluded.due_at, replayed = true",
));

row! {
    /// A webhook that is unfinished again. The same transaction must [`enqueue`] it.
    pub(crate) struct Reset {
        pub id: i64, pub endpoint_id: EndpointId, lock_key: i64, size: i32, series: Option<SeriesId>, sequence: Option<i64>,
    }
}

pub(crate) async fn enqueue(tx: &Transaction<'_>, rows: &[Reset]) -> Result<(), Error> {
    if rows.is_empty() {
        return Ok(());
    }
    let named: Named<'_> = &[
        ("id", &column(rows, |row| row.id)),
        ("lock_key", &column(rows, |row| row.lock_key)),
        ("endpoint_id", &column(rows, |row| row.endpoint_id)),
        ("size", &column(rows, |row| row.size)),
        ("series", &column(rows, |row| row.series)),
        ("sequence", &column(rows, |row| row.sequence)),
    ];
    ENQUEUE.rows(tx, named).await?;
    let (series, sequences): (Vec<_>, Vec<_>) = rows.iter().filter_map(|row| row.series.zip(row.sequence)).unzip();
    if !series.is_empty() {
        tx.execute(REJOIN, &[&series, &sequences]).await?;
        tx.execute("SELECT carteiro.promote($1)", &[&series]).await?;
    }
    Ok(())
}
