//! Which webhooks to probe a failing endpoint with, and which to pull once it is back. `setting` is the setting
//! `catch_up`.

use std::time::Duration;

use carteiro_core::{EndpointId, TenantId, WebhookId};
use carteiro_postgres::{Named, Sql, row};
use chrono::{DateTime, Utc};

use crate::jobs::IS_EXPIRED;
use crate::{Error, subjects};

/// How many failing endpoints one look for probes reads.
const PAGE: usize = 200;

/// The next failing endpoints, as the index `endpoints_to_probe` has them, and whether the time of each one's probe has come.
static FAILING: Sql = Sql::new(
    "SELECT id, (greatest(failing_since, (SELECT probed_at FROM carteiro.catch_ups WHERE endpoint_id = p.id))
                 + carteiro.catch_up_every(catch_up_seconds, profile, @setting) <= (SELECT now())) IS TRUE AS is_due
     FROM carteiro.endpoints p
     WHERE (catch_up_seconds IS NULL)::int = ANY (ARRAY[@follow_setting::boolean::int]) AND id > @after
       AND failing_since IS NOT NULL AND disabled_at IS NULL AND catch_up_seconds IS DISTINCT FROM 0
     ORDER BY (catch_up_seconds IS NULL)::int, id LIMIT @most",
);

/// Probes go through an endpoint's pending webhooks in order, and start again after the last. Each takes the first that
/// may be sent of the next 200. If there is none, the next probe looks further on. Whoever moves `probed_at` makes the probe, so there is one across the fleet.
const PROBES: &str = "
    WITH due AS MATERIALIZED (
        SELECT p.id, p.tenant_id, catch_up_seconds IS NOT NULL AS chosen, c.probed_at AS seen,
               coalesce(probed_due_at, '-infinity') AS due_at, coalesce(probed_lock_key, 0) AS lock_key
        FROM (SELECT * FROM carteiro.endpoints WHERE id = ANY ($2) OFFSET 0) p
        CROSS JOIN LATERAL carteiro.catch_up_every(catch_up_seconds, profile, $1) every
        LEFT JOIN LATERAL (SELECT * FROM carteiro.catch_ups WHERE endpoint_id = p.id AND every IS NOT NULL OFFSET 0) c ON true
        WHERE failing_since IS NOT NULL AND greatest(failing_since, c.probed_at) + every <= (SELECT now())
          AND disabled_at IS NULL AND deleted_at IS NULL),
    picked AS MATERIALIZED (
        SELECT due.id, due.tenant_id, due.seen, q.* FROM due LEFT JOIN LATERAL (
            SELECT * FROM (
                SELECT *, row_number() OVER () AS n, count(*) OVER () AS seen_in_all FROM (
                    (SELECT webhook_id, due_at, lock_key, not_before FROM carteiro.queue
                     WHERE endpoint_id = due.id AND NOT replayed AND due_at > (SELECT now()) AND (due_at, lock_key) > (due.due_at, due.lock_key)
                     ORDER BY due_at, lock_key)
                    UNION ALL
                    (SELECT webhook_id, due_at, lock_key, not_before FROM carteiro.queue
                     WHERE endpoint_id = due.id AND NOT replayed AND due_at > (SELECT now()) AND (due_at, lock_key) <= (due.due_at, due.lock_key)
                     ORDER BY due_at, lock_key)
                    LIMIT 200) next) q
            WHERE n = seen_in_all OR (not_before > (SELECT now())) IS NOT TRUE AND {FREE} LIMIT 1) q ON true),
    ours AS (
        INSERT INTO carteiro.catch_ups AS c (endpoint_id, probed_at, probed_due_at, probed_lock_key)
        SELECT id, (SELECT now()), coalesce(due_at, '-infinity'), coalesce(lock_key, 0) FROM picked ORDER BY id
        ON CONFLICT (endpoint_id) DO UPDATE
        SET probed_at = (SELECT now()), probed_due_at = excluded.probed_due_at, probed_lock_key = excluded.probed_lock_key
        WHERE c.probed_at = (SELECT coalesce(seen, '-infinity') FROM picked WHERE id = c.endpoint_id)
        RETURNING endpoint_id)
    SELECT q.webhook_id, q.lock_key, q.id AS endpoint, q.tenant_id AS tenant,
           (SELECT size FROM carteiro.queue WHERE webhook_id = q.webhook_id)
    FROM picked q, LATERAL (SELECT chosen FROM due WHERE id = q.id) due
    WHERE q.webhook_id IS NOT NULL AND q.id IN (TABLE ours) AND {FREE}";

