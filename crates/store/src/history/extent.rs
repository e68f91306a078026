//! How much of the history retention has taken out of Postgres.

use carteiro_core::{TenantId, TenantKey};
use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Error, subjects};

/// How far a period's history has left the lists of events and webhooks.
#[derive(Debug, Serialize, ToSchema)]
pub struct HistoryExtent {
    /// Events recorded until this time may be in the archive. Null if none of the period is.
    #[schema(required)]
    pub archived_until: Option<DateTime<Utc>>,
    /// Events recorded until this time may have been deleted by a retention. Null if none of the period was.
    #[schema(required)]
    pub deleted_until: Option<DateTime<Utc>>,
}

impl subjects::Events<'_> {
    /// For the period that starts at `since`, of one tenant or of all.
    pub async fn extent(self, tenant: Option<TenantId>, since: Option<DateTime<Utc>>) -> Result<HistoryExtent, Error> {
        // The files of an archive that was turned off are out of reach. An id starts with its Unix millisecond.
        let sql = "SELECT max(newest) FILTER (WHERE has_archive) >> 20 AS archived,
                          nullif(max(CASE WHEN has_archive THEN newest_deleted ELSE newest END), 0) >> 20 AS deleted
                   FROM carteiro.pruned, (SELECT EXISTS (SELECT FROM carteiro.archive) AS has_archive) archive
                   WHERE $1::int IS NULL OR tenant_id = $1";
        let row = self.management.query_opt(sql, &[&tenant]).await?;
        let row = row.ok_or(Error::Unexpected("no row where there must be one"))?;
        let within_period = |millisecond: Option<i64>| {
            millisecond
                .and_then(DateTime::from_timestamp_millis)
                .filter(|time| since.is_none_or(|since| *time >= since))
        };
        Ok(HistoryExtent {
            archived_until: within_period(row.try_get("archived")?),
            deleted_until: within_period(row.try_get("deleted")?),
        })
    }

    /// Call it before `archive_retention` deletes a file whose newest event is of this Unix millisecond.
    pub async fn note_expired_file(self, tenant: TenantKey, newest: i64) -> Result<(), Error> {
        let sql = "UPDATE carteiro.pruned SET newest_deleted = greatest(newest_deleted, $2::bigint << 20)
                   WHERE tenant_id = (SELECT id FROM carteiro.tenants WHERE tenant_key = $1)";
        self.archive.query(sql, &[&tenant, &newest]).await.map(drop)
    }
}
