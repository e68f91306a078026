//! Gathering all that Svix tells of an application's endpoints. Its list has only a part of that.

use anyhow::{Context, Result};
use chrono::{DateTime, TimeDelta, Utc};
use serde_json::Value;

use super::id;
use super::source::Source;

/// For how long Svix may go on signing with a secret that was rotated.
const LONGEST_OVERLAP: TimeDelta = TimeDelta::days(7);
const SIGNATURE_HEADERS: [&str; 2] = ["svix-signature", "webhook-signature"];

/// Each as the server's import takes it. What Svix refuses to show is left out, so that it is not taken for a no.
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
        let has_code = |it: &Value| it["code"].as_str().is_some_and(|code| !code.is_empty());
        let oauth = uses(source, "OAuth", &path("oauth-config"), &path("oauth")).await?;
        let mtls = uses(source, "mutual TLS", &path("mtls-config"), &path("mtls")).await?;
        let ca = source.get_if_offered("private CA", &path("ca"), &[]).await?;
        let is_rotating = if is_recent(&endpoint["updatedAt"]) {
            last_attempt_had_two_signatures(source, app, &id).await?
        } else {
            Some(false)
        };
        let answers = [
            ("hasTransformation", transformation.map(|it| Value::Bool(has_code(&it) && is_on(&it)))),
            ("hasOauth", oauth.map(Value::Bool)),
            ("hasMtls", mtls.map(Value::Bool)),
            ("caPem", ca.map(|ca| ca["cert"].clone())),
            ("isRotating", is_rotating.map(Value::Bool)),
        ];
        for (member, answer) in answers {
            if let Some(answer) = answer {
                endpoint[member] = answer;
            }
        }
    }
    Ok(endpoints)
}

/// Svix has two paths for such a feature, and neither is public, so a server may offer only one. `status` says whether it is
/// enabled, and `configuration` is not found unless it is.
async fn uses(source: &Source, feature: &'static str, status: &[&str], configuration: &[&str]) -> Result<Option<bool>> {
    let status = source.get_if_offered(feature, status, &[]).await?;
    if let Some(status) = status.as_ref().filter(|status| !status.is_null()) {
        return Ok(Some(status["enabled"] == true));
    }
    Ok(match source.get_if_offered(feature, configuration, &[]).await? {
        // The path that this server offers may be the one that it refused.
        Some(Value::Null) if status.is_none() => None,
        configuration => configuration.as_ref().map(is_on),
    })
}

fn is_on(configuration: &Value) -> bool {
    configuration.is_object() && configuration["enabled"] != false
}

fn is_recent(time: &Value) -> bool {
    let time = time.as_str().and_then(|text| text.parse::<DateTime<Utc>>().ok());
    time.is_some_and(|time| Utc::now() - time < LONGEST_OVERLAP)
}

/// Svix never shows an old secret. Its hosted service does show the headers that it sent.
async fn last_attempt_had_two_signatures(source: &Source, app: &str, endpoint: &str) -> Result<Option<bool>> {
    let (path, newest) = (["app", app, "attempt", "endpoint", endpoint], [("limit", "1"), ("with_content", "false")]);
    let Some(attempts) = source.get_if_offered("attempts", &path, &newest).await? else { return Ok(None) };
    let attempt = &attempts["data"][0];
    let Some(message) = attempt["msgId"].as_str().filter(|_| is_recent(&attempt["timestamp"])) else {
        return Ok(Some(false));
    };
    let path = ["app", app, "msg", message, "attempt", id(attempt), "headers"];
    let Some(headers) = source.get_if_offered("sent headers", &path, &[]).await? else { return Ok(None) };
    Ok(Some(headers["sentHeaders"].as_object().into_iter().flatten().any(|(name, value)| {
        let is_signature = SIGNATURE_HEADERS.iter().any(|header| header.eq_ignore_ascii_case(name));
        is_signature && value.as_str().is_some_and(|signatures| signatures.split_whitespace().count() > 1)
    })))
}
