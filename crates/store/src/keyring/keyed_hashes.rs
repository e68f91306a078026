//! The keyed hashes that a redaction leaves in the place of plain ones, and their secret. Whoever looks for a series or for a
//! repeat of Svix's `eventId` gives both hashes.

use carteiro_core::redaction::HashKey;
use carteiro_core::{EventId, SeriesId, TenantId};
use deadpool_postgres::Transaction;
use uuid::Uuid;

use crate::features::turn_on;
use crate::{Error, Store, column};
use carteiro_postgres::Connection;
use carteiro_postgres::{FromRow, row};

const PLACE: &[u8] = b"hash_keys";
const STORED_KEYS: &str = "SELECT id, sealed FROM carteiro.hash_keys ORDER BY id";

impl Store {
    /// Read once by each process, and made by the first that needs it.
    pub(crate) async fn hash_key(&self) -> Result<&HashKey, Error> {
        let read_or_make = |mut db: Connection| async move {
            let tx = db.transaction().await?;
            tx.execute("SELECT pg_advisory_xact_lock(hashtext('carteiro.hash_keys'), 0)", &[]).await?;
            for row in tx.query(STORED_KEYS, &[]).await? {
                if let Ok(key) = self.keyring.open_at(PLACE, row.try_get("sealed")?) {
                    return Ok(key);
                }
            }
            let key = HashKey::random();
            tx.execute("INSERT INTO carteiro.hash_keys (sealed) VALUES ($1)", &[&self.keyring.seal_at(PLACE, &key)?])
                .await?;
            tx.commit().await?;
            Ok(key)
        };
        self.keyring.hash_key.get_or_try_init(|| self.delivery.run(read_or_make)).await
    }

    pub(crate) async fn rekey_hash_keys(&self) -> Result<(), Error> {
        for row in self.management.query(STORED_KEYS, &[]).await? {
            let (id, sealed): (i32, &[u8]) = (row.try_get("id")?, row.try_get("sealed")?);
            if let Ok(key) = self.keyring.open_at::<HashKey>(PLACE, sealed) {
                let sql = "UPDATE carteiro.hash_keys SET sealed = $2 WHERE id = $1";
                self.management.query(sql, &[&id, &self.keyring.seal_at(PLACE, &key)?]).await?;
            }
        }
        Ok(())
    }

    /// The ids that an event may be stored under: its own, and the one that a redaction may have given it.
    pub(crate) async fn stored_ids(&self, id: EventId) -> Result<Vec<EventId>, Error> {
        let replacement = if HashKey::may_replace(id) { self.hash_key().await?.replacement(id) } else { None };
        Ok([id].into_iter().chain(replacement).collect())
    }
}

row! {
    /// A series that is still stored under a plain hash.
    pub(crate) struct PlainSeries { id: SeriesId, key_hash: Uuid, pub tenant_id: TenantId }
}

/// Those of these tenants' ordering keys, at any endpoint.
pub(crate) async fn plain_series(tx: &Transaction<'_>, hashes: &[(TenantId, Uuid)]) -> Result<Vec<PlainSeries>, Error> {
    let sql = "SELECT s.id, s.key_hash, given.tenant_id
               FROM (SELECT DISTINCT * FROM unnest($1::int[], $2::uuid[]) AS each (tenant_id, key_hash)) given
               CROSS JOIN LATERAL (SELECT id FROM carteiro.endpoints WHERE tenant_id = given.tenant_id OFFSET 0) p
               CROSS JOIN LATERAL (SELECT * FROM carteiro.series WHERE endpoint_id = p.id AND key_hash = given.key_hash OFFSET 0) s";
    let (tenants, hashes): (Vec<TenantId>, Vec<Uuid>) = hashes.iter().copied().unzip();
    tx.query(sql, &[&tenants, &hashes]).await?.iter().map(PlainSeries::from_row).collect()
}

/// Comes before any hash of these tenants is replaced, and before any other lock. Until the transaction ends, nothing is
/// recorded for them, so that nobody looks for a hash while it changes.
pub(crate) async fn begin_replacing(tx: &Transaction<'_>, tenants: &[TenantId]) -> Result<(), Error> {
    if !tenants.is_empty() {
        turn_on(tx, "keyed hashes").await?;
        tx.execute("UPDATE carteiro.hash_keys SET used = true WHERE NOT used", &[]).await?;
        tx.execute("SELECT FROM carteiro.tenants WHERE id = ANY ($1) ORDER BY id FOR UPDATE", &[&tenants]).await?;
    }
    Ok(())
}

/// A series keeps its plain hash if its keyed one is taken, as after a process ran with the wrong `encryption_keys`.
pub(crate) async fn replace_in_series(
    tx: &Transaction<'_>,
    key: &HashKey,
    series: &[PlainSeries],
) -> Result<(), Error> {
    let sql = "UPDATE carteiro.series s SET key_hash = given.keyed
               FROM unnest($1::bigint[], $2::uuid[]) AS given (id, keyed)
               WHERE s.id = given.id
                 AND NOT EXISTS (SELECT FROM carteiro.series WHERE endpoint_id = s.endpoint_id AND key_hash = given.keyed)";
    if !series.is_empty() {
        let ids = column(series, |one| one.id);
        tx.execute("SELECT carteiro.lock_series($1)", &[&ids]).await?;
        tx.execute(sql, &[&ids, &column(series, |one| key.hash(one.key_hash))]).await?;
    }
    Ok(())
}
