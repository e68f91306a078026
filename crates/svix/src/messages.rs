//! Svix's messages, which are events.

use std::collections::{BTreeMap, HashMap};

use carteiro_api::model::{App, Message, Standing};
use carteiro_core::svix::Ksuid;
use carteiro_core::{NewEvent, TenantKey};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::json;
use serde_json::value::RawValue;

use crate::call::{Answer, Call, message_named, no_content, ok};
use crate::fields::check_words;
use crate::paging::Paging;
use crate::refusal::{Refusal, optional};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct MessageOut<'a> {
    id: String,
    event_id: Option<&'a str>,
    event_type: &'a str,
    channels: Option<&'a [String]>,
    /// JSON.
    #[serde(serialize_with = "as_json")]
    payload: &'a str,
    timestamp: DateTime<Utc>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct EndpointMessageOut<'a> {
    #[serde(flatten)]
    message: MessageOut<'a>,
    status: i16,
    status_text: &'static str,
    next_attempt: Option<DateTime<Utc>>,
}

fn as_json<S: Serializer>(json: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serde_json::from_str::<&RawValue>(json).map_err(serde::ser::Error::custom)?.serialize(serializer)
}

fn claimed_id(claim: &Option<String>) -> Option<&str> {
    Some(claim.as_ref()?.split_once(' ')?.1)
}

pub(crate) fn status_text(status: i16) -> &'static str {
    ["success", "pending", "fail", "sending"].get(usize::from(status.unsigned_abs())).unwrap_or(&"fail")
}

impl<'a> MessageOut<'a> {
    pub fn of_new(
        NewEvent { event, channels, svix_claim, .. }: &'a NewEvent,
        tenant: TenantKey,
        with_content: bool,
    ) -> Self {
        Self {
            id: Ksuid::of_message(tenant, event.event_id, event.event_datetime).id("msg_"),
            event_id: claimed_id(svix_claim),
            event_type: &event.event_type,
            channels: Some(&channels[..]).filter(|channels| !channels.is_empty()),
            payload: if with_content { event.data.as_str() } else { "{}" },
            timestamp: event.event_datetime,
        }
    }
}

/// The payloads of one page of messages, if they are wanted.
pub(crate) struct Payloads {
    tenant: TenantKey,
    loaded: Option<HashMap<i64, Box<RawValue>>>,
}

impl Payloads {
    pub async fn of(app: &App, messages: impl IntoIterator<Item = &Message>, wanted: bool) -> Result<Self, Refusal> {
        let ids: Vec<_> = messages.into_iter().map(|message| message.row_id).collect();
        Ok(Self { tenant: app.key, loaded: if wanted { Some(app.payloads(&ids).await?) } else { None } })
    }

    pub fn id(&self, message: &Message) -> String {
        Ksuid::of_message(self.tenant, message.event_id, message.event_datetime).id("msg_")
    }

    pub fn show<'a>(&'a self, message: &'a Message) -> MessageOut<'a> {
        let payload = self.loaded.as_ref().map(|loaded| loaded.get(&message.row_id));
        MessageOut {
            id: self.id(message),
            event_id: claimed_id(&message.svix_claim),
            event_type: &message.event_type,
            channels: message.channels.as_deref(),
            payload: payload.map_or("{}", |payload| payload.map_or(r#"{"expired":true}"#, |json| json.get())),
            timestamp: message.event_datetime,
        }
    }
}

/// What a message adds to a page.
pub(crate) fn bytes(message: &Message, with_content: bool) -> usize {
    if with_content { message.size.unsigned_abs() as usize } else { 0 }
}

pub(crate) async fn list(call: Call) -> Answer {
    let (narrowing, with_content) = (call.query.narrowing()?, call.query.flag("with_content", true)?);
    let (paging, app) = (Paging::in_time(&call.query, "msg_", &narrowing)?, call.app().await?);
    let page = paging.page(app.messages(&narrowing, &paging.stretch).await?, |message| bytes(message, with_content));
    let payloads = Payloads::of(&app, &page.rows, with_content).await?;
    page.answer(|message| payloads.id(message), |message| payloads.show(message))
}

pub(crate) async fn list_of_endpoint(call: Call) -> Answer {
    let (narrowing, with_content) = (call.query.narrowing()?, call.query.flag("with_content", true)?);
    let (paging, app) = (Paging::in_time(&call.query, "msg_", &narrowing)?, call.app().await?);
    let rows = app.messages_to(call.endpoint(&app).await?.endpoint.id, &narrowing, &paging.stretch).await?;
    let page = paging.page(rows, |(message, _)| bytes(message, with_content));
    let messages: Vec<_> = page.rows.iter().map(|(message, _)| message).collect();
    let payloads = Payloads::of(&app, messages, with_content).await?;
    page.answer(
        |(message, _)| payloads.id(message),
        |(message, Standing { status, next_attempt, .. })| EndpointMessageOut {
            message: payloads.show(message),
            status: *status,
            status_text: status_text(*status),
            next_attempt: *next_attempt,
        },
    )
}

pub(crate) async fn get(call: Call) -> Answer {
    let app = call.app().await?;
    let message = call.message(&app).await?;
    ok(Payloads::of(&app, [&message], call.query.flag("with_content", true)?).await?.show(&message))
}

pub(crate) async fn expunge(call: Call) -> Answer {
    let app = call.app().await?;
    call.api.redact_event(call.caller(), app.id, call.message(&app).await?.event_id).await?;
    no_content()
}

pub(crate) async fn expunge_many(call: Call) -> Answer {
    #[derive(Deserialize)]
    struct Named {
        ids: Vec<String>,
    }
    let (app, Named { ids }, mut results) = (call.app().await?, call.json()?, BTreeMap::new());
    check_words("ids", Some(&ids), 250)?;
    for name in ids {
        let message = optional(message_named(&app, &name).await)?;
        if let Some(message) = &message {
            call.api.redact_event(call.caller(), app.id, message.event_id).await?;
        }
        results.entry(name).or_insert(if message.is_some() { "expunged" } else { "not-found" });
    }
    ok(json!({"results": results}))
}
