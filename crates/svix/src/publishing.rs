//! Creating a message: the hot path. Its `event_id` comes from its `eventId` or its idempotency key, so that recording
//! it finds any repeat, and a new message asks the database nothing more than a publish under `/v1`.

use std::time::Duration;

use carteiro_api::Fault;
use carteiro_core::{Event, EventData, EventId, NewEvent, TenantRef, channels};
use chrono::{SubsecRound, TimeDelta, Utc};
use http::StatusCode;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use uuid::Uuid;

use crate::apps::{self, AppIn};
use crate::call::{Answer, Call, answer, ok};
use crate::event_types;
use crate::fields::{check_uid, check_word, check_words};
use crate::messages::{MessageOut, Payloads};
use crate::refusal::Refusal;

/// Frozen, since a publisher may repeat a request across an upgrade.
const EVENT_IDS: Uuid = Uuid::from_u128(0x7376_6978_2065_4665_8e74_2069_6473_0001);
const REQUESTS: Uuid = Uuid::from_u128(0x7376_6978_2072_4571_8565_7374_7300_0002);
/// After this, an idempotency key stands for a new message.
const KEY_LIFETIME: TimeDelta = TimeDelta::hours(24);
/// Svix's default, which some clients always send. From this on, a payload lasts as long as its tenant's history.
const DEFAULT_PAYLOAD_HOURS: i64 = 90 * 24;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct MessageIn<'a> {
    event_type: String,
    #[serde(borrow, alias = "data")]
    payload: &'a RawValue,
    event_id: Option<String>,
    channels: Option<Vec<String>>,
    application: Option<AppIn>,
    transformations_params: Option<TransformationsParams>,
    deliver_at: Option<IgnoredAny>,
    payload_retention_period: Option<i64>,
    payload_retention_hours: Option<i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TransformationsParams {
    raw_payload: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ExampleIn {
    event_type: String,
    example_index: Option<usize>,
    payload: Option<Box<RawValue>>,
}

pub(crate) fn event_id_of(svix_event_id: &str) -> EventId {
    EventId(Uuid::new_v5(&EVENT_IDS, svix_event_id.as_bytes()))
}

impl MessageIn<'_> {
    /// The shorter of the two, since a client that sets the hours may also send the default period.
    fn payload_retention(&self) -> Result<Option<Duration>, Refusal> {
        let hours = |field, given: Option<i64>, unit: i64| match given {
            Some(..=0) => Err(Refusal::field(field, "must be 1 or more")),
            given => Ok(given.map_or(DEFAULT_PAYLOAD_HOURS, |count| count.saturating_mul(unit))),
        };
        let period = hours("payloadRetentionPeriod", self.payload_retention_period, 24)?;
        let shorter = period.min(hours("payloadRetentionHours", self.payload_retention_hours, 1)?);
        Ok((shorter < DEFAULT_PAYLOAD_HOURS).then(|| Duration::from_secs(shorter.unsigned_abs() * 3600)))
    }

    fn check(&self, tenant: TenantRef, request: Uuid) -> Result<NewEvent, Refusal> {
        if self.transformations_params.as_ref().is_some_and(|params| params.raw_payload.is_some()) {
            return Err(Refusal::field(
                "transformationsParams.rawPayload",
                "is not supported: the body is always the JSON payload",
            ));
        }
        if self.deliver_at.is_some() {
            return Err(Refusal::field("deliverAt", "is not supported: a message is sent at once"));
        }
        check_word("eventType", &self.event_type).and(check_uid("eventId", self.event_id.as_ref(), "msg_"))?;
        check_words("channels", self.channels.as_ref(), 5)?;
        let event_id = self.event_id.as_deref().map_or(EventId(request), event_id_of);
        let mut new = new_event(tenant, event_id, &self.event_type, self.payload)?;
        new.channels = channels::parse(self.channels.as_deref().unwrap_or_default())?;
        new.redact_after = self.payload_retention()?;
        new.svix_claim = self.event_id.as_ref().map(|event_id| format!("{request} {event_id}"));
        Ok(new)
    }
}

