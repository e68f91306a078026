//! The oldest due webhook of each lane: that is, of an endpoint's fresh work, and of its replays.
//!
//! A *whole* pass finds them all, by skipping through the lanes if those are few, and else by reading what is due. It is
//! slow where both are many, or while a backup holds a snapshot and the indexes keep every finished webhook. So each pass
//! notes *floors*, the times below which nothing is unfinished, and the passes between two whole ones start from those.
//! Under a held snapshot, so does every claim.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use carteiro_core::EndpointId;
use carteiro_postgres::{Connection, Named, Sql, row};
use chrono::{DateTime, Utc};
use parking_lot::Mutex;

use crate::{Error, QueueCursor, column, subjects};

/// Floors miss a row that somebody else writes with an old due time, so they are never trusted for longer than this.
const LONGEST_BETWEEN_WHOLE_PASSES: Duration = Duration::from_secs(600);
/// After a whole pass over more than a few lanes, for each row that it read: thousands of times as long as that took.
const REST_FOR_A_ROW: Duration = Duration::from_millis(25);
/// An older horizon only makes a pass read a little more, and asking for one costs more than an idle pass.
const HORIZON_SERVES_FOR: Duration = Duration::from_secs(3);
const FEW_LANES: i64 = 200;
const FEW_DUE: i64 = 5000;

/// `snapshot` names the oldest that anybody holds, if enough has happened since. No row that is yet to be committed is
/// due before `floor`: a writer of ours may be slow, as behind an absent standby.
static HORIZON: Sql = Sql::new(
    "WITH session AS MATERIALIZED (SELECT * FROM pg_stat_activity WHERE datname = current_database() OR datname IS NULL)
     SELECT (SELECT xmin::text FROM (
                 SELECT backend_xmin FROM session UNION ALL SELECT xmin FROM pg_replication_slots) held (xmin)
             WHERE age(xmin) > 50 ORDER BY age(xmin) DESC LIMIT 1) AS snapshot,
            least((SELECT now()), (SELECT min(xact_start) FROM session
                          WHERE application_name LIKE 'carteiro-%' AND backend_xid IS NOT NULL))
                - interval '3 seconds' AS floor",
);

/// Ends a statement that has a row of `head` for each lane. A lane that is not due by `@ahead` is only counted.
macro_rules! select_heads {
    () => {
        " SELECT coalesce(sum(rows_read), 0)::bigint AS rows_read,
                 array_agg(endpoint_id) FILTER (WHERE is_due) AS endpoints, array_agg(replayed) FILTER (WHERE is_due) AS replayed,
                 array_agg(greatest(due_at, 'epoch')) FILTER (WHERE is_due) AS due_at
          FROM (SELECT *, due_at <= (SELECT now() + make_interval(secs => @ahead)) AS is_due FROM head) head"
    };
}

/// Here and below, a `@most` of null is no limit.
static BY_SKIPPING: Sql = Sql::new(concat!(
    "WITH RECURSIVE lane AS (
         (SELECT endpoint_id, replayed, due_at FROM carteiro.queue ORDER BY 1, 2, 3 LIMIT 1)
         UNION ALL
         SELECT next.* FROM lane h CROSS JOIN LATERAL (
             SELECT endpoint_id, replayed, due_at FROM carteiro.queue
             WHERE (endpoint_id, replayed) > (h.endpoint_id, h.replayed) ORDER BY 1, 2, 3 LIMIT 1) next),
     head AS (SELECT *, 1 AS rows_read FROM lane LIMIT @most::bigint)",
    select_heads!()
));

/// A `@floor` of null is the start of time. The due time is written as the index `queue_due` has it.
static BY_DUE_TIME: Sql = Sql::new(concat!(
    "WITH head AS (
         SELECT endpoint_id, replayed, min(due_at) AS due_at, count(*) AS rows_read
         FROM (SELECT endpoint_id, replayed, due_at FROM carteiro.queue
               WHERE due_at AT TIME ZONE 'UTC' >= coalesce(@floor::timestamptz, '-infinity') AT TIME ZONE 'UTC'
                 AND due_at AT TIME ZONE 'UTC' <= (SELECT now() + make_interval(secs => @ahead)) AT TIME ZONE 'UTC'
               ORDER BY due_at AT TIME ZONE 'UTC' LIMIT @most::bigint) due
         GROUP BY 1, 2)",
    select_heads!()
));

static OF_LANES: Sql = Sql::new(concat!(
    "WITH head AS (
         SELECT endpoint_id, replayed, due_at, 1 AS rows_read
         FROM unnest(@endpoint::int[], @replayed::boolean[], @floor::timestamptz[]) AS lane (endpoint_id, replayed, floor)
         CROSS JOIN LATERAL (
             SELECT due_at FROM carteiro.queue
             WHERE endpoint_id = lane.endpoint_id AND replayed = lane.replayed AND due_at >= lane.floor
             ORDER BY due_at LIMIT 1) oldest)",
    select_heads!()
));

row! {
    struct Found {
        rows_read: i64, endpoints: Option<Vec<EndpointId>>, replayed: Option<Vec<bool>>, due_at: Option<Vec<DateTime<Utc>>>,
    }
}

/// A time for each endpoint's fresh webhooks, or for its replays.
type Lanes = HashMap<(EndpointId, bool), DateTime<Utc>>;

impl Found {
    fn lanes(self) -> Lanes {
        let lanes = self.endpoints.into_iter().flatten().zip(self.replayed.into_iter().flatten());
        lanes.zip(self.due_at.into_iter().flatten()).collect()
    }
}

