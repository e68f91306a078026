//! The oldest due webhook of each lane: that is, of an endpoint's fresh work, and of its replays.
//!
//! They are usually found by skipping through the queue's index. But while a backup holds a snapshot, that index keeps
//! every finished webhook, and skipping would walk them all. So each pass notes *floors*, the times below which nothing is
//! unfinished, and under a held snapshot the next pass, and every claim, starts from those.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use carteiro_core::EndpointId;
use carteiro_postgres::{Named, Sql, row};
use chrono::{DateTime, Utc};
use parking_lot::Mutex;

use crate::{Error, QueueCursor, column, subjects};

/// Floors miss a row that somebody else writes with an old due time, so they are never trusted for longer than this.
const WHOLE_PASS_EVERY: Duration = Duration::from_secs(600);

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

static BY_SKIPPING: Sql = Sql::new(
    "WITH RECURSIVE head AS (
         (SELECT endpoint_id, replayed, due_at FROM carteiro.queue ORDER BY 1, 2, 3 LIMIT 1)
         UNION ALL
         SELECT next.* FROM head h CROSS JOIN LATERAL (
             SELECT endpoint_id, replayed, due_at FROM carteiro.queue
             WHERE (endpoint_id, replayed) > (h.endpoint_id, h.replayed) ORDER BY 1, 2, 3 LIMIT 1) next)
     SELECT endpoint_id, replayed, greatest(due_at, 'epoch') AS due_at FROM head
     WHERE due_at <= (SELECT now()) + make_interval(secs => @ahead)",
);

static FROM_FLOORS: Sql = Sql::new(
    "SELECT endpoint_id, replayed, min(head.due_at) AS due_at
     FROM (SELECT * FROM unnest(@endpoint::int[], @replayed::boolean[], @floor::timestamptz[])
           UNION ALL
           SELECT id, unnest('{false,true}'::boolean[]), @common_floor FROM carteiro.endpoints)
          AS lane (endpoint_id, replayed, floor)
     CROSS JOIN LATERAL (
         SELECT due_at FROM carteiro.queue
         WHERE endpoint_id = lane.endpoint_id AND replayed = lane.replayed
           AND due_at BETWEEN lane.floor AND (SELECT now()) + make_interval(secs => @ahead)
         ORDER BY due_at LIMIT 1) head
     GROUP BY 1, 2",
);

row! {
    struct Horizon { snapshot: Option<String>, floor: DateTime<Utc> }
}

row! {
    pub(crate) struct Head { pub endpoint_id: EndpointId, pub replayed: bool, pub due_at: DateTime<Utc> }
}

#[derive(Default)]
pub(crate) struct Floors(Mutex<Option<Pass>>);

struct Pass {
    horizon: Horizon,
    /// The lanes that had something older than the horizon's floor.
    older: HashMap<(EndpointId, bool), DateTime<Utc>>,
    from_floors: bool,
    last_whole: Instant,
}

impl Floors {
    /// Under a held snapshot, moves a cursor past what is known to be finished.
    pub fn raise(&self, endpoint: EndpointId, replayed: bool, cursor: QueueCursor) -> QueueCursor {
        let last = self.0.lock();
        let Some(pass) = last.as_ref().filter(|pass| pass.from_floors) else { return cursor };
        cursor.max(QueueCursor::before(*pass.older.get(&(endpoint, replayed)).unwrap_or(&pass.horizon.floor)))
    }
}

impl subjects::Queue<'_> {
    /// Those that are due, or will be within `ahead`.
    pub(crate) async fn heads(self, ahead: Duration) -> Result<Vec<Head>, Error> {
        let ahead = &ahead.as_secs_f64();
        let work = |db: carteiro_postgres::Connection| async move {
            let horizon: Horizon = HORIZON.one(&*db, &[]).await?;
            let still_held = |pass: &&Pass| horizon.snapshot.is_some() && horizon.snapshot == pass.horizon.snapshot;
            let floors = self.floors.0.lock().as_ref().filter(still_held).map(|pass| {
                (Vec::from_iter(pass.older.clone()), pass.horizon.floor.min(horizon.floor), pass.last_whole)
            });
            let floors = floors.filter(|(.., last_whole)| last_whole.elapsed() < WHOLE_PASS_EVERY);
            let heads: Vec<Head> = match &floors {
                Some((older, common_floor, _)) => {
                    let named: Named<'_> = &[
                        ("endpoint", &column(older, |((endpoint, _), _)| *endpoint)),
                        ("replayed", &column(older, |((_, replayed), _)| *replayed)),
                        ("floor", &column(older, |(_, floor)| *floor)),
                        ("common_floor", common_floor),
                        ("ahead", ahead),
                    ];
                    FROM_FLOORS.all(&*db, named).await?
                }
                None => {
                    // If this times out, the floors serve until the next is due.
                    self.floors.0.lock().iter_mut().for_each(|pass| pass.last_whole = Instant::now());
                    BY_SKIPPING.all(&*db, &[("ahead", ahead)]).await?
                }
            };
            let older = heads.iter().filter(|head| head.due_at < horizon.floor);
            *self.floors.0.lock() = Some(Pass {
                older: older.map(|head| ((head.endpoint_id, head.replayed), head.due_at)).collect(),
                from_floors: floors.is_some(),
                last_whole: floors.map_or_else(Instant::now, |(.., last_whole)| last_whole),
                horizon,
            });
            Ok(heads)
        };
        self.chores.run(work).await
    }
}
