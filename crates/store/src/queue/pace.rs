//! `rate_limit`: every process takes its turns from one row, so they are evenly spaced across the fleet.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use carteiro_core::EndpointId;
use carteiro_postgres::{Named, Sql, row};

use crate::{Error, Group, Store, column, subjects};

/// Turns that are now this process's.
pub struct Turns {
    pub count: usize,
    /// Until the first of them or, if there is none, until the next free one.
    pub first_in: Duration,
}

/// Up to `count` consecutive turns, of those that come within `horizon`.
#[derive(Clone, Copy)]
pub struct TurnsWanted {
    pub endpoint: EndpointId,
    pub per_second: u32,
    pub count: usize,
    pub horizon: Duration,
}

/// Takes the turns of a whole process in groups.
pub struct Paces(Group<TurnsWanted, Turns>);

/// A turn that is further off than any caller may take was left by a clock that has since been set back.
static TAKE: Sql = Sql::new(
    "WITH turns AS MATERIALIZED (
         SELECT w.endpoint_id, w.per_second, pace.first_at, wait,
                least(w.count, greatest(0, floor((w.horizon - wait) * w.per_second) + 1))::int AS count
         FROM unnest(@endpoint::int[], @per_second::float8[], @count::int[], @horizon::float8[])
              AS w (endpoint_id, per_second, count, horizon)
         CROSS JOIN LATERAL (
             SELECT CASE WHEN next_at > clock_timestamp() + interval '7 seconds' THEN clock_timestamp()
                         ELSE greatest(next_at, clock_timestamp()) END AS first_at
             FROM carteiro.paces WHERE endpoint_id = w.endpoint_id FOR UPDATE) pace
         CROSS JOIN LATERAL (SELECT greatest(0, date_part('epoch', first_at - clock_timestamp())) AS wait OFFSET 0) wait)
     UPDATE carteiro.paces p SET next_at = t.first_at + t.count / t.per_second * interval '1 second'
     FROM turns t WHERE p.endpoint_id = ANY (ARRAY[t.endpoint_id])
     RETURNING p.endpoint_id, t.count, t.wait",
);

const BEGIN_PACING: &str = "
    INSERT INTO carteiro.paces SELECT id, now() FROM carteiro.endpoints WHERE id = ANY ($1) ORDER BY id
    ON CONFLICT DO NOTHING";

row! {
    struct TurnsRow { endpoint_id: EndpointId, count: i32, wait: f64 }
}

impl Paces {
    pub fn start(store: Store) -> Self {
        Self(Group::start(move |wanted: Vec<Arc<TurnsWanted>>| {
            let store = store.clone();
            async move { store.queue().take_all_turns(&column(&wanted, |one| **one)).await }
        }))
    }

    pub async fn take(&self, wanted: TurnsWanted) -> Result<Turns, Error> {
        self.0.submit(Arc::new(wanted), 0).await
    }
}

impl subjects::Queue<'_> {
    /// A statement takes turns for an endpoint once, so those who ask for the same one with the same horizon share them
    /// out in order, and another horizon waits for the next statement.
    pub(crate) async fn take_all_turns(self, wanted: &[TurnsWanted]) -> Result<Vec<Turns>, Error> {
        let mut sums: BTreeMap<(EndpointId, Duration), TurnsWanted> = BTreeMap::new();
        for one in wanted {
            sums.entry((one.endpoint, one.horizon)).and_modify(|sum| sum.count += one.count).or_insert(*one);
        }
        let mut taken = HashMap::new();
        while !sums.is_empty() {
            let mut endpoints = HashSet::new();
            let first_of_each = sums.extract_if(.., |(endpoint, _), _| endpoints.insert(*endpoint));
            let asked: Vec<_> = first_of_each.map(|(_, sum)| sum).collect();
            let mut turns = self.take_for_each(&asked).await?;
            let unpaced = column(asked.iter().filter(|sum| !turns.contains_key(&sum.endpoint)), |sum| *sum);
            if !unpaced.is_empty() {
                self.delivery.query(BEGIN_PACING, &[&column(&unpaced, |sum| sum.endpoint)]).await?;
                turns.extend(self.take_for_each(&unpaced).await?);
            }
            taken.extend(
                asked.iter().filter_map(|sum| Some(((sum.endpoint, sum.horizon), turns.remove(&sum.endpoint)?))),
            );
        }
        Ok(column(wanted, |one| {
            let left = taken.entry((one.endpoint, one.horizon)).or_insert(Turns { count: 0, first_in: one.horizon });
            let own = Turns { count: left.count.min(one.count), first_in: left.first_in };
            left.count -= own.count;
            left.first_in += Duration::from_secs(own.count as u64) / one.per_second.max(1);
            own
        }))
    }

    /// `asked` is in order of endpoint, which is the order in which every process locks these rows.
    async fn take_for_each(self, asked: &[TurnsWanted]) -> Result<HashMap<EndpointId, Turns>, Error> {
        let named: Named<'_> = &[
            ("endpoint", &column(asked, |one| one.endpoint)),
            ("per_second", &column(asked, |one| f64::from(one.per_second))),
            ("count", &column(asked, |one| one.count as i32)),
            ("horizon", &column(asked, |one| one.horizon.as_secs_f64())),
        ];
        let rows: Vec<TurnsRow> = self.delivery.run(|db| async move { TAKE.all(&*db, named).await }).await?;
        let turns = |TurnsRow { endpoint_id, count, wait }| {
            (
                endpoint_id,
                Turns { count: count as usize, first_in: Duration::try_from_secs_f64(wait).unwrap_or_default() },
            )
        };
        Ok(rows.into_iter().map(turns).collect())
    }
}
