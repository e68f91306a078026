//! Svix's `payloadRetentionPeriod`: redacting the events whose publisher gave them a time.

use super::{Batch, redaction};
use crate::{Error, RetentionSetting, Store};
use carteiro_postgres::Connection;

const DUE: &str = "SELECT ARRAY(SELECT id FROM carteiro.events WHERE redact_at <= now() ORDER BY redact_at LIMIT 100)";
const DONE: &str = "UPDATE carteiro.events SET redact_at = NULL WHERE id = ANY ($1)";
/// One worker at a time.
const IS_FREE: &str = "SELECT pg_try_advisory_xact_lock(hashtext('carteiro.payload_expiry'), 0)";

impl Store {
    /// Redacts a batch of them. `None` if there is no more to do now.
    pub async fn expire_payloads(&self) -> Result<Option<Batch>, Error> {
        let due: Vec<i64> = self.chores.query_opt(DUE, &[]).await?.map_or(Ok(Vec::new()), |row| row.try_get(0))?;
        if due.is_empty() {
            return Ok(None);
        }
        let (due, key) = (&due, self.hash_key().await?);
        let expire = |mut db: Connection| async move {
            let tx = db.transaction().await?;
            let is_free: bool = tx.query_one(IS_FREE, &[]).await?.try_get(0)?;
            if !is_free || self.retention().age_to_take(&tx, RetentionSetting::Events).await?.is_none() {
                return Ok(None);
            }
            let batch = redaction::redact(&tx, key, true, due).await?;
            tx.execute(DONE, &[due]).await?;
            tx.commit().await?;
            Ok(Some(batch))
        };
        self.for_batches().run(expire).await
    }
}
