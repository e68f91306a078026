//! The hold on a restored database. The migration `copies` says how a copy is noticed.

use carteiro_core::{EndpointId, EndpointKey, JobKey};
use chrono::{DateTime, Utc};

use crate::queue::COUNT_BY_ENDPOINT;
use crate::{Error, subjects};
use carteiro_postgres::{FromRow, row};

/// The jobs that the hold waits for. A redaction's part in the archive comes after it.
const JOBS_IN_POSTGRES: &str = "
    SELECT job_key FROM carteiro.jobs
    WHERE state = 'running'
      AND (kind = 'cancellation' OR kind = 'redaction' AND NOT (left_postgres AND deferred = '{}'))";

row! {
    pub struct RestoreStatus {
        pub held_since: Option<DateTime<Utc>>,
        pub expected_until: Option<DateTime<Utc>>,
        pub epoch: i64,
        /// The last that was recorded before the hold began.
        pub newest_event: Option<DateTime<Utc>>,
        pub resends: i64,
        pub notices: i64,
    }
}

row! {
    /// An endpoint that has unfinished webhooks, or is ordered.
    pub struct AffectedEndpoint {
        pub endpoint_key: EndpointKey,
        /// Its alias, or else its key.
        pub tenant: String,
        pub url: String,
        pub disabled: bool,
        pub ordered: bool,
        pub unfinished: i64,
    }
}

impl subjects::Restore<'_> {
    /// When the hold began, if the database is held.
    pub async fn held_since(self) -> Result<Option<DateTime<Utc>>, Error> {
        let row = self.management.query_opt("TABLE carteiro.restore_hold", &[]).await?;
        Ok(row.map(|row| row.try_get("held_since")).transpose()?)
    }

    /// Each new session does this too. Only a dump that is restored over the tables in use needs more.
    pub async fn check_origin(self) -> Result<(), Error> {
        self.for_batches().query(crate::CHECK_ORIGIN, &[]).await.map(drop)
    }

    pub async fn begin_hold(self) -> Result<(), Error> {
        self.for_batches().query("SELECT carteiro.begin_hold()", &[]).await.map(drop)
    }

    /// Gives the time until which a copy is not held, or `None` if this database is held itself.
    pub async fn expect_copy(self) -> Result<Option<DateTime<Utc>>, Error> {
        let sql = "UPDATE carteiro.origin SET expected_until = now() + interval '1 day' WHERE held_since IS NULL
                   RETURNING expected_until";
        let row = self.management.query_opt(sql, &[]).await?;
        Ok(row.map(|row| row.try_get("expected_until")).transpose()?)
    }

    /// The cancellations and redactions that are not through with Postgres, oldest first.
    pub async fn jobs_in_postgres(self) -> Result<Vec<JobKey>, Error> {
        let rows = self.management.query(&format!("{JOBS_IN_POSTGRES} ORDER BY id"), &[]).await?;
        rows.iter().map(|row| Ok(row.try_get("job_key")?)).collect()
    }

    /// False, and the hold stays, while there are any [`Self::jobs_in_postgres`].
    pub async fn end_hold(self) -> Result<bool, Error> {
        let sql =
            format!("UPDATE carteiro.origin SET held_since = NULL WHERE NOT EXISTS ({JOBS_IN_POSTGRES}) RETURNING id");
        Ok(self.for_batches().query_opt(&sql, &[]).await?.is_some())
    }

    pub async fn endpoints_with_work(self) -> Result<Vec<EndpointId>, Error> {
        let sql = "SELECT id FROM carteiro.endpoints p WHERE EXISTS (SELECT FROM carteiro.queue WHERE endpoint_id = p.id OFFSET 0)";
        self.for_batches().query(sql, &[]).await?.iter().map(|row| Ok(row.try_get("id")?)).collect()
    }

    pub async fn status(self) -> Result<RestoreStatus, Error> {
        let sql =
            "SELECT held_since, CASE WHEN expected_until > now() THEN expected_until END AS expected_until, epoch,
                          (SELECT created_at FROM carteiro.events WHERE id < carteiro.first_id_at(held_since)
                           ORDER BY id DESC LIMIT 1) AS newest_event,
                          (SELECT count(*) FROM carteiro.resends) AS resends,
                          (SELECT count(*) FROM carteiro.notices) AS notices
                   FROM carteiro.origin";
        let row = self.for_batches().query_opt(sql, &[]).await?;
        RestoreStatus::from_row(&row.ok_or(Error::Unexpected("no row in carteiro.origin"))?)
    }

    /// The largest backlog first.
    pub async fn affected_endpoints(self) -> Result<Vec<AffectedEndpoint>, Error> {
        let sql = format!(
            "SELECT endpoint_key, coalesce(t.alias, t.tenant_key::text) AS tenant, url, ordered,
                          disabled_at IS NOT NULL AS disabled, coalesce(q.unfinished, 0) AS unfinished
                   FROM carteiro.endpoints p JOIN carteiro.tenants t ON t.id = p.tenant_id
                   LEFT JOIN ({COUNT_BY_ENDPOINT}) q ON q.id = p.id
                   WHERE deleted_at IS NULL AND (ordered OR q.id IS NOT NULL)
                   ORDER BY 6 DESC, p.id"
        );
        self.for_batches().query(&sql, &[]).await?.iter().map(AffectedEndpoint::from_row).collect()
    }
}
