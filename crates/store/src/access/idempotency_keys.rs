//! Which request first used each `Idempotency-Key`.

use carteiro_core::Fingerprint;
use deadpool_postgres::GenericClient;

use crate::{Error, subjects};

/// What a request that has no stored answer finds under its key.
pub enum KeyUse {
    /// The key is now this request's.
    First,
    SameRequest,
    OtherBody,
}

impl subjects::Answers<'_> {
    /// Takes the key for a day, unless an earlier request has it. `None` if that request has just given it back.
    pub async fn take_key(
        self,
        Fingerprint(key): Fingerprint,
        Fingerprint(request): Fingerprint,
    ) -> Result<Option<KeyUse>, Error> {
        let take = "INSERT INTO carteiro.idempotency_keys AS k (key, request, expires_at)
                    VALUES ($1, $2, now() + interval '24 hours')
                    ON CONFLICT (key) DO UPDATE
                    SET request = excluded.request, has_acted = false, expires_at = excluded.expires_at
                    WHERE k.expires_at <= now() RETURNING key";
        if self.management.query_opt(take, &[&&key[..], &&request[..]]).await?.is_some() {
            return Ok(Some(KeyUse::First));
        }
        let earlier = "SELECT request = $2 AS is_same FROM carteiro.idempotency_keys WHERE key = $1";
        let Some(row) = self.management.query_opt(earlier, &[&&key[..], &&request[..]]).await? else { return Ok(None) };
        Ok(Some(if row.try_get("is_same")? { KeyUse::SameRequest } else { KeyUse::OtherBody }))
    }

    /// For a request that failed. It keeps its key if it changed anything, also by a commit that is still under way.
    pub async fn give_back_key(self, Fingerprint(key): Fingerprint) -> Result<(), Error> {
        let sql = "DELETE FROM carteiro.idempotency_keys WHERE key = $1 AND NOT has_acted";
        self.management.query(sql, &[&&key[..]]).await.map(drop)
    }
}

/// Call it in the transaction that makes a request's change.
pub(crate) async fn note_action(db: &impl GenericClient, Fingerprint(key): Fingerprint) -> Result<(), Error> {
    let sql = "UPDATE carteiro.idempotency_keys SET has_acted = true WHERE key = $1";
    Ok(db.execute(sql, &[&&key[..]]).await.map(drop)?)
}
