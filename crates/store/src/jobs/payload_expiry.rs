//! Svix's `payloadRetentionPeriod`: redacting the events whose publisher gave them a time.

use carteiro_postgres::{Connection, FromRow};

use super::batches::begin;
use super::chunks::{Match, first_batch};
use super::turns::{Priority, Turn};
use super::{Batch, redaction};
use crate::{Error, RetentionSetting, Store};

const DUE: &str = "
    SELECT id, 1 + (SELECT count(*) FROM carteiro.webhooks WHERE event = e.id) AS weight
    FROM carteiro.events e WHERE redact_at <= (SELECT now()) ORDER BY redact_at LIMIT 100";
const DONE: &str = "UPDATE carteiro.events SET redact_at = NULL WHERE id = ANY ($1)";
/// One worker at a time.
const IS_FREE: &str = "SELECT pg_try_advisory_xact_lock(hashtext('carteiro.payload_expiry'), 0)";

impl Store {
    /// Redacts a batch of them. `None` if there is no more to do now.
    pub async fn expire_payloads(&self) -> Result<Option<Batch>, Error> {
        let due = self.chores.query(DUE, &[]).await?.iter().map(Match::from_row).collect::<Result<Vec<_>, _>>()?;
        if due.is_empty() {
            return Ok(None);
        }
        let turn = Turn::take(self, Priority::Tenant, None).await;
        let step = turn.step_to_write().await;
        let (due, key) = (&first_batch(&due, step.batch_weight()), self.hash_key().await?);
        let expire = |mut db: Connection| async move {
            let tx = begin(&mut db).await?;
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
