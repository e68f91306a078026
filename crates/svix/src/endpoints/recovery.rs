//! How an endpoint is doing, and sending to it again.

use carteiro_api::model::MessageFilter;
use carteiro_api::{BulkInput, Filters};
use carteiro_core::svix::Ksuid;
use chrono::{DateTime, TimeDelta, Utc};
use http::StatusCode;
use serde::Deserialize;
use serde_json::json;

use crate::http_layer::{Answer, Call, Refusal, answer, check_time_range, ok, parse_time};

const TASK_PREFIX: &str = "qtask_";
const STATS_PERIOD: TimeDelta = TimeDelta::days(28);
const RECOVERY_PERIOD: TimeDelta = TimeDelta::days(14);
/// So that a client whose clock is off can still ask for a whole period.
const LEEWAY: TimeDelta = TimeDelta::minutes(5);

#[derive(Deserialize)]
struct RecoverIn {
    since: String,
    until: Option<String>,
}

pub(crate) async fn stats(call: Call) -> Answer {
    let before = call.query.time("until")?;
    let end = before.unwrap_or_else(Utc::now);
    let after = call.query.time("since")?.unwrap_or(end - STATS_PERIOD);
    check_time_range(("since", Some(after)), ("until", before))?;
    if end - after > STATS_PERIOD + LEEWAY || end > Utc::now() + LEEWAY {
        let detail = "since and until must be at most 28 days apart, and not in the future.";
        return Err(Refusal::new(StatusCode::BAD_REQUEST, "invalid_range", detail));
    }
    let (app, period) = (call.app().await?, MessageFilter { after: Some(after), before, ..MessageFilter::default() });
    ok(app.stats(call.endpoint(&app).await?.endpoint.id, &period).await?)
}

pub(crate) async fn resend(call: Call) -> Answer {
    let app = call.app().await?;
    let (message, endpoint) = (call.message(&app).await?, call.endpoint(&app).await?.endpoint);
    if message.is_redacted {
        return Err(Refusal::new(StatusCode::BAD_REQUEST, "missing_payload", "The message's payload was expunged."));
    }
    let delivery = app.deliveries(&message).await?.into_iter().find(|delivery| delivery.endpoint_id == endpoint.id);
    let delivery = delivery.ok_or_else(|| Refusal::not_found("The message was never sent to this endpoint."))?;
    call.api.redeliver_soon(call.caller(), delivery.webhook_key.to_string()).await?;
    answer(StatusCode::ACCEPTED, json!({}))
}

/// Starts a job that makes one attempt for each message of the period that has failed so far.
pub(crate) async fn recover(call: Call) -> Answer {
    let (RecoverIn { since, until }, now) = (call.json()?, Utc::now());
    let (since, until) = (read_time("since", &since)?, until.map(|until| read_time("until", &until)).transpose()?);
    check_time_range(("since", Some(since)), ("until", until))?;
    if now - since > RECOVERY_PERIOD + LEEWAY {
        return Err(Refusal::field("since", "must be at most 14 days ago"));
    }
    let endpoint = call.endpoint(&call.app().await?).await?.endpoint;
    let filters = Filters {
        tenant_key: Some(endpoint.tenant_key.to_string()),
        endpoint_key: Some(endpoint.endpoint_key.to_string()),
        created_after: Some(since.to_rfc3339()),
        created_before: until.map(|until| until.to_rfc3339()),
        ..Filters::default()
    };
    let replay = BulkInput { filters, once: true, ..BulkInput::default() };
    let job = call.api.start_replay(call.caller(), replay).await?.job_key;
    let id = job.map(|job| Ksuid::at(now, job.0).id(TASK_PREFIX));
    answer(StatusCode::ACCEPTED, json!({"id": id, "status": "running", "task": "endpoint.recover", "updatedAt": now}))
}

fn read_time(field: &str, text: &str) -> Result<DateTime<Utc>, Refusal> {
    parse_time(text).ok_or_else(|| Refusal::field(field, "must be a time such as 2026-05-05T13:22:01Z"))
}
