//! An endpoint's secret and custom headers.

use std::collections::BTreeMap;

use carteiro_api::Fault;
use carteiro_api::model::Target;
use carteiro_core::Secrets;
use carteiro_core::limits::check_range;
use carteiro_core::svix::Origin;
use chrono::TimeDelta;
use http::header::USER_AGENT;
use serde::Deserialize;
use serde_json::json;

use super::input::{self, EndpointIn, Headers, set_headers};
use crate::fields::BodyKind;
use crate::http_layer::{Answer, Call, Refusal, no_content, ok};

const OVERLAP: TimeDelta = TimeDelta::days(1);
pub(crate) const LONGEST_OVERLAP: TimeDelta = TimeDelta::days(7);
/// How often a change to the headers starts again because another change came between.
const MOST_TRIES: usize = 20;

/// Svix gives only the names of these.
const SENSITIVE_HEADERS: [&str; 6] =
    ["authorization", "proxy-authenticate", "proxy-authorization", "www-authenticate", "x-api-key", "x-auth-token"];

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Rotation {
    key: Option<String>,
    grace_period_seconds: Option<i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct HeadersIn {
    /// Null removes one.
    headers: BTreeMap<String, Option<String>>,
    delete_headers: Option<Vec<String>>,
}

pub(crate) async fn secret(call: Call) -> Answer {
    let saved = call.endpoint(&call.app().await?).await?;
    let key = call.api.reveal_secret(&call.svix_caller, &saved.endpoint).await?.ok_or_else(|| {
        Refusal::forbidden(
            "A secret is shown only to an operator or a portal token, and only if it was set through the Svix-style API \
             or imported. Rotate it here to get one that can be read.",
        )
    })?;
    ok(json!({"key": key}))
}

pub(crate) async fn rotate(call: Call) -> Answer {
    let saved = call.endpoint(&call.app().await?).await?;
    let Rotation { key, grace_period_seconds } = call.json_or_default()?;
    let overlap = grace_period_seconds.unwrap_or(OVERLAP.num_seconds());
    check_range("gracePeriodSeconds", overlap, 0, LONGEST_OVERLAP.num_seconds())?;
    let next = match key {
        Some(key) => Secrets::adopt(input::secret("key", &key)?)?,
        None => Secrets::generate_for(saved.endpoint.signing)?,
    };
    let key = json!({"key": next.public_key().or(next.shared())});
    call.api
        .rotate_secret_to(call.caller(), &saved.endpoint, next.set_in(Origin::Api), TimeDelta::seconds(overlap))
        .await?;
    // Svix's open-source server answers 204, but from version 2 its clients read the new secret from the answer.
    let agent = call.headers.get(USER_AGENT).and_then(|agent| agent.to_str().ok()).unwrap_or_default();
    let major = agent.strip_prefix("svix-libs/").and_then(|rest| rest.split('.').next()?.parse::<u32>().ok());
    if major >= Some(2) { ok(key) } else { no_content() }
}

pub(crate) async fn headers(call: Call) -> Answer {
    let endpoint = call.endpoint(&call.app().await?).await?.endpoint;
    let is_plain = |name: &str| !SENSITIVE_HEADERS.iter().any(|sensitive| sensitive.eq_ignore_ascii_case(name));
    let headers = call.api.reveal_headers(&call.svix_caller, &endpoint, is_plain).await?;
    let sensitive: Vec<_> = endpoint.header_names.iter().filter(|name| !headers.contains_key(*name)).collect();
    ok(json!({"headers": headers, "sensitive": sensitive}))
}

pub(crate) async fn put_headers(call: Call) -> Answer {
    change_headers(&call, BodyKind::Full).await
}

pub(crate) async fn patch_headers(call: Call) -> Answer {
    change_headers(&call, BodyKind::Partial).await
}

pub(crate) fn headers_of(target: &Target) -> Result<Headers, Refusal> {
    let headers = target.credentials.as_ref().ok_or(Fault::Undecryptable)?.headers.with_origins();
    Ok(headers.map(|(name, value, origin)| (name.to_owned(), (value.to_owned(), origin))).collect())
}

async fn change_headers(call: &Call, kind: BodyKind) -> Answer {
    let (app, given) = (call.app().await?, call.json::<HeadersIn>()?);
    for _ in 0..MOST_TRIES {
        let endpoint = call.endpoint(&app).await?.endpoint;
        let mut headers = match kind {
            BodyKind::Full => Headers::new(),
            BodyKind::Partial => headers_of(&*call.api.target_to_change(call.caller(), &endpoint).await?)?,
        };
        let named = || given.headers.keys().chain(given.delete_headers.iter().flatten());
        headers.retain(|name, _| !named().any(|named| named.trim().eq_ignore_ascii_case(name)));
        let set =
            given.headers.iter().filter_map(|(name, value)| Some((name.clone(), (value.clone()?, Some(Origin::Api)))));
        headers.extend(set);
        let mut change = EndpointIn::default().check(BodyKind::Partial, Origin::Api)?;
        set_headers(&mut change, headers)?;
        if let Some(svix) = &mut change.svix {
            svix.notes.as_of = Some(endpoint.updated_at);
        }
        match call.api.patch_endpoint(call.caller(), &endpoint.endpoint_key.to_string(), change).await {
            // It was changed since it was read.
            Err(error) if error.fault == Fault::EndpointNotFound => {}
            Err(error) => return Err(error.into()),
            Ok(_) => return no_content(),
        }
    }
    Err(Fault::Busy.into())
}
