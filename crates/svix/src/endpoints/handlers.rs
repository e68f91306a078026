//! Listing, creating, changing and deleting endpoints.

use carteiro_api::EndpointPatch;
use carteiro_api::model::{App, DeliveryStatus, Endpoint, PageRequest, SvixEndpoint, TypeFilter};
use carteiro_core::event_type;
use carteiro_core::svix::{ENDPOINT_PREFIX, Ksuid, Origin};
use chrono::Utc;
use http::StatusCode;
use serde_json::json;

use super::input::{self, EndpointIn};
use super::{find, id, shown};
use crate::fields::BodyKind;
use crate::http_layer::{Answer, Call, Order, Paging, Refusal, answer, no_content, ok, optional};
use crate::messages::StatusSet;

fn paging(call: &Call) -> Result<Paging<Ksuid>, Refusal> {
    Paging::ordered(&call.query, Order::Descending, |id| Ksuid::parse(ENDPOINT_PREFIX, id))
}

pub(crate) async fn list(call: Call) -> Answer {
    let paging = paging(&call)?;
    let endpoints = call.app().await?.endpoints().await?;
    paging.page_of_all(call.caller().masked(endpoints), |endpoint| endpoint.ksuid).answer(id, shown)
}

/// Those that have a webhook for the message, with how it stands at each.
pub(crate) async fn list_of_message(call: Call) -> Answer {
    let (paging, statuses, app) = (paging(&call)?, StatusSet::asked_in(&call.query)?, call.app().await?);
    let deliveries = app.deliveries(&call.message(&app).await?).await?;
    let with_delivery = |saved: SvixEndpoint| {
        let delivery = deliveries.iter().find(|delivery| delivery.endpoint_id == saved.endpoint.id)?;
        Some((saved, delivery))
    };
    let show = |(saved, delivery): &(SvixEndpoint, &DeliveryStatus)| {
        let (mut shown, status) = (shown(saved), statuses.show(delivery.status));
        shown["status"] = status.number().into();
        shown["statusText"] = status.text().into();
        shown["nextAttempt"] = json!(delivery.next_attempt);
        shown
    };
    let endpoints = app.endpoints().await?;
    let rows = call.caller().masked(endpoints).into_iter().filter_map(with_delivery).collect();
    paging.page_of_all(rows, |(saved, _)| saved.ksuid).answer(|(saved, _)| id(saved), show)
}

pub(crate) async fn create(call: Call) -> Answer {
    add(&call, &call.app().await?).await
}

pub(crate) async fn get(call: Call) -> Answer {
    let endpoint = call.endpoint(&call.app().await?).await?;
    ok(shown(&call.caller().masked(endpoint)))
}

pub(crate) async fn put(call: Call) -> Answer {
    let app = call.app().await?;
    match optional(call.endpoint(&app).await)? {
        Some(saved) => change(&call, &app, &saved, BodyKind::Full).await,
        None => add(&call, &app).await,
    }
}

pub(crate) async fn patch(call: Call) -> Answer {
    let app = call.app().await?;
    change(&call, &app, &call.endpoint(&app).await?, BodyKind::Partial).await
}

pub(crate) async fn delete(call: Call) -> Answer {
    let saved = call.endpoint(&call.app().await?).await?;
    call.api.delete_endpoint(call.caller(), &saved.endpoint.endpoint_key.to_string()).await?;
    no_content()
}

async fn add(call: &Call, app: &App) -> Answer {
    let id = Ksuid::fresh(Utc::now());
    input::add(call, app, id, read_change(call, BodyKind::Full, None).await?).await?;
    answer(StatusCode::CREATED, shown(&find(app, &id.id(ENDPOINT_PREFIX)).await?))
}

async fn change(call: &Call, app: &App, saved: &SvixEndpoint, kind: BodyKind) -> Answer {
    let change = read_change(call, kind, Some(&saved.endpoint)).await?;
    call.api.patch_endpoint(call.caller(), &saved.endpoint.endpoint_key.to_string(), change).await?;
    ok(shown(&find(app, &id(saved)).await?))
}

/// Each event type that the endpoint does not have already must be in the catalogue, and not archived.
async fn read_change(call: &Call, kind: BodyKind, saved: Option<&Endpoint>) -> Result<EndpointPatch, Refusal> {
    let given: EndpointIn = call.json()?;
    // A full body that says nothing of it would otherwise enable an endpoint that the import has not finished with.
    let stays_disabled =
        !given.says_whether_disabled() && saved.is_some_and(|saved| saved.held_by_import || !saved.lacks.is_empty());
    let mut change = given.check(kind, Origin::Api)?;
    if stays_disabled {
        change.disabled = None;
    }
    let present_types = saved.map(|saved| saved.event_types.as_slice()).unwrap_or_default();
    let new =
        change.event_types.iter().flatten().filter(|name| *name != event_type::ALL && !present_types.contains(name));
    let mut missing: Vec<_> = new.cloned().collect();
    if !missing.is_empty() {
        missing.iter().try_for_each(|name| event_type::check("filterTypes", name))?;
        let filter = TypeFilter { names: Some(missing.clone()), without_archived: true, ..TypeFilter::default() };
        let known = call.api.svix_event_types(&call.svix_caller, filter, &PageRequest::ALL).await?;
        missing.retain(|name| !known.iter().any(|known| known.name == *name));
    }
    match missing.first() {
        Some(name) => Err(Refusal::field(
            "filterTypes",
            &format!("names {name}, an event type that does not exist or is archived"),
        )),
        None => Ok(change),
    }
}
