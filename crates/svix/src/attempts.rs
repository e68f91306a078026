use carteiro_api::model::{App, Message, MessageAttempt};
use carteiro_core::svix::Ksuid;
use carteiro_core::{Outcome, Trigger};
use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::call::{Answer, Call, endpoint_named, no_content, ok};
use crate::messages::{MessageOut, Payloads, bytes, status_text};
use crate::paging::Paging;
use crate::query::as_name;
use crate::refusal::Refusal;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AttemptOut<'a> {
    id: String,
    msg_id: String,
    endpoint_id: String,
    url: &'a str,
    response: &'a str,
    /// 0 if there was no answer.
    response_status_code: i16,
    response_duration_ms: i32,
    status: i16,
    status_text: &'static str,
    /// 1 if a person asked for it.
    trigger_type: u8,
    timestamp: DateTime<Utc>,
    #[serde(skip_serializing_if = "Option::is_none")]
    msg: Option<MessageOut<'a>>,
}

impl<'a> AttemptOut<'a> {
    fn new(attempt: &'a MessageAttempt, msg_id: String) -> Self {
        let status = if attempt.outcome == Outcome::Success { 0 } else { 2 };
        Self {
            id: attempt.ksuid().id("atmpt_"),
            msg_id,
            endpoint_id: Ksuid { second: attempt.endpoint_second, key: attempt.endpoint_key.0 }.id("ep_"),
            url: &attempt.url,
            response: &attempt.response,
            response_status_code: attempt.http_status.unwrap_or_default(),
            response_duration_ms: attempt.duration_ms,
            status,
            status_text: status_text(status),
            trigger_type: matches!(attempt.trigger, Trigger::Manual | Trigger::Replay).into(),
            timestamp: attempt.started_at,
            msg: None,
        }
    }
}

/// Those of the message, of the endpoint or of both, as the path and `endpoint_id` say.
pub(crate) async fn list(call: Call) -> Answer {
    let (narrowing, with_content) = (call.query.narrowing()?, call.query.flag("with_content", true)?);
    let (paging, app) = (Paging::in_time(&call.query, "atmpt_", &narrowing)?, call.app().await?);
    let message = if call.path("msg").is_empty() { None } else { Some(call.message(&app).await?) };
    let endpoint = match as_name(call.path("endpoint")).or(call.query.name("endpoint_id")?) {
        Some(name) => Some(endpoint_named(&app, &name).await?.endpoint.id),
        None => None,
    };
    let with_msg = call.query.flag("with_msg", false)?;
    let rows = app.attempts((message.as_ref(), endpoint), &narrowing, &paging.stretch).await?;
    let page = paging.page(call.caller().masked(rows), |(_, message)| bytes(message, with_msg && with_content));
    let messages: Vec<_> = page.rows.iter().map(|(_, message)| message).collect();
    let payloads = Payloads::of(&app, messages, with_msg && with_content).await?;
    page.answer(
        |(attempt, _)| attempt.ksuid().id("atmpt_"),
        |(attempt, message)| AttemptOut {
            response: if with_content { &attempt.response } else { "{}" },
            msg: with_msg.then(|| payloads.show(message)),
            ..AttemptOut::new(attempt, payloads.id(message))
        },
    )
}

pub(crate) async fn get(call: Call) -> Answer {
    let app = call.app().await?;
    let (message, attempt) = named(&call, &app).await?;
    ok(AttemptOut::new(&attempt, Payloads::of(&app, [&message], false).await?.id(&message)))
}

pub(crate) async fn expunge(call: Call) -> Answer {
    let (_, attempt) = named(&call, &call.app().await?).await?;
    call.api.expunge_response(call.caller(), &attempt).await?;
    no_content()
}

async fn named(call: &Call, app: &App) -> Result<(Message, MessageAttempt), Refusal> {
    let (message, missing) = (call.message(app).await?, || Refusal::not_found("Attempt not found."));
    let place = Ksuid::parse("atmpt_", call.path("attempt")).ok_or_else(missing)?.into();
    let attempt = app.attempt(&message, place).await?.ok_or_else(missing)?;
    Ok((message, call.caller().masked(attempt)))
}
