use carteiro_core::{EndpointId, PauseKey, TenantId, TenantKey};
use chrono::{DateTime, Utc};
use serde::Serialize;

use super::NewAuditEntry;
use crate::history::sql::Binds;
use crate::history::{Listing, Page, Paging};
use crate::named::{FromRow, row};
use crate::pool::Connection;
use crate::{Error, Store};

const COLUMNS: &str =
    "pause_key, event_type, reason, created_at, (SELECT tenant_key FROM carteiro.tenants WHERE id = h.tenant_id)";

row! {
    /// While it stands, no attempt that it matches starts.
    #[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
    pub struct Pause {
        pub pause_key: PauseKey,
        /// Null for every tenant.
        pub tenant_key: Option<TenantKey>,
        /// A name, or a prefix such as `payment.*`. Null for every type.
        pub event_type: Option<String>,
        /// Only operators see it.
        pub reason: Option<String>,
        pub created_at: DateTime<Utc>,
    }
}

pub enum Lifting {
    /// With the endpoints that may have work now.
    Lifted(Vec<EndpointId>),
    NotFound,
    /// A running cancellation overlaps it.
    Cancelling,
}

const OVERLAPPED: &str = "
    SELECT tenant_id, EXISTS (
        SELECT FROM carteiro.jobs j WHERE state = 'running' AND kind = 'cancellation'
          AND (j.tenant_id = h.tenant_id) IS NOT FALSE
          AND (j.event_type IS NULL OR carteiro.holds_type(h.event_type, j.event_type))) AS overlapped
    FROM carteiro.pauses h WHERE pause_key = $1 FOR UPDATE";

const WITH_WORK: &str = "
    SELECT ARRAY(SELECT id FROM carteiro.endpoints p WHERE (tenant_id = $1) IS NOT FALSE
                   AND EXISTS (SELECT FROM carteiro.queue WHERE endpoint_id = p.id OFFSET 0))";

impl Store {
    /// Those that hold this tenant's webhooks, or all.
    pub async fn pauses(&self, tenant: Option<TenantId>, paging: Paging) -> Result<Page<Pause>, Error> {
        let mut binds = Binds::default();
        let condition = format!("(tenant_id = {}) IS NOT FALSE", binds.add(tenant));
        let listing = Listing { columns: COLUMNS, from: "carteiro.pauses h", condition, id: "id" };
        paging.list(&self.management, listing, &binds, Pause::from_row).await
    }

    /// `None` if there are `most` already.
    pub async fn create_pause(
        &self,
        key: PauseKey,
        (tenant, event_type): (Option<TenantId>, Option<&str>),
        reason: &str,
        most: i64,
        audit: &NewAuditEntry,
    ) -> Result<Option<Pause>, Error> {
        let sql = &format!(
            "INSERT INTO carteiro.pauses AS h (pause_key, tenant_id, event_type, reason)
             SELECT $1, $2, $3, $4 WHERE (SELECT count(*) FROM carteiro.pauses) < $5 RETURNING {COLUMNS}"
        );
        // A pause of all renews every tenant's version, which takes a while where there are many.
        let create = |mut db: Connection| async move {
            let tx = db.transaction().await?;
            let Some(row) = tx.query_opt(sql, &[&key, &tenant, &event_type, &reason, &most]).await? else {
                return Ok(None);
            };
            audit.insert(&tx, tenant).await?;
            tx.commit().await?;
            Pause::from_row(&row).map(Some)
        };
        self.for_batches().run(create).await
    }

    pub async fn lift_pause(&self, key: PauseKey, audit: &NewAuditEntry) -> Result<Lifting, Error> {
        let lift = |mut db: Connection| async move {
            let tx = db.transaction().await?;
            let Some(pause) = tx.query_opt(OVERLAPPED, &[&key]).await? else { return Ok(Lifting::NotFound) };
            if pause.try_get("overlapped")? {
                return Ok(Lifting::Cancelling);
            }
            let tenant: Option<TenantId> = pause.try_get("tenant_id")?;
            tx.execute("DELETE FROM carteiro.pauses WHERE pause_key = $1", &[&key]).await?;
            audit.insert(&tx, tenant).await?;
            tx.commit().await?;
            Ok(Lifting::Lifted(db.query_one(WITH_WORK, &[&tenant]).await?.try_get(0)?))
        };
        self.for_batches().run(lift).await
    }
}
