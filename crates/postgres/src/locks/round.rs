//! One statement of a lock session: it frees what was dropped, and serves every request that is waiting. It reads no
//! table, so no table's lock can hold up the heartbeat.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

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

/// Of a range, two keys are tried for each lock that is wanted, and this many more.
const SPARE_TRIES: usize = 64;

#[derive(PartialEq, Eq, Hash)]
pub(super) enum Keys {
    InOrder(Vec<i64>),
    AnyOf(Range<i64>),
}

impl Keys {
    fn to_try(&self, wanted: usize) -> Vec<i64> {
        match self {
            Self::InOrder(keys) => keys.clone(),
            Self::AnyOf(range) => {
                let length = usize::try_from(range.end - range.start).unwrap_or_default();
                let offsets = rand::seq::index::sample(&mut rand::rng(), length, length.min(wanted * 2 + SPARE_TRIES));
                offsets.into_iter().map(|offset| range.start + offset as i64).collect()
            }
        }
    }
}

pub(super) struct Request {
    pub keys: Keys,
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
    let (mut merged, mut positions) = (Vec::<(&Keys, usize)>::new(), HashMap::new());
    for request in requests.iter().filter(|request| request.most > 0) {
        let position = *positions.entry(&request.keys).or_insert_with(|| {
            merged.push((&request.keys, 0));
            merged.len() - 1
        });
        merged[position].1 += request.most;
    }
    let (mut keys, mut firsts, mut lasts, mut mosts) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let mut asked = HashSet::new();
    for (wanted, most) in merged {
        firsts.push(keys.len() as i32 + 1);
        keys.extend(wanted.to_try(most).into_iter().filter(|key| !held.contains(key) && asked.insert(*key)));
        lasts.push(keys.len() as i32);
        mosts.push(most as i64);
    }
    Answer::from_row(&db.query_one(statement, &[&freed, &keys, &firsts, &lasts, &mosts]).await?)
}

#[test]
fn a_short_range_is_tried_whole_and_a_long_one_costs_no_more_than_its_wanted_locks() {
    let tried = |range: Range<i64>| HashSet::<i64>::from_iter(Keys::AnyOf(range).to_try(1));
    assert_eq!(tried(7..10), HashSet::from([7, 8, 9]));
    assert_eq!([tried(0..100).len(), tried(0..10_000).len()], [66, 66]);
}
