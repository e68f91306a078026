//! What a person needs beside the history's keys to recognise what they stand for.

use std::collections::HashMap;

use carteiro_core::{EndpointKey, TenantId, TenantKey};
use tokio_postgres::Row;

use crate::{Error, Store};

/// An endpoint as the history shows it, even once it is deleted.
#[derive(Debug, Clone, Default)]
pub struct EndpointLabel {
    pub url: String,
    pub description: Option<String>,
    pub tenant_name: String,
    pub disabled: bool,
    pub deleted: bool,
}

impl EndpointLabel {
    pub fn name(&self) -> &str {
        self.description.as_deref().unwrap_or(&self.url)
    }
}

impl Store {
    /// Those of the keys that are `tenant`'s, or anybody's if it is `None`.
    pub async fn endpoint_labels(
        &self,
        tenant: Option<TenantId>,
        keys: &[EndpointKey],
    ) -> Result<HashMap<EndpointKey, EndpointLabel>, Error> {
        let sql = "SELECT p.endpoint_key, p.url, nullif(trim(p.description), '') AS description, t.name,
                          p.disabled_at IS NOT NULL AS disabled, p.deleted_at IS NOT NULL AS deleted
                   FROM carteiro.endpoints p JOIN carteiro.tenants t ON t.id = p.tenant_id
                   WHERE p.endpoint_key = ANY ($2) AND ($1::int IS NULL OR t.id = $1)";
        let read = |row: &Row| {
            let label = EndpointLabel {
                url: row.try_get("url")?,
                description: row.try_get("description")?,
                tenant_name: row.try_get("name")?,
                disabled: row.try_get("disabled")?,
                deleted: row.try_get("deleted")?,
            };
            Ok((row.try_get("endpoint_key")?, label))
        };
        self.management.query(sql, &[&tenant, &keys]).await?.iter().map(read).collect()
    }

    /// Those of the keys that are `tenant`, or all if it is `None`.
    pub async fn tenant_names(
        &self,
        tenant: Option<TenantId>,
        keys: &[TenantKey],
    ) -> Result<HashMap<TenantKey, String>, Error> {
        let sql = "SELECT tenant_key, name FROM carteiro.tenants WHERE tenant_key = ANY ($2) AND ($1::int IS NULL OR id = $1)";
        let read = |row: &Row| Ok((row.try_get("tenant_key")?, row.try_get("name")?));
        self.management.query(sql, &[&tenant, &keys]).await?.iter().map(read).collect()
    }
}
