//! Endpoints as an attempt needs them.

use std::collections::HashMap;
use std::sync::Arc;

use carteiro_core::{
    ClientCertificate, ClientId, CustomHeaders, EndpointId, EndpointKey, Profile, Secrets, TenantId, TenantKey,
};
use chrono::{DateTime, Utc};
use deadpool_postgres::GenericClient;
use tokio::time::Instant;
use tokio_postgres::Row;

use crate::keyring::Sealed;
use crate::{Error, Keyring, Store};

pub type Targets = HashMap<EndpointId, Arc<Target>>;

/// An endpoint as it stood at one moment.
#[non_exhaustive]
pub struct Target {
    pub id: EndpointId,
    pub key: EndpointKey,
    pub tenant: TenantId,
    pub tenant_key: TenantKey,
    pub client_id: Option<ClientId>,
    pub url: String,
    /// The profile of its new webhooks.
    pub profile: Arc<Profile>,
    pub max_in_flight: Option<u32>,
    pub rate_limit: Option<u32>,
    pub disabled: bool,
    pub deleted: bool,
    /// `None` if it is deleted, or if no key decrypts them.
    pub credentials: Option<Credentials>,
    read_at: (DateTime<Utc>, Instant),
}

#[non_exhaustive]
pub struct Credentials {
    pub secrets: Secrets,
    pub headers: CustomHeaders,
    pub client_certificate: Option<ClientCertificate>,
}

impl Target {
    /// The present, by the database's clock.
    pub fn now(&self) -> DateTime<Utc> {
        self.read_at.0 + self.read_at.1.elapsed()
    }
}

const TARGETS: &str = "
    SELECT p.*, clock_timestamp() AS now, (SELECT tenant_key FROM carteiro.tenants WHERE id = p.tenant_id)
    FROM unnest($1::int[]) wanted CROSS JOIN LATERAL (
        SELECT id, endpoint_key, tenant_id, client_id, url, profile, secrets, headers, client_certificate, max_in_flight,
               rate_limit, disabled_at IS NOT NULL AS disabled, deleted_at IS NOT NULL AS deleted
        FROM carteiro.endpoints WHERE id = wanted OFFSET 0) p";

impl Store {
    pub async fn target(&self, endpoint: EndpointId) -> Result<Option<Arc<Target>>, Error> {
        self.delivery.run(|db| async move { Ok(self.targets(&*db, vec![endpoint]).await?.remove(&endpoint)) }).await
    }

    pub(super) async fn targets(&self, db: &impl GenericClient, mut ids: Vec<EndpointId>) -> Result<Targets, Error> {
        let mut targets = Targets::new();
        if ids.is_empty() {
            return Ok(targets);
        }
        ids.sort_unstable();
        ids.dedup();
        for row in db.query(&db.prepare_cached(TARGETS).await?, &[&ids]).await? {
            let limit = |name| row.try_get::<_, Option<i32>>(name).map(|limit| limit.map(i32::unsigned_abs));
            let target = Target {
                id: row.try_get("id")?,
                key: row.try_get("endpoint_key")?,
                tenant: row.try_get("tenant_id")?,
                tenant_key: row.try_get("tenant_key")?,
                client_id: row.try_get("client_id")?,
                url: row.try_get("url")?,
                max_in_flight: limit("max_in_flight")?,
                rate_limit: limit("rate_limit")?,
                disabled: row.try_get("disabled")?,
                deleted: row.try_get("deleted")?,
                credentials: open_credentials(&self.keyring, &row).ok(),
                read_at: (row.try_get("now")?, Instant::now()),
                profile: self.profiles.of_row(db, row.try_get("profile")?).await?,
            };
            targets.insert(target.id, Arc::new(target));
        }
        Ok(targets)
    }
}

/// From `endpoint_key` and the three encrypted columns.
pub(crate) fn open_credentials(keyring: &Keyring, row: &Row) -> Result<Credentials, Error> {
    fn open<T: Sealed>(keyring: &Keyring, row: &Row) -> Result<Option<T>, Error> {
        let (endpoint, sealed): (_, Option<&[u8]>) = (row.try_get("endpoint_key")?, row.try_get(T::COLUMN)?);
        sealed.map(|sealed| keyring.open(endpoint, sealed)).transpose()
    }
    Ok(Credentials {
        secrets: open(keyring, row)?.ok_or(Error::Undecryptable)?,
        headers: open(keyring, row)?.unwrap_or_default(),
        client_certificate: open(keyring, row)?,
    })
}