row! {
    #[derive(Clone)]
    struct Horizon { snapshot: Option<String>, floor: DateTime<Utc> }
}

pub(crate) struct Head {
    pub endpoint_id: EndpointId,
    pub replayed: bool,
    pub due_at: DateTime<Utc>,
}

#[derive(Default)]
pub(crate) struct Floors(Mutex<Option<Pass>>);

struct Pass {
    horizon: Horizon,
    horizon_read_at: Instant,
    /// The lanes that had something older than the horizon's floor.
    older: Lanes,
    /// The snapshot was held at the pass before it too.
    is_under_a_snapshot: bool,
    last_whole: Instant,
    /// Until the next whole pass, where no snapshot is held.
    rest: Duration,
}

impl Floors {
    /// Under a held snapshot, moves a cursor past what is known to be finished.
    pub fn raise(&self, endpoint: EndpointId, replayed: bool, cursor: QueueCursor) -> QueueCursor {
        let last = self.0.lock();
        let Some(pass) = last.as_ref().filter(|pass| pass.is_under_a_snapshot) else { return cursor };
        cursor.max(QueueCursor::before(*pass.older.get(&(endpoint, replayed)).unwrap_or(&pass.horizon.floor)))
    }
}

impl subjects::Queue<'_> {
    /// Those that are due, or will be within `ahead`.
    pub(crate) async fn heads(self, ahead: Duration) -> Result<Vec<Head>, Error> {
        let ahead = ahead.as_secs_f64();
        let work = |db: Connection| async move {
            let last = self.floors.0.lock().as_ref().map(|pass| (pass.horizon.clone(), pass.horizon_read_at));
            let (horizon, horizon_read_at) = match last.filter(|(_, at)| at.elapsed() < HORIZON_SERVES_FOR) {
                Some(last) => last,
                None => (HORIZON.one::<Horizon>(&*db, &[]).await?, Instant::now()),
            };
            let still_held = |pass: &Pass| horizon.snapshot.is_some() && horizon.snapshot == pass.horizon.snapshot;
            let is_under_a_snapshot = self.floors.0.lock().as_ref().is_some_and(still_held);
            let is_resting = |pass: &&Pass| {
                pass.last_whole.elapsed() < if is_under_a_snapshot { LONGEST_BETWEEN_WHOLE_PASSES } else { pass.rest }
            };
            let floors =
                self.floors.0.lock().as_ref().filter(is_resting).map(|pass| {
                    (pass.older.clone(), pass.horizon.floor.min(horizon.floor), pass.last_whole, pass.rest)
                });
            let (lanes, last_whole, rest) = match floors {
                Some((older, floor, last_whole, rest)) => {
                    (from_floors(&db, older, floor, ahead).await?, last_whole, rest)
                }
                None => {
                    // If this times out, the floors serve until the next is due.
                    self.floors.0.lock().iter_mut().for_each(|pass| pass.last_whole = Instant::now());
                    let (lanes, rows_read) = whole_pass(&db, ahead).await?;
                    let rest = if rows_read < FEW_LANES { Duration::ZERO } else { REST_FOR_A_ROW * rows_read as u32 };
                    (lanes, Instant::now(), rest.min(LONGEST_BETWEEN_WHOLE_PASSES))
                }
            };
            let heads = column(&lanes, |(&(endpoint_id, replayed), &due_at)| Head { endpoint_id, replayed, due_at });
            let older = lanes.into_iter().filter(|(_, due_at)| *due_at < horizon.floor).collect();
            *self.floors.0.lock() =
                Some(Pass { horizon, horizon_read_at, older, is_under_a_snapshot, last_whole, rest });
            Ok(heads)
        };
        self.chores.run(work).await
    }
}

/// With how many rows it read.
async fn whole_pass(db: &Connection, ahead: f64) -> Result<(Lanes, i64), Error> {
    let (mut lanes, mut rows_read) = (Lanes::new(), 0);
    for (sql, most) in [(&BY_SKIPPING, Some(FEW_LANES)), (&BY_DUE_TIME, Some(FEW_DUE)), (&BY_SKIPPING, None)] {
        let named: Named<'_> = &[("ahead", &ahead), ("most", &most), ("floor", &None::<DateTime<Utc>>)];
        let found: Found = sql.one(&**db, named).await?;
        rows_read += found.rows_read;
        if most.is_none_or(|most| found.rows_read < most) {
            lanes = found.lanes();
            break;
        }
    }
    Ok((lanes, rows_read))
}

/// What has come due since `floor`, and what is left in the lanes that had something older.
async fn from_floors(db: &Connection, mut older: Lanes, floor: DateTime<Utc>, ahead: f64) -> Result<Lanes, Error> {
    let named: Named<'_> = &[("ahead", &ahead), ("most", &None::<i64>), ("floor", &floor)];
    let mut lanes = BY_DUE_TIME.one::<Found>(&**db, named).await?.lanes();
    if older.is_empty() {
        return Ok(lanes);
    }
    // Parking moves a row to another lane, and keeps its due time.
    for ((endpoint, replayed), floor) in older.clone() {
        let parked = older.entry((EndpointId(-endpoint.0.abs()), replayed)).or_insert(floor);
        *parked = floor.min(*parked);
    }
    let named: Named<'_> = &[
        ("endpoint", &column(older.keys(), |(endpoint, _)| *endpoint)),
        ("replayed", &column(older.keys(), |(_, replayed)| *replayed)),
        ("floor", &column(older.values(), |floor| *floor)),
        ("ahead", &ahead),
    ];
    lanes.extend(OF_LANES.one::<Found>(&**db, named).await?.lanes());
    Ok(lanes)
}
