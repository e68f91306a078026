//! Finding the events that are past their own tenant's retention. Walking all events by age would pass over the whole
//! history of a tenant that keeps its own for longer.

use std::time::Duration;

use carteiro_core::{TenantId, TenantKey};
use carteiro_postgres::{Named, Sql, row};
use chrono::{DateTime, Utc};
use deadpool_postgres::GenericClient;

use crate::Error;

row! {
    #[derive(Debug, Clone, Copy)]
    pub struct OldEvent { pub tenant: TenantId, pub tenant_key: TenantKey, pub id: i64, pub webhooks: i64 }
}

static OLD_EVENTS: Sql = Sql::new(
    "SELECT t.id AS tenant, t.tenant_key, e.id, (SELECT count(*) FROM carteiro.webhooks WHERE event = e.id) AS webhooks
     FROM (SELECT id, tenant_key, CASE WHEN id = @tenant THEN @after::bigint ELSE 0 END AS after,
                  carteiro.first_id_at(@as_of::timestamptz - coalesce(retention_seconds, @retention) * interval '1 second') AS young
           FROM carteiro.tenants WHERE id >= @tenant AND NOT erasing ORDER BY id OFFSET 0) t
     CROSS JOIN LATERAL (
         SELECT id FROM carteiro.events WHERE tenant_id = ANY (ARRAY[t.id]) AND id > t.after AND id < t.young
         ORDER BY tenant_id, id LIMIT @most) e
     LIMIT @most",
);

/// By tenant, and then oldest first. `retention` is the fleet's.
pub(crate) async fn old_events(
    db: &impl GenericClient,
    (as_of, retention): (DateTime<Utc>, Duration),
    after: Option<OldEvent>,
    most: i64,
) -> Result<Vec<OldEvent>, Error> {
    let (tenant, after) = after.map_or((TenantId(0), 0), |event| (event.tenant, event.id));
    let named: Named<'_> = &[
        ("tenant", &tenant),
        ("after", &after),
        ("as_of", &as_of),
        ("retention", &retention.as_secs_f64()),
        ("most", &most),
    ];
    OLD_EVENTS.all(db, named).await
}