fn new_event(tenant: TenantRef, event_id: EventId, event_type: &str, payload: &RawValue) -> Result<NewEvent, Refusal> {
    if !payload.get().starts_with('{') {
        return Err(Refusal::field("payload", "must be an object"));
    }
    let now = Utc::now().trunc_subsecs(3);
    let event =
        Event { event_id, event_type: event_type.to_owned(), event_datetime: now, data: EventData::parse(payload)? };
    let mut new = NewEvent::new(tenant, event, None, None)?;
    // Svix's `timestamp` keeps its fraction of a second.
    new.event.event_datetime = now;
    Ok(new)
}

pub(crate) async fn create(mut call: Call) -> Answer {
    let key = call.headers.get("idempotency-key").filter(|key| !key.is_empty());
    let request = key.map_or_else(Uuid::new_v4, |key| Uuid::new_v5(&REQUESTS, key.as_bytes()));
    let (given, with_content) = (call.json::<MessageIn<'_>>()?, call.query.flag("with_content", true)?);
    let mut new = given.check(call.tenant()?, request)?;
    let mut application = given.application;
    call.body.bytes = Vec::new();
    loop {
        match call.api.publish_async(&call.visitor.caller, &new, &mut call.body, &call.headers).await {
            Ok(published) if !published.duplicate => {
                return answer(StatusCode::ACCEPTED, MessageOut::of_new(&new, published.tenant_key, with_content));
            }
            Err(error) if error.fault == Fault::TenantNotFound => {
                apps::add_named(&call, application.take().ok_or(error)?).await?;
            }
            Err(error) if error.fault != Fault::EventIdTaken => return Err(error.into()),
            _ => match repeated(&call, &new, with_content).await? {
                Some(first_answer) => return Ok(first_answer),
                None if new.svix_claim.is_some() => {
                    return Err(Refusal::conflict("A message with this eventId already exists."));
                }
                None => new.event.event_id = EventId(Uuid::new_v5(&REQUESTS, new.event.event_id.0.as_bytes())),
            },
        }
    }
}

/// The first answer again, if the message that has this `event_id` came from the same request.
async fn repeated(
    call: &Call,
    new: &NewEvent,
    with_content: bool,
) -> Result<Option<axum::response::Response>, Refusal> {
    let app = call.api.app_of_publisher(call.caller(), &new.tenant).await?;
    let Some(first) = app.message(new.event.event_id).await? else { return Ok(None) };
    let is_recent = new.event.event_datetime - first.event_datetime < KEY_LIFETIME;
    if !is_recent || !app.has_claim(&first, new.svix_claim.as_deref()).await? {
        return Ok(None);
    }
    let payloads = Payloads::of(&app, [&first], with_content).await?;
    answer(StatusCode::ACCEPTED, payloads.show(&first)).map(Some)
}

/// Sends an event type's example to one endpoint, whatever types that one wants.
pub(crate) async fn send_example(mut call: Call) -> Answer {
    let (app, given) = (call.app().await?, call.json::<ExampleIn>()?);
    let endpoint = call.endpoint(&app).await?.endpoint;
    let example = match given.payload {
        Some(payload) => Some(payload),
        None if given.event_type == "svix.ping" => serde_json::from_str(r#"{"success":true}"#).ok(),
        None => {
            let saved = event_types::named(&call, &given.event_type).await?;
            event_types::example(&event_types::shown(&saved)["schemas"], given.example_index.unwrap_or_default())
                .or_else(|| serde_json::from_str(saved.example.as_deref()?).ok())
        }
    };
    let no_example =
        || Refusal::new(StatusCode::BAD_REQUEST, "invalid_scheme", "The event type's schema has no example.");

    let mut new = new_event(app.key.into(), EventId::random(), &given.event_type, &example.ok_or_else(no_example)?)?;
    new.only_endpoint = Some(endpoint.id);
    let published = call.api.publish_async(&call.visitor.caller, &new, &mut call.body, &call.headers).await?;
    let mut response = ok(MessageOut::of_new(&new, app.key, true))?;
    // The answer holds the payload, so a stored copy must go when the message is expunged.
    if let Some(webhook) = published.webhooks.first() {
        response.extensions_mut().insert(webhook.webhook_key);
    }
    Ok(response)
}

#[test]
fn the_event_id_of_an_event_id_of_svix_is_frozen() {
    assert_eq!(event_id_of("order-1").to_string(), "ee855ab6-4c31-5d84-8748-0bb6a2494f3e");
}
