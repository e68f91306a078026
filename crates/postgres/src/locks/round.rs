//! One statement of a lock session: it frees what was dropped, and serves every request that is waiting. It reads no
//! table, so no table's lock can hold up the heartbeat.

use std::collections::{HashMap, HashSet};

use chrono::{DateTime, Utc};
use tokio::sync::oneshot;
use tokio_postgres::{Client, Statement};

use super::{Lock, Locks};
use crate::Error;
use crate::{FromRow, row};

/// Each range of `$2` has its own limit. `OFFSET 0` keeps its keys in order, and unlocked until `LIMIT` asks for each.
pub(super) const FREE_THEN_LOCK: &str = "
    SELECT (SELECT count(pg_advisory_unlock(key)) FROM unnest($1::bigint[]) key),
           ARRAY(SELECT taken.key FROM unnest($3::int[], $4::int[], $5::bigint[]) AS range (first, last, most)
                 CROSS JOIN LATERAL (
                     SELECT key FROM (SELECT unnest(($2::bigint[])[first:last]) AS key OFFSET 0) wanted
                     WHERE carteiro.try_lock(key) LIMIT most) taken) AS taken,
           clock_timestamp() AS now";

row! {
    pub(super) struct Answer { pub taken: Vec<i64>, pub now: DateTime<Utc> }
}

pub(super) struct Request {
    pub keys: Vec<i64>,
    pub most: usize,
    pub reply: oneshot::Sender<Vec<Lock>>,
    pub locks: Locks,
}

/// Postgres would grant a session the same lock twice, so no key that is held, or that an earlier request asks for, is
/// sent. Requests for the very same keys, such as an endpoint's seats, become one.
pub(super) async fn run(
    db: &Client,
    statement: &Statement,
    freed: &[i64],
    requests: &[Request],
    held: &HashSet<i64>,
) -> Result<Answer, Error> {
    let (mut keys, mut firsts, mut lasts, mut mosts) = (Vec::new(), Vec::new(), Vec::new(), Vec::<i64>::new());
    let (mut ranges, mut asked) = (HashMap::new(), HashSet::new());
    for request in requests.iter().filter(|request| !request.keys.is_empty()) {
        let range = *ranges.entry(&request.keys).or_insert_with(|| {
            firsts.push(keys.len() as i32 + 1);
            keys.extend(request.keys.iter().copied().filter(|key| !held.contains(key) && asked.insert(*key)));
            lasts.push(keys.len() as i32);
            mosts.push(0);
            mosts.len() - 1
        });
        mosts[range] += request.most.min(request.keys.len()) as i64;
    }
    Answer::from_row(&db.query_one(statement, &[&freed, &keys, &firsts, &lasts, &mosts]).await?)
}