const PULLS: &str = "
    SELECT q.webhook_id, q.lock_key, q.size, $1 AS endpoint, due.tenant_id AS tenant
    FROM (SELECT tenant_id, catch_up_seconds IS NOT NULL AS chosen FROM carteiro.endpoints WHERE id = $1) due,
         (SELECT webhook_id, lock_key, size FROM carteiro.queue
          WHERE endpoint_id = $1 AND NOT replayed AND due_at > (SELECT now()) AND pulled IS NULL AND (not_before > (SELECT now())) IS NOT TRUE
            AND webhook_id > $2 ORDER BY webhook_id + 0 OFFSET 0) q
    WHERE {FREE} LIMIT 10000";

/// The sender decides again under the lock. This only saves it from being given what it would refuse.
fn for_free_webhooks(sql: &str) -> String {
    let free = format!(
        "EXISTS (SELECT FROM carteiro.webhooks w
                 WHERE w.id = q.webhook_id AND NOT ({IS_EXPIRED}) AND (due.chosen OR NOT carteiro.keeps_to_schedule(w.profile))
                   AND NOT EXISTS (SELECT FROM carteiro.tenant_pauses h WHERE h.tenant_id = w.tenant_id
                                   AND carteiro.holds_type(h.event_type, w.event_type) OFFSET 0) OFFSET 0)"
    );
    sql.replace("{FREE}", &free)
}

/// A recovery that nobody will act on is forgotten. One whose endpoint is failing again waits for the next. Tenants take
/// turns.
static RECOVERIES: Sql = Sql::new(
    "WITH recovery AS MATERIALIZED (
         SELECT endpoint_id AS endpoint, recovered_at, widest,
                (SELECT tenant_id FROM carteiro.endpoints WHERE id = endpoint_id) AS tenant,
                (SELECT failing_since IS NULL AND disabled_at IS NULL AND deleted_at IS NULL
                        AND carteiro.catch_up_every(catch_up_seconds, profile, @setting) IS NOT NULL
                 FROM carteiro.endpoints WHERE id = endpoint_id) AS wanted
         FROM carteiro.catch_ups WHERE recovered_at IS NOT NULL),
     forgotten AS (
         UPDATE carteiro.catch_ups c SET recovered_at = NULL FROM recovery r
         WHERE c.endpoint_id = ANY (ARRAY[r.endpoint]) AND c.recovered_at = r.recovered_at AND NOT wanted)
     SELECT * FROM recovery WHERE wanted ORDER BY row_number() OVER (PARTITION BY tenant ORDER BY random()), random() LIMIT 64",
);

static READINESS: Sql = Sql::new(
    "SELECT failing_since IS NULL AND disabled_at IS NULL AND deleted_at IS NULL AND catch_up_seconds IS DISTINCT FROM 0 AS is_up,
            (SELECT true FROM (SELECT lock_key FROM carteiro.queue
                               WHERE endpoint_id = p.id AND NOT replayed AND due_at BETWEEN (SELECT now()) - interval '1 minute' AND (SELECT now())
                               ORDER BY due_at DESC OFFSET 0) q
             WHERE pg_try_advisory_xact_lock(lock_key) LIMIT 1) IS TRUE AS has_fresh
     FROM carteiro.endpoints p WHERE id = @endpoint",
);

