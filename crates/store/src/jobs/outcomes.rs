//! What has become of the webhooks that a job queued. A small job's are counted whenever it is read. A large one's are
//! counted by the workers, a part at a time, and less often as it grows older.

use serde::Serialize;

use crate::{Error, subjects};

macro_rules! counts {
    ($ids:literal) => {
        concat!(
            "SELECT count(*) FILTER (WHERE state = 'sent') AS sent, count(*) FILTER (WHERE state = 'failed') AS failed,
                    count(*) FILTER (WHERE state = 'unfinished') AS unfinished
             FROM (SELECT (SELECT state FROM carteiro.webhooks WHERE id = wanted) FROM ",
            $ids,
            " OFFSET 0) each"
        )
    };
}

/// An array of the three counts, for `jobs j`.
pub(super) const OF_JOB: &str = concat!(
    "CASE WHEN j.processed <= 10000 THEN (SELECT ARRAY[sent, failed, unfinished] FROM (",
    counts!("carteiro.job_parts, unnest(webhook_ids) wanted WHERE job_id = j.id"),
    ") counts)
     ELSE (SELECT ARRAY[sum(sent), sum(failed), sum(unfinished)] FROM carteiro.job_parts WHERE job_id = j.id) END"
);

const RECOUNT: &str = concat!(
    "WITH stale AS MATERIALIZED (
         SELECT job_id, done_to FROM carteiro.job_parts WHERE unfinished > 0 AND recount_at <= now()
         ORDER BY recount_at LIMIT 40 FOR NO KEY UPDATE SKIP LOCKED)
     UPDATE carteiro.job_parts p
     SET (sent, failed, unfinished) = (",
    counts!("unnest(p.webhook_ids) wanted"),
    "), recount_at = now() + interval '1 second' + (now() - (SELECT created_at FROM carteiro.jobs WHERE id = p.job_id)) / 10
     FROM stale WHERE (p.job_id, p.done_to) = (stale.job_id, stale.done_to)"
);

#[derive(Debug, Clone, Copy, Serialize, utoipa::ToSchema)]
pub struct Outcomes {
    pub sent: i64,
    pub failed: i64,
    pub unfinished: i64,
}

impl Outcomes {
    pub(super) fn of(counts: Vec<Option<i64>>) -> Self {
        let count = |index: usize| counts.get(index).copied().flatten().unwrap_or_default();
        Self { sent: count(0), failed: count(1), unfinished: count(2) }
    }
}

impl subjects::Jobs<'_> {
    pub async fn recount_outcomes(self) -> Result<(), Error> {
        self.for_batches().query(RECOUNT, &[]).await.map(drop)
    }
}
