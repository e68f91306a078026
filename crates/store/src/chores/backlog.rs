//! What is due across the fleet. These read only the queue, so they cost the same however long the history is.

use carteiro_core::WakeUp;

use crate::delivery::open_credentials;
use crate::{Error, Store};

/// Due webhooks that no process holds, by what keeps them waiting.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Backlog {
    /// Work that one more worker could take now.
    pub due: i64,
    pub oldest_due_seconds: f64,
    pub disabled: i64,
    pub limited: i64,
    pub timing_out: i64,
    pub undecryptable: i64,
    pub failing_endpoints: i64,
}

/// The oldest webhook of each endpoint's fresh and replayed work, found by skipping through the index.
const HEADS: &str = "
    WITH RECURSIVE head AS (
        (SELECT endpoint_id, replayed, due_at FROM carteiro.queue ORDER BY 1, 2, 3 LIMIT 1)
        UNION ALL
        SELECT next.* FROM head h CROSS JOIN LATERAL (
            SELECT endpoint_id, replayed, due_at FROM carteiro.queue
            WHERE (endpoint_id, replayed) > (h.endpoint_id, h.replayed) ORDER BY 1, 2, 3 LIMIT 1) next),
    held AS MATERIALIZED (TABLE carteiro.held_locks)";

/// The due webhooks of the head `h` that nobody holds, oldest first.
const UNHELD: &str = "
    SELECT due_at FROM carteiro.queue
    WHERE endpoint_id = h.endpoint_id AND replayed = h.replayed AND due_at BETWEEN h.due_at AND now()
      AND lock_key NOT IN (TABLE held)
    ORDER BY due_at";

impl Store {
    /// Endpoints with work that has been due for over a second, which is as long as a wake-up takes.
    pub async fn overdue(&self) -> Result<Vec<WakeUp>, Error> {
        let sql = format!(
            "{HEADS}
             SELECT h.endpoint_id, oldest.due_at FROM (SELECT * FROM head WHERE due_at < now() - interval '1 second') h
             CROSS JOIN LATERAL (
                 SELECT FROM carteiro.endpoints
                 WHERE id = h.endpoint_id AND (disabled_at IS NULL OR deleted_at IS NOT NULL) OFFSET 0) p
             CROSS JOIN LATERAL ({UNHELD} LIMIT 1) oldest
             WHERE oldest.due_at < now() - interval '1 second'"
        );
        let rows = self.chores.query(&sql, &[]).await?;
        rows.iter().map(|row| Ok(WakeUp { endpoint: row.try_get(0)?, due: row.try_get(1)? })).collect()
    }

    /// Counts about 20,000 webhooks at most, shared among the endpoints that have any.
    pub async fn backlog(&self) -> Result<Backlog, Error> {
        let sql = format!(
            "{HEADS}, due AS (SELECT * FROM head WHERE due_at <= now())
             SELECT p.*, waiting.* FROM due h
             CROSS JOIN LATERAL (
                 SELECT endpoint_key, secrets, headers, client_certificate, disabled_at IS NOT NULL AS disabled, timing_out,
                        coalesce(max_in_flight, rate_limit) IS NOT NULL AS limited
                 FROM carteiro.endpoints WHERE id = h.endpoint_id AND deleted_at IS NULL OFFSET 0) p
             CROSS JOIN LATERAL (
                 SELECT count(*), coalesce(date_part('epoch', now() - min(due_at)), 0) AS age
                 FROM ({UNHELD} LIMIT (SELECT greatest(10, 20000 / greatest(count(*), 1)) FROM due)) capped) waiting"
        );
        let failing = "SELECT count(*) FROM carteiro.endpoints WHERE failing_since IS NOT NULL AND deleted_at IS NULL";
        let mut backlog = Backlog::default();
        for row in self.chores.query(&sql, &[]).await? {
            let gauge = if row.try_get("disabled")? {
                &mut backlog.disabled
            } else if open_credentials(&self.keyring, &row).is_err() {
                &mut backlog.undecryptable
            } else if row.try_get("timing_out")? {
                &mut backlog.timing_out
            } else if row.try_get("limited")? {
                &mut backlog.limited
            } else {
                backlog.oldest_due_seconds = backlog.oldest_due_seconds.max(row.try_get("age")?);
                &mut backlog.due
            };
            *gauge += row.try_get::<_, i64>("count")?;
        }
        backlog.failing_endpoints = self.chores.query_opt(failing, &[]).await?.map_or(Ok(0), |row| row.try_get(0))?;
        Ok(backlog)
    }
}
