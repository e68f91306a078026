use carteiro_core::{ClientId, TenantId, TenantKey};
use chrono::{DateTime, Utc};
use serde::Serialize;
use tokio_postgres::Row;

use super::{KeyHash, NewAuditEntry, lock_tenant};
use crate::history::sql::{Binds, all};
use crate::history::{Listing, Page, Paging};
use crate::pool::Connection;
use crate::{Error, Store};

const COLUMNS: &str = "a.*, (SELECT tenant_key FROM carteiro.tenants WHERE id = a.tenant_id)";

/// A division of a tenant.
#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
pub struct Application {
    #[serde(skip)]
    pub tenant_id: TenantId,
    #[serde(skip)]
    pub secret_hash: KeyHash,
    pub client_id: ClientId,
    pub tenant_key: TenantKey,
    pub name: String,
    pub created_at: DateTime<Utc>,
}

fn read(row: &Row) -> Result<Application, Error> {
    Ok(Application {
        tenant_id: row.try_get("tenant_id")?,
        secret_hash: KeyHash::from_bytes(row.try_get("secret_hash")?)?,
        client_id: row.try_get("client_id")?,
        tenant_key: row.try_get("tenant_key")?,
        name: row.try_get("name")?,
        created_at: row.try_get("created_at")?,
    })
}

impl Store {
    pub async fn application(&self, client_id: ClientId) -> Result<Option<Application>, Error> {
        let sql = format!("SELECT {COLUMNS} FROM carteiro.applications a WHERE client_id = $1");
        self.management.query_opt(&sql, &[&client_id]).await?.as_ref().map(read).transpose()
    }

    pub async fn applications(&self, tenant: Option<TenantId>, paging: Paging) -> Result<Page<Application>, Error> {
        let mut binds = Binds::default();
        let condition = all([binds.equal("a.tenant_id", tenant)]);
        let listing = Listing { columns: COLUMNS, from: "carteiro.applications a", condition, id: "a.id" };
        paging.list(&self.history, listing, &binds, read).await
    }

    /// `None` if the tenant is gone.
    pub async fn create_application(
        &self,
        tenant: TenantId,
        client_id: ClientId,
        name: &str,
        secret: KeyHash,
        audit: &NewAuditEntry,
    ) -> Result<Option<Application>, Error> {
        let sql = format!(
            "INSERT INTO carteiro.applications AS a (tenant_id, client_id, name, secret_hash)
             SELECT id, $2, $3, $4 FROM carteiro.tenants WHERE id = $1 AND NOT erasing FOR KEY SHARE
             RETURNING {COLUMNS}"
        );
        self.change(audit, &sql, &[&tenant, &client_id, &name, &secret.as_bytes()])
            .await?
            .as_ref()
            .map(read)
            .transpose()
    }

    pub async fn rename_application(
        &self,
        client_id: ClientId,
        name: &str,
        audit: &NewAuditEntry,
    ) -> Result<Option<Application>, Error> {
        let sql = format!("UPDATE carteiro.applications a SET name = $2 WHERE client_id = $1 RETURNING {COLUMNS}");
        let current = format!("SELECT {COLUMNS} FROM carteiro.applications a WHERE client_id = $1");
        self.revise(audit, [&current, &sql], &[&client_id, &name], read).await
    }

    /// False, and nothing is deleted, while it has endpoints.
    pub async fn delete_application(&self, application: &Application, audit: &NewAuditEntry) -> Result<bool, Error> {
        let Application { tenant_id, client_id, .. } = application;
        let endpoints = "SELECT FROM carteiro.endpoints WHERE tenant_id = $1 AND client_id = $2 AND deleted_at IS NULL";
        let delete = |mut db: Connection| async move {
            let tx = db.transaction().await?;
            lock_tenant(&tx, *tenant_id).await?;
            if tx.execute(endpoints, &[tenant_id, client_id]).await? > 0 {
                return Ok(false);
            }
            if tx.execute("DELETE FROM carteiro.applications WHERE client_id = $1", &[client_id]).await? > 0 {
                audit.insert(&tx, Some(*tenant_id)).await?;
            }
            tx.commit().await?;
            Ok(true)
        };
        self.management.run(delete).await
    }
}
