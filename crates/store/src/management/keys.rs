use carteiro_core::{Role, TenantId, TenantKey};
use chrono::{DateTime, Utc};
use serde::Serialize;
use sha2::{Digest, Sha256};
use tokio_postgres::Row;
use uuid::Uuid;

use super::NewAuditEntry;
use crate::history::sql::{Binds, all};
use crate::history::{Listing, Page, Paging};
use crate::{Error, Store};

const COLUMNS: &str = "k.*, (SELECT tenant_key FROM carteiro.tenants WHERE id = k.tenant_id)";

/// An API key, without the key itself.
#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
#[non_exhaustive]
pub struct Key {
    #[serde(skip)]
    pub tenant_id: Option<TenantId>,
    pub key_id: Uuid,
    pub role: Role,
    /// Null for an operator or a publisher.
    pub tenant_key: Option<TenantKey>,
    pub name: Option<String>,
    pub created_at: DateTime<Utc>,
}

/// All that is kept of a key or a client secret. How long a comparison takes tells nothing of the text behind it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct KeyHash([u8; 32]);

impl KeyHash {
    pub fn of(key: &str) -> Self {
        Self(Sha256::digest(key).into())
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        bytes.try_into().map(Self).map_err(|_| Error::Unexpected("a hash that is not SHA-256"))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

fn read(row: &Row) -> Result<Key, Error> {
    Ok(Key {
        tenant_id: row.try_get("tenant_id")?,
        key_id: row.try_get("key_id")?,
        role: row.try_get("role")?,
        tenant_key: row.try_get("tenant_key")?,
        name: row.try_get("name")?,
        created_at: row.try_get("created_at")?,
    })
}

impl Store {
    pub async fn key(&self, key_id: Uuid) -> Result<Option<Key>, Error> {
        let sql = format!("SELECT {COLUMNS} FROM carteiro.keys k WHERE key_id = $1");
        self.management.query_opt(&sql, &[&key_id]).await?.as_ref().map(read).transpose()
    }

    pub async fn key_by_hash(&self, hash: KeyHash) -> Result<Option<Key>, Error> {
        let sql = format!("SELECT {COLUMNS} FROM carteiro.keys k WHERE key_hash = $1");
        self.management.query_opt(&sql, &[&hash.as_bytes()]).await?.as_ref().map(read).transpose()
    }

    pub async fn keys(&self, tenant: Option<TenantId>, paging: Paging) -> Result<Page<Key>, Error> {
        let mut binds = Binds::default();
        let condition = all([binds.equal("k.tenant_id", tenant)]);
        let listing = Listing { columns: COLUMNS, from: "carteiro.keys k", condition, id: "k.id" };
        paging.list(&self.history, listing, &binds, read).await
    }

    /// `None` if the tenant is gone.
    pub async fn create_key(
        &self,
        (key_id, hash): (Uuid, KeyHash),
        role: Role,
        tenant: Option<TenantId>,
        name: Option<&str>,
        audit: &NewAuditEntry,
    ) -> Result<Option<Key>, Error> {
        let sql = format!(
            "INSERT INTO carteiro.keys AS k (tenant_id, key_id, key_hash, role, name) SELECT $1, $2, $3, $4, $5
             WHERE $1::int IS NULL OR EXISTS (SELECT FROM carteiro.tenants WHERE id = $1 AND NOT erasing FOR KEY SHARE)
             RETURNING {COLUMNS}"
        );
        self.change(audit, &sql, &[&tenant, &key_id, &hash.as_bytes(), &role, &name])
            .await?
            .as_ref()
            .map(read)
            .transpose()
    }

    pub async fn revoke_key(&self, key_id: Uuid, audit: &NewAuditEntry) -> Result<(), Error> {
        self.change(audit, "DELETE FROM carteiro.keys WHERE key_id = $1 RETURNING tenant_id", &[&key_id])
            .await
            .map(drop)
    }
}
