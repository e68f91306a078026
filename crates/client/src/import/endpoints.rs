//! Gathering all that Svix tells of an application's endpoints. Its list has only a part of that.

use anyhow::{Context, Result};
use chrono::{DateTime, TimeDelta, Utc};
use serde_json::Value;

use super::id;
use super::source::Source;

/// For how long Svix may go on signing with a secret that was rotated.
const LONGEST_OVERLAP: TimeDelta = TimeDelta::days(7);
const SIGNATURE_HEADERS: [&str; 2] = ["svix-signature", "webhook-signature"];

/// Each as the server's import takes it.
pub async fn read(source: &Source, app: &str) -> Result<Vec<Value>> {
    let mut endpoints = source.all(&["app", app, "endpoint"], &[]).await?.context("it is no longer there")?;
    for endpoint in endpoints.iter_mut().filter(|endpoint| endpoint.is_object()) {
        let id = id(endpoint).to_owned();
        let path = |part: &'static str| ["app", app, "endpoint", id.as_str(), part];
        let required = async |part: &'static str| {
            source.get(&path(part), &[]).await?.with_context(|| format!("Svix gives no {part} for {id}"))
        };
        let (secret, headers) = (required("secret").await?, required("headers").await?);
        endpoint["secret"] = secret["key"].clone();
        endpoint["headers"] = headers["headers"].clone();
        endpoint["sensitive"] = headers["sensitive"].clone();

        let transformation = source.get_if_offered("transformation", &path("transformation"), &[]).await?;
        let has_code = transformation["code"].as_str().is_some_and(|code| !code.is_empty());
        endpoint["hasTransformation"] = (has_code && is_on(&transformation)).into();
        endpoint["hasOauth"] = uses(source, "OAuth", &path("oauth-config"), &path("oauth")).await?.into();
        endpoint["hasMtls"] = uses(source, "mutual TLS", &path("mtls-config"), &path("mtls")).await?.into();
        endpoint["caPem"] = source.get_if_offered("private CA", &path("ca"), &[]).await?["cert"].clone();
        let is_rotating =
            is_recent(&endpoint["updatedAt"]) && last_attempt_had_two_signatures(source, app, &id).await?;
        endpoint["isRotating"] = is_rotating.into();
    }
    Ok(endpoints)
}

/// Svix has two paths for such a feature, and neither is public, so a server may offer only one. `status` says whether it is
/// enabled, and `configuration` is not found unless it is.
async fn uses(source: &Source, feature: &'static str, status: &[&str], configuration: &[&str]) -> Result<bool> {
    match source.get_if_offered(feature, status, &[]).await? {
        Value::Null => Ok(is_on(&source.get_if_offered(feature, configuration, &[]).await?)),
        status => Ok(status["enabled"] == true),
    }
}

fn is_on(configuration: &Value) -> bool {
    configuration.is_object() && configuration["enabled"] != false
}

fn is_recent(time: &Value) -> bool {
    let time = time.as_str().and_then(|text| text.parse::<DateTime<Utc>>().ok());
    time.is_some_and(|time| Utc::now() - time < LONGEST_OVERLAP)
}

/// Svix never shows an old secret. Its hosted service does show the headers that it sent.
async fn last_attempt_had_two_signatures(source: &Source, app: &str, endpoint: &str) -> Result<bool> {
    let newest = [("limit", "1"), ("with_content", "false")];
    let attempts = source.get_if_offered("attempts", &["app", app, "attempt", "endpoint", endpoint], &newest).await?;
    let attempt = &attempts["data"][0];
    let Some(message) = attempt["msgId"].as_str().filter(|_| is_recent(&attempt["timestamp"])) else {
        return Ok(false);
    };
    let path = ["app", app, "msg", message, "attempt", id(attempt), "headers"];
    let headers = source.get_if_offered("sent headers", &path, &[]).await?;
    Ok(headers["sentHeaders"].as_object().into_iter().flatten().any(|(name, value)| {
        let is_signature = SIGNATURE_HEADERS.iter().any(|header| header.eq_ignore_ascii_case(name));
        is_signature && value.as_str().is_some_and(|signatures| signatures.split_whitespace().count() > 1)
    }))
}
