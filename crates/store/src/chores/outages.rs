use carteiro_core::{WakeUp, event_type};

use crate::delivery::{OwnEvent, publish_own};
use crate::{Error, Store};

const ANNOUNCE: &str = "
    UPDATE carteiro.endpoints p SET outage_announced = true
    WHERE id = ANY (ARRAY(
        SELECT id FROM carteiro.endpoints
        WHERE failing_since < now() - interval '5 minutes' AND NOT outage_announced AND deleted_at IS NULL
        LIMIT 200 FOR NO KEY UPDATE SKIP LOCKED))
    RETURNING endpoint_key, client_id, (SELECT tenant_key FROM carteiro.tenants WHERE id = p.tenant_id)";

impl Store {
    /// Publishes `carteiro.endpoint.failing`, once, for each outage that has lasted over five minutes.
    pub async fn announce_outages(&self) -> Result<Vec<WakeUp>, Error> {
        let work = |mut db: crate::pool::Connection| async move {
            let tx = db.transaction().await?;
            let mut events = Vec::new();
            for row in tx.query(&tx.prepare_cached(ANNOUNCE).await?, &[]).await? {
                events.push(OwnEvent {
                    event_type: event_type::ENDPOINT_FAILING,
                    tenant_key: row.try_get("tenant_key")?,
                    client_id: row.try_get("client_id")?,
                    endpoint_key: row.try_get("endpoint_key")?,
                    webhook_key: None,
                });
            }
            let wake_ups = publish_own(&tx, &events, self.operator_tenant.as_deref()).await?;
            tx.commit().await?;
            Ok(wake_ups)
        };
        self.chores.run(work).await
    }
}
