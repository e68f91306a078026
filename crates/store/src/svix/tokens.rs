//! Portal tokens, which are stored hashed as keys are.

use carteiro_core::{TenantId, TenantKey};
use carteiro_postgres::{FromRow, Params, row};
use chrono::TimeDelta;
use tokio_postgres::Row;

use crate::access::keys::KeyHash;
use crate::audit::entries::NewAuditEntry;
use crate::{Error, subjects};

row! {
    /// A dashboard link that is no portal's has the default.
    #[derive(Debug, Clone, Default)]
    pub struct PortalRights {
        pub read_only: bool,
        /// It sees the event types that have one of these, and those that have none.
        pub feature_flags: Vec<String>,
    }
}

pub struct PortalGrant {
    /// The key that made the token. It may have been revoked since.
    pub key: KeyHash,
    pub tenant: (TenantId, TenantKey),
    pub rights: PortalRights,
}

impl subjects::Svix<'_> {
    /// Also drops the tenant's expired ones. False if the tenant is gone.
    pub async fn create_portal_token(
        self,
        token: KeyHash,
        PortalGrant { key, tenant: (tenant, _), rights }: &PortalGrant,
        lifetime: TimeDelta,
        audit: &NewAuditEntry,
    ) -> Result<bool, Error> {
        let sql = "WITH expired AS (DELETE FROM carteiro.portal_tokens WHERE tenant_id = $3 AND expires_at < now())
                   INSERT INTO carteiro.portal_tokens (token_hash, key_hash, tenant_id, read_only, feature_flags, expires_at)
                   SELECT $1, $2, id, $4, $5, now() + $6::bigint * interval '1 second'
                   FROM carteiro.tenants WHERE id = $3 AND NOT erasing FOR KEY SHARE RETURNING tenant_id";
        let (token, key, seconds) = (token.as_bytes(), key.as_bytes(), lifetime.num_seconds());
        let params: Params<'_> = &[&token, &key, tenant, &rights.read_only, &rights.feature_flags, &seconds];
        Ok(self.change(audit, sql, params).await?.is_some())
    }

    pub async fn portal_grant(self, token: KeyHash) -> Result<Option<PortalGrant>, Error> {
        let sql = "SELECT key_hash, tenant_id, tenant_key, read_only, feature_flags
                   FROM carteiro.portal_tokens JOIN carteiro.tenants t ON t.id = tenant_id
                   WHERE token_hash = $1 AND expires_at > now() AND NOT erasing";
        let read = |row: Row| {
            let (key, tenant) = (row.try_get("key_hash")?, (row.try_get("tenant_id")?, row.try_get("tenant_key")?));
            Ok(PortalGrant { key: KeyHash::from_bytes(key)?, tenant, rights: PortalRights::from_row(&row)? })
        };
        self.management.query_opt(sql, &[&token.as_bytes()]).await?.map(read).transpose()
    }

    pub async fn end_portal_token(self, token: KeyHash, audit: &NewAuditEntry) -> Result<(), Error> {
        let sql = "DELETE FROM carteiro.portal_tokens WHERE token_hash = $1 RETURNING tenant_id";
        self.change(audit, sql, &[&token.as_bytes()]).await.map(drop)
    }
}
