//! Attempts summed by endpoint. There may be tens of thousands of those, so the sums are coarser than a tenant's.

use std::collections::HashMap;

use carteiro_core::{Attempt, EndpointId, EndpointKey, Outcome, TenantId};
use chrono::{DateTime, Utc};
use parking_lot::Mutex;

use crate::{Error, column, subjects};
use carteiro_postgres::{Named, Sql, row};

const SPAN_SECONDS: i64 = 5 * 60;

row! {
    /// What an endpoint's attempts came to.
    #[derive(Debug, Clone)]
    pub struct Rate {
        pub endpoint_key: EndpointKey,
        pub successes: i64,
        pub failures: i64,
        /// The mean, of the attempts that got an HTTP status.
        pub answer_ms: Option<i32>,
        pub failing_since: Option<DateTime<Utc>>,
    }
}

#[derive(Default, Clone, Copy)]
struct Counts {
    successes: i64,
    failures: i64,
    answers: i64,
    answers_ms: i64,
}

/// With the second at which its span starts.
type Place = (TenantId, EndpointId, i64);

/// What this process has not yet written.
#[derive(Default)]
pub(crate) struct EndpointTally(Mutex<HashMap<Place, Counts>>);

impl EndpointTally {
    pub(super) fn add(&self, tenant: TenantId, endpoint: EndpointId, attempt: &Attempt) {
        let counts = Counts {
            successes: (attempt.outcome == Outcome::Success).into(),
            failures: attempt.outcome.is_failure().into(),
            answers: attempt.http_status.is_some().into(),
            answers_ms: attempt.http_status.map_or(0, |_| attempt.duration_ms.into()),
        };
        self.absorb((tenant, endpoint, attempt.started_at.timestamp() / SPAN_SECONDS * SPAN_SECONDS), counts);
    }

    fn absorb(&self, place: Place, more: Counts) {
        let mut all = self.0.lock();
        let counts = all.entry(place).or_default();
        counts.successes += more.successes;
        counts.failures += more.failures;
        counts.answers += more.answers;
        counts.answers_ms += more.answers_ms;
    }
}

macro_rules! add_to_existing {
    () => {
        " ORDER BY 1, 2, 3, 4 ON CONFLICT (tenant_id, endpoint_id, span, starts_at) DO UPDATE
          SET successes = old.successes + excluded.successes, failures = old.failures + excluded.failures,
              answers = old.answers + excluded.answers, answers_ms = old.answers_ms + excluded.answers_ms"
    };
}

static WRITE: Sql = Sql::new(concat!(
    "INSERT INTO carteiro.endpoint_tallies AS old
     SELECT tenant_id, endpoint_id, interval '5 minutes', to_timestamp(start), successes, failures, answers, answers_ms
     FROM unnest(@tenant::int[], @endpoint::int[], @start::bigint[], @successes::bigint[], @failures::bigint[],
                 @answers::bigint[], @answers_ms::bigint[])
          AS new (tenant_id, endpoint_id, start, successes, failures, answers, answers_ms)
     JOIN carteiro.tenants t ON t.id = tenant_id AND NOT t.erasing",
    add_to_existing!()
));

static FOLD: Sql = Sql::new(concat!(
    "WITH folded AS (
         DELETE FROM carteiro.endpoint_tallies WHERE ctid = ANY (ARRAY(
             SELECT ctid FROM carteiro.endpoint_tallies
             WHERE span = '5 minutes' AND starts_at < now() - interval '2 hours'
                OR span = '1 hour' AND starts_at < now() - interval '2 days'
                OR span = '1 day' AND starts_at < now() - interval '32 days'
             LIMIT 20000 FOR UPDATE SKIP LOCKED))
         RETURNING *, CASE span WHEN '5 minutes' THEN interval '1 hour' WHEN '1 hour' THEN interval '1 day' END AS wider)
     INSERT INTO carteiro.endpoint_tallies AS old
     SELECT tenant_id, endpoint_id, wider, date_bin(wider, starts_at, 'epoch'),
            sum(successes), sum(failures), sum(answers), sum(answers_ms)
     FROM folded WHERE wider IS NOT NULL GROUP BY 1, 2, 3, 4",
    add_to_existing!()
));

static WORST: Sql = Sql::new(
    "SELECT endpoint_key, failing_since, coalesce(successes, 0) AS successes, coalesce(failures, 0) AS failures, answer_ms
     FROM carteiro.endpoints p
     LEFT JOIN (
         SELECT endpoint_id, sum(successes)::bigint AS successes, sum(failures)::bigint AS failures,
                (sum(answers_ms) / nullif(sum(answers), 0))::int AS answer_ms
         FROM carteiro.endpoint_tallies
         WHERE span = ANY ('{5 minutes, 1 hour, 1 day}') AND starts_at > @since::timestamptz - interval '1 day'
           AND starts_at + span > @since AND (@tenant::int IS NULL OR tenant_id = @tenant)
           AND (@keys::uuid[] IS NULL OR (tenant_id, endpoint_id) IN (
                SELECT tenant_id, id FROM carteiro.endpoints WHERE endpoint_key = ANY (@keys)))
         GROUP BY endpoint_id) sums ON endpoint_id = p.id
     WHERE deleted_at IS NULL AND (@tenant IS NULL OR tenant_id = @tenant) AND (@keys IS NULL OR endpoint_key = ANY (@keys))
       AND (successes + failures > 0 OR failing_since IS NOT NULL)
     ORDER BY successes::float / nullif(successes + failures, 0) NULLS FIRST, sums.failures DESC NULLS LAST,
              answer_ms DESC, p.id
     LIMIT @most",
);

impl subjects::Tallies<'_> {
    /// As [`Store::flush_tally`], for the endpoints' sums. Gives the number of rows.
    pub async fn flush_endpoints(self) -> Result<usize, Error> {
        let rows = Vec::from_iter(std::mem::take(&mut *self.tally.endpoints.0.lock()));
        if rows.is_empty() {
            return Ok(0);
        }
        let named: Named<'_> = &[
            ("tenant", &column(&rows, |(place, _)| place.0)),
            ("endpoint", &column(&rows, |(place, _)| place.1)),
            ("start", &column(&rows, |(place, _)| place.2)),
            ("successes", &column(&rows, |(_, counts)| counts.successes)),
            ("failures", &column(&rows, |(_, counts)| counts.failures)),
            ("answers", &column(&rows, |(_, counts)| counts.answers)),
            ("answers_ms", &column(&rows, |(_, counts)| counts.answers_ms)),
        ];
        let written = self.management.run(|db| async move { WRITE.rows(&*db, named).await }).await;
        let keep = |_: &Error| rows.iter().for_each(|&(place, counts)| self.tally.endpoints.absorb(place, counts));
        written.inspect_err(keep).map(|_| rows.len())
    }

    /// Of the endpoints that were attempted since then or are failing now, the worst first. A sum counts whole if any of
    /// its span is in the period.
    pub async fn rates(
        self,
        tenant: Option<TenantId>,
        keys: Option<&[EndpointKey]>,
        since: DateTime<Utc>,
        most: i64,
    ) -> Result<Vec<Rate>, Error> {
        let named: Named<'_> = &[("tenant", &tenant), ("keys", &keys), ("since", &since), ("most", &most)];
        self.history.run(|db| async move { WORST.all(&*db, named).await }).await
    }

    pub(super) async fn fold_endpoint_tallies(self) -> Result<(), Error> {
        self.management.run(|db| async move { FOLD.rows(&*db, &[]).await }).await.map(drop)
    }
}
