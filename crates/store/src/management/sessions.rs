//! Dashboard links and sessions. Their tokens are stored hashed, as keys are.

use carteiro_core::{Role, TenantId, TenantKey};
use chrono::{DateTime, TimeDelta, Utc};
use tokio_postgres::Row;

use super::{KeyHash, NewAuditEntry};
use crate::{Error, Store};

/// Whom a link was made for.
#[derive(Debug, Clone)]
pub struct Guest {
    pub tenant_id: TenantId,
    pub tenant_key: TenantKey,
    pub tenant_name: String,
    pub role: Role,
    pub user: String,
}

/// What a link or a session stands on.
#[derive(Debug, Clone)]
pub struct Grant {
    /// The key that made the link, or that signed in. It may have been revoked since.
    pub key: KeyHash,
    pub guest: Option<Guest>,
}

fn read(row: &Row) -> Result<Grant, Error> {
    let guest = |role| {
        Ok::<_, Error>(Guest {
            tenant_id: row.try_get("tenant_id")?,
            tenant_key: row.try_get("tenant_key")?,
            tenant_name: row.try_get("name")?,
            role,
            user: row.try_get("user_name")?,
        })
    };
    let guest = row.try_get::<_, Option<Role>>("role")?.map(guest).transpose()?;
    Ok(Grant { key: KeyHash::from_bytes(row.try_get("key_hash")?)?, guest })
}

impl Store {
    /// Gives its expiry, or `None` if the tenant is gone.
    pub async fn create_dashboard_link(
        &self,
        (token, key): (KeyHash, KeyHash),
        guest: &Guest,
        lifetime: TimeDelta,
        audit: &NewAuditEntry,
    ) -> Result<Option<DateTime<Utc>>, Error> {
        let sql = "INSERT INTO carteiro.dashboard_links (token_hash, key_hash, tenant_id, role, user_name, expires_at)
                   SELECT $1, $2, id, $4, $5, date_trunc('second', now()) + $6::bigint * interval '1 second'
                   FROM carteiro.tenants WHERE id = $3 AND NOT erasing FOR KEY SHARE
                   RETURNING tenant_id, expires_at";
        let (token, key, seconds) = (token.as_bytes(), key.as_bytes(), lifetime.num_seconds());
        let row =
            self.change(audit, sql, &[&token, &key, &guest.tenant_id, &guest.role, &guest.user, &seconds]).await?;
        Ok(row.map(|row| row.try_get("expires_at")).transpose()?)
    }

    pub async fn dashboard_link(&self, token: KeyHash) -> Result<Option<Grant>, Error> {
        self.grant("dashboard_links", token).await
    }

    pub async fn dashboard_session(&self, token: KeyHash) -> Result<Option<Grant>, Error> {
        self.grant("dashboard_sessions", token).await
    }

    async fn grant(&self, table: &str, token: KeyHash) -> Result<Option<Grant>, Error> {
        let sql = format!(
            "SELECT g.*, t.tenant_key, t.name FROM carteiro.{table} g LEFT JOIN carteiro.tenants t ON t.id = g.tenant_id
             WHERE token_hash = $1 AND expires_at > now() AND t.erasing IS NOT TRUE"
        );
        self.management.query_opt(&sql, &[&token.as_bytes()]).await?.as_ref().map(read).transpose()
    }

    /// Turns the link into a session. False for all but the first to try.
    pub async fn redeem_dashboard_link(
        &self,
        (link, session): (KeyHash, KeyHash),
        lifetime: TimeDelta,
        audit: &NewAuditEntry,
    ) -> Result<bool, Error> {
        let sql = "WITH link AS (DELETE FROM carteiro.dashboard_links WHERE token_hash = $1 AND expires_at > now() RETURNING *)
                   INSERT INTO carteiro.dashboard_sessions (token_hash, key_hash, tenant_id, role, user_name, expires_at)
                   SELECT $2, key_hash, tenant_id, role, user_name, now() + $3::bigint * interval '1 second' FROM link
                   RETURNING tenant_id";
        Ok(self.change(audit, sql, &[&link.as_bytes(), &session.as_bytes(), &lifetime.num_seconds()]).await?.is_some())
    }

    pub async fn open_dashboard_session(
        &self,
        (session, key): (KeyHash, KeyHash),
        tenant: Option<TenantId>,
        lifetime: TimeDelta,
        audit: &NewAuditEntry,
    ) -> Result<(), Error> {
        let sql = "INSERT INTO carteiro.dashboard_sessions (token_hash, key_hash, tenant_id, expires_at)
                   VALUES ($1, $2, $3, now() + $4::bigint * interval '1 second') RETURNING tenant_id";
        self.change(audit, sql, &[&session.as_bytes(), &key.as_bytes(), &tenant, &lifetime.num_seconds()])
            .await
            .map(drop)
    }

    pub async fn end_dashboard_session(&self, token: KeyHash) -> Result<(), Error> {
        let sql = "DELETE FROM carteiro.dashboard_sessions WHERE token_hash = $1";
        self.management.query(sql, &[&token.as_bytes()]).await.map(drop)
    }
}
