use std::time::Duration;

use carteiro_core::{WakeUp, event_type};

use crate::events::own::OwnEvent;
use crate::{Error, subjects};

/// Recording the events will lock their tenants, which must come before the endpoints.
const ANNOUNCE: &str = "
    UPDATE carteiro.endpoints p SET outage_announced = true
    WHERE id = ANY (ARRAY(
        SELECT id FROM carteiro.endpoints e
        WHERE failing_since < now() - $1::float8 * interval '1 second' AND NOT outage_announced AND deleted_at IS NULL
          AND EXISTS (SELECT FROM carteiro.tenants WHERE id = e.tenant_id FOR KEY SHARE SKIP LOCKED)
        LIMIT 200 FOR NO KEY UPDATE SKIP LOCKED))
    RETURNING id";

impl subjects::Endpoints<'_> {
    /// Publishes `carteiro.endpoint.failing`, once, for each outage that has lasted over `age`.
    pub async fn announce_outages(self, age: Duration) -> Result<Vec<WakeUp>, Error> {
        let work = |mut db: carteiro_postgres::Connection| async move {
            let tx = db.transaction().await?;
            let mut events = Vec::new();
            for row in tx.query(&tx.prepare_cached(ANNOUNCE).await?, &[&age.as_secs_f64()]).await? {
                events.push(OwnEvent::about(event_type::ENDPOINT_FAILING, row.try_get("id")?));
            }
            let wake_ups = self.events().publish_own(&tx, &events).await?;
            tx.commit().await?;
            Ok(wake_ups)
        };
        self.chores.run(work).await
    }
}