row! {
    /// A pending webhook that may be attempted ahead of its schedule.
    #[derive(Clone, Copy)]
    pub struct Probe {
        pub webhook_id: WebhookId, pub lock_key: i64, pub size: i32, pub endpoint: EndpointId, pub tenant: TenantId,
    }
}

row! {
    #[derive(Clone, Copy)]
    pub struct Recovery { pub endpoint: EndpointId, pub tenant: TenantId, pub widest: Option<i32>, recovered_at: DateTime<Utc> }
}

row! {
    struct Readiness { is_up: bool, has_fresh: bool }
}

row! {
    struct Failing { id: EndpointId, is_due: bool }
}

/// Goes round the failing endpoints that have their own `catch_up_seconds`, or round those that follow the setting.
pub struct ProbeRound {
    follow_setting: bool,
    after: EndpointId,
}

impl ProbeRound {
    pub fn new(follow_setting: bool) -> Self {
        Self { follow_setting, after: EndpointId(0) }
    }
}

impl subjects::CatchUps<'_> {
    /// One for each endpoint whose time has come, of the next few in the round. So a look costs the same however many fail.
    pub async fn take_probes(self, setting: Duration, round: &mut ProbeRound) -> Result<Vec<Probe>, Error> {
        let (setting, after) = (setting.as_secs_f64(), round.after);
        let named: Named<'_> = &[
            ("setting", &setting),
            ("follow_setting", &round.follow_setting),
            ("after", &after),
            ("most", &(PAGE as i64)),
        ];
        let page: Vec<Failing> = self.chores.run(|db| async move { FAILING.all(&*db, named).await }).await?;
        round.after = page.get(PAGE - 1).map_or(EndpointId(0), |last| last.id);
        let due: Vec<_> = page.iter().filter(|one| one.is_due).map(|one| one.id).collect();
        if due.is_empty() {
            return Ok(Vec::new());
        }
        let rows = self.chores.query(&for_free_webhooks(PROBES), &[&setting, &due]).await?;
        rows.iter().map(carteiro_postgres::FromRow::from_row).collect()
    }

    pub async fn recoveries(self, setting: Duration) -> Result<Vec<Recovery>, Error> {
        let named: Named<'_> = &[("setting", &setting.as_secs_f64())];
        self.chores.run(|db| async move { RECOVERIES.all(&*db, named).await }).await
    }

    /// The oldest of what is left to pull, after this webhook.
    pub async fn to_pull(self, endpoint: EndpointId, after: WebhookId) -> Result<Vec<Probe>, Error> {
        let rows = self.for_batches().query(&for_free_webhooks(PULLS), &[&endpoint, &after]).await?;
        rows.iter().map(carteiro_postgres::FromRow::from_row).collect()
    }

    /// `None` if pulling must stop. Otherwise, whether fresh webhooks are waiting, which go first.
    pub async fn has_fresh_webhooks(self, endpoint: EndpointId) -> Result<Option<bool>, Error> {
        let rows = self.delivery.run(|db| async move { READINESS.all(&*db, &[("endpoint", &endpoint)]).await }).await?;
        Ok(rows.into_iter().find_map(|Readiness { is_up, has_fresh }| is_up.then_some(has_fresh)))
    }

    /// All has been pulled, unless the endpoint has recovered again meanwhile.
    pub async fn end_recovery(self, recovery: Recovery) -> Result<(), Error> {
        let sql = "UPDATE carteiro.catch_ups SET recovered_at = NULL, widest = NULL WHERE endpoint_id = $1 AND recovered_at = $2";
        self.chores.query(sql, &[&recovery.endpoint, &recovery.recovered_at]).await.map(drop)
    }

    /// For the rest of this recovery.
    pub async fn narrow_pulls(self, endpoint: EndpointId, widest: i32) -> Result<(), Error> {
        let sql = "UPDATE carteiro.catch_ups SET widest = $2 WHERE endpoint_id = $1";
        self.chores.query(sql, &[&endpoint, &widest]).await.map(drop)
    }
}
