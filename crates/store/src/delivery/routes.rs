//! Which endpoints an event goes to.

use std::collections::HashMap;
use std::sync::Arc;

use carteiro_core::{ClientId, EndpointId, EndpointKey, NewEvent, TenantId, TenantKey, TenantRef, event_type};
use deadpool_postgres::GenericClient;
use tokio_postgres::Row;

use crate::{Error, Store, column};

/// Why a well-formed event is not accepted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    #[error("tenant_key names no tenant")]
    UnknownTenant,
    #[error("client_id names no application of this tenant")]
    UnknownApplication,
    #[error("the tenant already has this event_id with another type or other data")]
    Conflict,
}

pub struct Route {
    pub tenant: TenantId,
    pub tenant_key: TenantKey,
    pub subscribers: Vec<Subscriber>,
}

pub struct Subscriber {
    pub id: EndpointId,
    pub key: EndpointKey,
    pub profile: String,
    pub disabled: bool,
}

type Routed = Result<Arc<Route>, Rejection>;

const ROUTES: &str = "
    SELECT t.id, t.tenant_key, p.*,
           r.client_id IS NULL OR (SELECT tenant_id FROM carteiro.applications WHERE client_id = r.client_id)
                                  IS NOT DISTINCT FROM t.id AS knows_client
    FROM unnest($1::uuid[], $2::text[], $3::uuid[], $4::text[]) WITH ORDINALITY AS r (tenant_key, alias, client_id, patterns, n)
    LEFT JOIN LATERAL (
        SELECT id, tenant_key FROM carteiro.tenants WHERE tenant_key = r.tenant_key AND NOT erasing
        UNION ALL
        SELECT id, tenant_key FROM carteiro.tenants WHERE alias = r.alias AND NOT erasing
        LIMIT 1) t ON true
    CROSS JOIN LATERAL (SELECT string_to_array(r.patterns, E'\\n') AS patterns OFFSET 0) wanted
    CROSS JOIN LATERAL (
        SELECT array_agg(id) AS ids, array_agg(endpoint_key) AS keys, array_agg(profile) AS profiles,
               array_agg(disabled_at IS NOT NULL) AS disabled
        FROM carteiro.endpoints
        WHERE tenant_id = t.id AND deleted_at IS NULL AND event_types && wanted.patterns
          AND (client_id IS NULL OR client_id = r.client_id)) p
    ORDER BY r.n";

impl Store {
    /// The route of each event, as the endpoints stand now. Nothing is cached, so a change holds at once.
    pub async fn routes(&self, events: &[&NewEvent]) -> Result<Vec<Routed>, Error> {
        self.delivery.run(|db| async move { routes(&*db, events).await }).await
    }
}

pub(super) async fn routes(db: &impl GenericClient, events: &[&NewEvent]) -> Result<Vec<Routed>, Error> {
    let mut places = HashMap::new();
    let mut distinct: Vec<(&TenantRef, Option<ClientId>, &str)> = Vec::new();
    let place_of_each = column(events, |new| {
        *places.entry((&new.tenant, new.client_id, new.event.event_type.as_str())).or_insert_with_key(|question| {
            distinct.push(*question);
            distinct.len() - 1
        })
    });
    let params: crate::pool::Params<'_> = &[
        &column(&distinct, |(tenant, ..)| tenant.as_key()),
        &column(&distinct, |(tenant, ..)| tenant.as_alias()),
        &column(&distinct, |(_, client_id, _)| *client_id),
        &column(&distinct, |(.., kind)| event_type::patterns_matching(kind).collect::<Vec<_>>().join("\n")),
    ];
    let rows = db.query(&db.prepare_cached(ROUTES).await?, params).await?;
    let routes = rows.iter().map(route).collect::<Result<Vec<_>, _>>()?;
    Ok(column(place_of_each, |place| routes[place].clone()))
}

fn route(row: &Row) -> Result<Routed, Error> {
    let Some(tenant) = row.try_get("id")? else { return Ok(Err(Rejection::UnknownTenant)) };
    if !row.try_get::<_, bool>("knows_client")? {
        return Ok(Err(Rejection::UnknownApplication));
    }
    let mut subscribers = Vec::new();
    if let Some(ids) = row.try_get::<_, Option<Vec<EndpointId>>>("ids")? {
        let (keys, profiles, disabled): (Vec<_>, Vec<_>, Vec<_>) =
            (row.try_get("keys")?, row.try_get("profiles")?, row.try_get("disabled")?);
        let columns = ids.into_iter().zip(keys).zip(profiles).zip(disabled);
        subscribers.extend(columns.map(|(((id, key), profile), disabled)| Subscriber { id, key, profile, disabled }));
        subscribers.sort_unstable_by_key(|subscriber| subscriber.id);
    }
    Ok(Ok(Arc::new(Route { tenant, tenant_key: row.try_get("tenant_key")?, subscribers })))
}
