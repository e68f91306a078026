use carteiro_api::EndpointPatch;
use carteiro_api::model::{App, NotedEndpoint, Standing, Stretch, TypeFilter};
use carteiro_core::event_type;
use carteiro_core::svix::{Ksuid, Origin};
use chrono::Utc;
use http::StatusCode;
use serde_json::{Value, json};

use crate::call::{Answer, Call, answer, endpoint_named, no_content, ok};
use crate::endpoint_input::{self, EndpointIn};
use crate::fields::{Extent, noted_or};
use crate::messages::status_text;
use crate::paging::Paging;
use crate::refusal::{Refusal, optional};

pub(crate) fn id(endpoint: &NotedEndpoint) -> String {
    endpoint.ksuid.id("ep_")
}

/// A field that Svix has renamed is given under both names, so that clients of any age find it.
pub(crate) fn shown(noted: &NotedEndpoint) -> Value {
    let NotedEndpoint { endpoint, notes, .. } = noted;
    let types = Some(&endpoint.event_types).filter(|types| !types.iter().any(|name| name == event_type::ALL));
    json!({
        "id": id(noted),
        "uid": notes["uid"],
        "url": endpoint.url,
        "description": endpoint.description.as_deref().unwrap_or_default(),
        "disabled": endpoint.disabled,
        "filterTypes": types,
        "eventTypes": types,
        "channels": Some(&endpoint.channels).filter(|channels| !channels.is_empty()),
        "rateLimit": endpoint.rate_limit,
        "throttleRate": endpoint.rate_limit,
        "metadata": noted_or(notes, "metadata", json!({})),
        "version": noted_or(notes, "version", json!(1)),
        "createdAt": noted_or(notes, "createdAt", json!(endpoint.created_at)),
        "updatedAt": endpoint.updated_at,
    })
}

pub(crate) async fn list(call: Call) -> Answer {
    let paging = Paging::ordered(&call.query, false, |id| Ksuid::parse("ep_", id))?;
    let endpoints = call.app().await?.endpoints().await?;
    paging.page_of_all(call.caller().masked(endpoints), |endpoint| endpoint.ksuid).answer(id, shown)
}

/// Those that have a webhook for the message, with how it stands at each.
pub(crate) async fn list_of_message(call: Call) -> Answer {
    let (paging, app) = (Paging::ordered(&call.query, false, |id| Ksuid::parse("ep_", id))?, call.app().await?);
    let standings = app.standings(&call.message(&app).await?).await?;
    let with_standing = |noted: NotedEndpoint| {
        standings.iter().find(|standing| standing.endpoint_id == noted.endpoint.id).map(|standing| (noted, standing))
    };
    let show = |(noted, standing): &(NotedEndpoint, &Standing)| {
        let mut shown = shown(noted);
        (shown["status"], shown["statusText"]) = (standing.status.into(), status_text(standing.status).into());
        shown["nextAttempt"] = json!(standing.next_attempt);
        shown
    };
    let endpoints = app.endpoints().await?;
    let rows = call.caller().masked(endpoints).into_iter().filter_map(with_standing).collect();
    paging.page_of_all(rows, |(noted, _)| noted.ksuid).answer(|(noted, _)| id(noted), show)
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
        Some(saved) => change(&call, &app, &saved, Extent::Whole).await,
        None => add(&call, &app).await,
    }
}

pub(crate) async fn patch(call: Call) -> Answer {
    let app = call.app().await?;
    change(&call, &app, &call.endpoint(&app).await?, Extent::Part).await
}

pub(crate) async fn delete(call: Call) -> Answer {
    let noted = call.endpoint(&call.app().await?).await?;
    call.api.delete_endpoint(call.caller(), &noted.endpoint.endpoint_key.to_string()).await?;
    no_content()
}

async fn add(call: &Call, app: &App) -> Answer {
    let id = Ksuid::fresh(Utc::now());
    endpoint_input::add(call, app, id, read(call, Extent::Whole, &[]).await?).await?;
    answer(StatusCode::CREATED, shown(&endpoint_named(app, &id.id("ep_")).await?))
}

async fn change(call: &Call, app: &App, saved: &NotedEndpoint, extent: Extent) -> Answer {
    let change = read(call, extent, &saved.endpoint.event_types).await?;
    call.api.patch_endpoint(call.caller(), &saved.endpoint.endpoint_key.to_string(), change).await?;
    ok(shown(&endpoint_named(app, &id(saved)).await?))
}

/// Each event type that the endpoint does not have already must be in the catalogue, and not archived.
async fn read(call: &Call, extent: Extent, had: &[String]) -> Result<EndpointPatch, Refusal> {
    let change = call.json::<EndpointIn>()?.check(extent, Origin::Api)?;
    let new = change.event_types.iter().flatten().filter(|name| *name != event_type::ALL && !had.contains(name));
    let mut missing: Vec<_> = new.cloned().collect();
    if !missing.is_empty() {
        missing.iter().try_for_each(|name| event_type::check("filterTypes", name))?;
        let filter = TypeFilter { names: Some(missing.clone()), without_archived: true, ..TypeFilter::default() };
        let known = call.api.noted_event_types(&call.visitor, filter, &Stretch::WHOLE).await?;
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
