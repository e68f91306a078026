//! What has become of the webhooks that a job queued. Each counts by how it first ended, whatever is done to it later. A
//! small job's are counted whenever it is read. A large one's are counted by the workers, a part at a time, and less often as
//! it grows older.

use carteiro_core::{JobKey, TenantId};
use carteiro_postgres::{Params, Pool};
use serde::Serialize;

use crate::{Error, subjects};

/// An array of four counts, for `jobs j`. A part that an earlier release queued cannot be taken back.
pub(super) const OF_JOB: &str = "
    (SELECT ARRAY[sum(sent), sum(failed), sum(unfinished), sum(coalesce(unattempted, unfinished)) FILTER (WHERE was_due IS NOT NULL)]
     FROM carteiro.job_parts WHERE job_id = j.id)";

const SMALL_JOB: &str = "processed <= 10000";

#[derive(Debug, Clone, Copy, Serialize, utoipa::ToSchema)]
pub struct Outcomes {
    pub sent: i64,
    pub failed: i64,
    pub unfinished: i64,
}

impl Outcomes {
    /// With how many of the unfinished have had no attempt yet.
    pub(super) fn of(counts: Vec<Option<i64>>) -> (Self, i64) {
        let count = |index: usize| counts.get(index).copied().flatten().unwrap_or_default();
        (Self { sent: count(0), failed: count(1), unfinished: count(2) }, count(3))
    }
}

impl subjects::Jobs<'_> {
    pub async fn recount_outcomes(self) -> Result<(), Error> {
        recount(&self.for_batches(), "recount_at <= now() ORDER BY recount_at LIMIT 40", &[]).await
    }

    pub(super) async fn recount_if_small(self, key: JobKey) -> Result<(), Error> {
        let parts = format!("job_id = (SELECT id FROM carteiro.jobs WHERE job_key = $1 AND {SMALL_JOB})");
        recount(&self.management, &parts, &[&key]).await
    }

    /// The latest that may have webhooks of this tenant, or of any.
    pub(super) async fn recount_small_jobs(self, tenant: Option<TenantId>) -> Result<(), Error> {
        let parts = format!(
            "(SELECT {SMALL_JOB} AND (tenant_id = $1) IS NOT FALSE FROM carteiro.jobs WHERE id = job_id)
             ORDER BY job_id DESC LIMIT 100"
        );
        recount(&self.history, &parts, &[&tenant]).await
    }
}

/// `parts` chooses among the rows of `job_parts` that have unfinished webhooks.
async fn recount(pool: &Pool, parts: &str, params: Params<'_>) -> Result<(), Error> {
    let sql = format!(
        "WITH stale AS MATERIALIZED (
             SELECT job_id, done_to FROM carteiro.job_parts WHERE unfinished > 0 AND {parts} FOR NO KEY UPDATE SKIP LOCKED)
         UPDATE carteiro.job_parts p
         SET (sent, kept_sent, failed, kept_failed, unfinished, open_ids, unattempted) = (
                 SELECT sent, sent, failed, failed, cardinality(still_open), still_open, unattempted FROM (
                     SELECT p.kept_sent + count(*) FILTER (WHERE state = 'sent') AS sent,
                            p.kept_failed + count(*) FILTER (WHERE state = 'failed') AS failed,
                            coalesce(array_agg(wanted) FILTER (WHERE state = 'unfinished'), '{{}}') AS still_open,
                            count(*) FILTER (WHERE replayed) AS unattempted
                     FROM (SELECT wanted, (SELECT state FROM carteiro.webhooks WHERE id = wanted),
                                  (SELECT replayed FROM carteiro.queue WHERE webhook_id = wanted)
                           FROM unnest(coalesce(p.open_ids, p.webhook_ids)) wanted OFFSET 0) each) counts),
             recount_at = now() + interval '1 second' + (now() - (SELECT created_at FROM carteiro.jobs WHERE id = p.job_id)) / 10
         FROM stale WHERE (p.job_id, p.done_to) = (stale.job_id, stale.done_to)"
    );
    pool.query(&sql, params).await.map(drop)
}
