//! Finding a job's matches, oldest first, in chunks whose cost is bounded.

use carteiro_core::event_type;

use super::replay::replayable;
use super::{Task, cancellation};
use crate::history::{Filter, Reading, Selection, in_webhook};
use crate::{Error, subjects};
use carteiro_postgres::Pool;
use carteiro_postgres::{Binds, all};
use carteiro_postgres::{FromRow, row};

/// How many rows are looked at for one chunk. A search reads the whole of each.
const ROWS: usize = 10_000;
const SEARCHED_ROWS: usize = 1000;
/// Across tenants no index suits every filter, so a chunk also ends after passing over this many.
const PASSED_OVER: usize = 100_000;

row! {
    /// A webhook or an event. Its weight is how many webhooks a batch would touch for it.
    #[derive(Clone, Copy)]
    pub(super) struct Match { pub id: i64, pub weight: i64 }
}

pub(super) struct Chunk {
    pub matches: Vec<Match>,
    /// Every id up to this one has been looked at.
    pub reached: i64,
}

impl subjects::Jobs<'_> {
    /// How many rows the task would process now.
    pub async fn count_matches(self, task: &Task) -> Result<u64, Error> {
        let (mut matched, mut after) = (0, 0);
        while after < i64::MAX - 1 {
            let chunk = self.chunk(&self.history, task, after, i64::MAX).await?;
            (matched, after) = (matched + chunk.matches.len() as u64, chunk.reached);
        }
        Ok(matched)
    }

    /// The next matches between two ids.
    pub(super) async fn chunk(self, pool: &Pool, task: &Task, after: i64, before: i64) -> Result<Chunk, Error> {
        match task {
            Task::Replay { filter, without_tests, .. } => {
                let tests = without_tests.then(|| format!("w.event_type <> '{}'", event_type::TEST));
                let idle = "carteiro.lock_key(w.webhook_key) NOT IN (TABLE carteiro.held_locks)".to_owned();
                self.webhook_chunk(pool, filter, &all([Some(replayable(filter)), Some(idle), tests]), after, before)
                    .await
            }
            Task::Cancellation { filter } => {
                self.webhook_chunk(pool, filter, &cancellation::cancellable(filter), after, before).await
            }
            Task::Withdrawal { filter } => {
                let weight = "1 + (SELECT count(*) FROM carteiro.webhooks WHERE event = e.id AND state = 'unfinished')";
                event_chunk(pool, filter, "e.withdrawn IS NULL", weight, after, before).await
            }
            Task::Redaction { filter } => self.redaction_chunk(pool, filter, after, before).await,
            Task::Backfill { filter, endpoint } => self.backfill_chunk(pool, filter, *endpoint, after, before).await,
        }
    }

    /// `wanted` is a condition on `webhooks w`.
    async fn webhook_chunk(
        self,
        pool: &Pool,
        filter: &Filter,
        wanted: &str,
        after: i64,
        before: i64,
    ) -> Result<Chunk, Error> {
        let mut end = before;
        if filter.tenant.is_none() && filter.event_id.is_none() && filter.webhook_keys.is_none() {
            let mut binds = Binds::default();
            let period = all(filter.period("id", &mut binds));
            let sql = format!(
                "SELECT id FROM carteiro.webhooks WHERE id > {after} AND {period} ORDER BY id OFFSET {PASSED_OVER} LIMIT 1"
            );
            end = binds.query(pool, &sql).await?.pop().map_or(Ok(before), |row| row.try_get(0))?.min(before);
        }
        let (unsearched, most, mut binds) =
            (Filter { text: None, ..filter.clone() }, rows_for(filter), Binds::default());
        let selection = Selection::plan(&self, &unsearched).await?;
        let seen = selection.oldest(after, end, most, &mut binds);
        let text = all([filter.text.as_deref().map(|text| in_webhook(text, Reading::Literal, &mut binds))]);
        let sql = format!(
            "SELECT id, (SELECT 1::bigint FROM carteiro.webhooks w WHERE w.id = seen.id AND {wanted} AND {text}) AS weight
             FROM ({seen}) seen ORDER BY id"
        );
        read_chunk(&binds.query(pool, &sql).await?, most, end)
    }
}

/// `wanted` and `weight` are of `events e`.
pub(super) async fn event_chunk(
    pool: &Pool,
    filter: &Filter,
    wanted: &str,
    weight: &str,
    after: i64,
    before: i64,
) -> Result<Chunk, Error> {
    chosen_events(pool, filter, |binds| format!("{wanted} AND {}", filter.of_event(binds)), weight, after, before).await
}

/// The filter only narrows the range that is looked at, and `condition` chooses within it.
pub(super) async fn chosen_events(
    pool: &Pool,
    filter: &Filter,
    condition: impl FnOnce(&mut Binds) -> String,
    weight: &str,
    after: i64,
    before: i64,
) -> Result<Chunk, Error> {
    let (most, mut binds) = (rows_for(filter), Binds::default());
    let of_keys = binds.given(&filter.webhook_keys);
    let few = [
        binds.equal("event_id", filter.event_id),
        of_keys.map(|keys| {
            format!("id = ANY (ARRAY(SELECT event FROM carteiro.webhooks WHERE webhook_key = ANY ({keys})))")
        }),
    ];
    let order = match filter.tenant {
        _ if few.iter().any(Option::is_some) => "id + 0",
        Some(_) => "tenant_id, id",
        None => "id",
    };
    let tenant = filter.tenant.map(|tenant| format!("tenant_id = ANY (ARRAY[{}])", tenant.0));
    let range = all(filter.period("id", &mut binds).into_iter().chain(few).chain([tenant]));
    let sql = format!(
        "SELECT id, CASE WHEN {} THEN ({weight})::bigint END AS weight
         FROM (SELECT * FROM carteiro.events WHERE id > {after} AND id < {before} AND {range} ORDER BY {order} LIMIT {most}) e
         ORDER BY id",
        condition(&mut binds)
    );
    read_chunk(&binds.query(pool, &sql).await?, most, before)
}

fn rows_for(filter: &Filter) -> usize {
    if filter.text.is_some() { SEARCHED_ROWS } else { ROWS }
}

/// From the rows that were looked at, of which only the matches have a weight.
fn read_chunk(seen: &[tokio_postgres::Row], most: usize, end: i64) -> Result<Chunk, Error> {
    let reached = seen.get(most - 1).map_or(Ok(end - 1), |last| last.try_get("id"))?;
    let matches = seen.iter().filter(|row| !matches!(row.try_get::<_, Option<i64>>("weight"), Ok(None)));
    Ok(Chunk { matches: matches.map(Match::from_row).collect::<Result<_, _>>()?, reached })
}

/// The filter's statuses, as a condition on `webhooks w`. It reads the queue only where it must.
pub(super) fn has_status(filter: &Filter) -> String {
    let words: Vec<_> = filter.statuses.iter().map(|status| status.as_str()).collect();
    let status = crate::history::columns::STATUS
        .replace("q.due_at", "(SELECT due_at FROM carteiro.queue WHERE webhook_id = w.id)");
    all([(!words.is_empty()).then(|| format!("{status} IN ('{}')", words.join("', '")))])
}
