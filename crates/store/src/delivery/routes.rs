//! Which endpoints an event goes to.

use std::collections::HashSet;
use std::sync::Arc;

use carteiro_core::{EndpointId, EndpointKey, NewEvent, TenantId, TenantKey, event_type};
use deadpool_postgres::GenericClient;
use tokio::time::Instant;
use uuid::Uuid;

use super::directory::{EndpointCopy, TenantCopy};
use super::{Target, filtering};
use crate::{Error, Store, column};

/// Why a well-formed event is not accepted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    #[error("tenant_key names no tenant")]
    UnknownTenant,
    #[error("tenant_key names a tenant that is closed")]
    ClosedTenant,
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

/// A route, with what the first attempts along it need.
pub struct Routing {
    pub route: Arc<Route>,
    /// For each of the route's subscribers, unless it cannot be decoded.
    pub targets: Vec<Option<Arc<Target>>>,
    /// Once the event is recorded, `targets` are known to hold every change that was made before this.
    pub as_of: Instant,
    /// For each of the route's subscribers.
    pub(super) ordered: Vec<bool>,
    /// The tenant's, if the route was made from a copy in memory that may be stale.
    pub(super) version: Option<Uuid>,
}

type Routed = Result<Routing, Rejection>;

impl Store {
    /// The route of each event: from memory where it can be, and otherwise as the endpoints stand now. No event is
    /// refused on the word of a copy.
    pub async fn route(&self, events: &[&NewEvent]) -> Result<Vec<Routed>, Error> {
        let now = Instant::now();
        let from_memory = |new: &&NewEvent| {
            let copy = self.directory.get(&new.tenant)?;
            Some(Routing { version: Some(copy.version), ..routing(&copy, new, now).ok()? })
        };
        let known = column(events, from_memory);
        let unknown = &column(events.iter().zip(&known).filter(|(_, known)| known.is_none()), |(new, _)| *new);
        let mut read = Vec::new().into_iter();
        if !unknown.is_empty() {
            read = self.delivery.run(|db| async move { self.route_afresh(&*db, unknown).await }).await?.into_iter();
        }
        Ok(known.into_iter().filter_map(|known| known.map(Ok).or_else(|| read.next())).collect())
    }

    /// For each event, its tenant if an ordered endpoint wants it now.
    pub async fn ordered_among(&self, events: &[&NewEvent]) -> Result<Vec<Option<TenantId>>, Error> {
        let names = &Vec::from_iter(events.iter().map(|new| &new.tenant).collect::<HashSet<_>>());
        let copies = self.delivery.run(|db| async move { self.read_tenants(&*db, names).await }).await?;
        self.directory.keep(&copies);
        Ok(column(events, |new| {
            let tenant = copies.get(&new.tenant)?;
            subscribed(tenant, new).any(|one| one.row.ordered).then_some(tenant.id)
        }))
    }

    /// The route of each event, as the endpoints stand now.
    pub(crate) async fn route_afresh(
        &self,
        db: &impl GenericClient,
        events: &[&NewEvent],
    ) -> Result<Vec<Routed>, Error> {
        let (names, now): (HashSet<_>, _) = (events.iter().map(|new| &new.tenant).collect(), Instant::now());
        let copies = self.read_tenants(db, &Vec::from_iter(names)).await?;
        self.directory.keep(&copies);
        Ok(column(events, |new| routing(copies.get(&new.tenant).ok_or(Rejection::UnknownTenant)?, new, now)))
    }
}

fn routing(tenant: &TenantCopy, new: &NewEvent, as_of: Instant) -> Routed {
    if tenant.is_closed {
        return Err(Rejection::ClosedTenant);
    }
    if new.client_id.is_some_and(|client_id| !tenant.applications.contains(&client_id)) {
        return Err(Rejection::UnknownApplication);
    }
    let mut document = None;
    let wants = |endpoint: &&EndpointCopy| filtering::passes(&endpoint.row, new, &mut document);
    let subscribe = |EndpointCopy { row, target, .. }: &EndpointCopy| {
        let (key, profile) = (row.endpoint_key, row.profile.clone());
        (Subscriber { id: row.id, key, profile, disabled: row.disabled }, target.clone(), row.ordered)
    };
    let (subscribers, targets, ordered) = subscribed(tenant, new).filter(wants).map(subscribe).collect();
    let route = Arc::new(Route { tenant: tenant.id, tenant_key: tenant.key, subscribers });
    Ok(Routing { route, targets, as_of, ordered, version: None })
}

/// The endpoints that want the event, unless their filters say otherwise.
pub(super) fn subscribed<'a>(tenant: &'a TenantCopy, new: &'a NewEvent) -> impl Iterator<Item = &'a EndpointCopy> {
    let patterns: Vec<_> = event_type::patterns_matching(&new.event.event_type).collect();
    tenant.endpoints.iter().filter(move |EndpointCopy { row, target, .. }| match new.only_endpoint {
        _ if row.disabled && target.as_ref().is_some_and(|target| target.is_svix(&target.profile)) => false,
        Some(only) => row.id == only,
        None => row.subscribes(new.client_id, &patterns, &new.channels),
    })
}
