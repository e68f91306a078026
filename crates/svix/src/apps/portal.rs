//! Svix's app portal: a link to the dashboard, and a token for this API.

use carteiro_api::model::PortalRights;
use carteiro_core::limits::{check_name, check_range, too_many};
use chrono::TimeDelta;
use serde::Deserialize;
use serde_json::json;

use super::{AppIn, create_if_missing};
use crate::fields::check_identifiers;
use crate::http_layer::{Answer, Call, Refusal, no_content, ok, optional};

const LIFETIME: TimeDelta = TimeDelta::days(28);
const LONGEST_GRACE: TimeDelta = TimeDelta::days(3);
const MOST_FEATURE_FLAGS: usize = 100;
const MOST_SESSION_IDS: usize = 1000;
const SESSION_ID_CHARS: usize = 200;
/// A token has all rights or none but reading, so one that lacks any of these can only read.
const CAPABILITIES_TO_WRITE: [&str; 2] = ["ManageEndpoint", "CreateAttempts"];

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct AccessIn {
    application: Option<AppIn>,
    feature_flags: Option<Vec<String>>,
    read_only: Option<bool>,
    capabilities: Option<Vec<String>>,
    /// In seconds.
    expiry: Option<i64>,
    session_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ExpireIn {
    /// In how many seconds they end.
    expiry: Option<i64>,
    session_ids: Option<Vec<String>>,
}

pub(crate) async fn open(call: Call) -> Answer {
    let AccessIn { application, feature_flags, read_only, capabilities, expiry, session_id } =
        call.json_or_default()?;
    let expiry = expiry.unwrap_or(LIFETIME.num_seconds());
    check_range("expiry", expiry, 1, LIFETIME.num_seconds())?;
    check_identifiers("featureFlags", feature_flags.as_ref().filter(|flags| !flags.is_empty()), MOST_FEATURE_FLAGS)?;
    let session_id = session_id.as_deref().filter(|id| !id.is_empty());
    if let Some(id) = session_id {
        check_session_id("sessionId", id)?;
    }
    if let Some(new) = application
        && optional(call.app().await)?.is_none()
    {
        create_if_missing(&call, new).await?;
    }
    let may_write = capabilities
        .is_none_or(|given| CAPABILITIES_TO_WRITE.iter().all(|needed| given.iter().any(|one| one == needed)));
    let rights = PortalRights {
        read_only: read_only == Some(true) || !may_write,
        feature_flags: feature_flags.unwrap_or_default(),
    };
    let (app, lifetime) = (call.app().await?, TimeDelta::seconds(expiry));
    let (url, token) = call.api.open_portal(call.caller(), &app, rights, session_id, lifetime).await?;
    ok(json!({"url": url, "token": token}))
}

pub(crate) async fn close(call: Call) -> Answer {
    let portal =
        call.svix_caller.portal.as_ref().ok_or_else(|| Refusal::forbidden("Only a portal token can log out."))?;
    call.api.close_portal(call.caller(), portal).await?;
    no_content()
}

pub(crate) async fn expire_all(call: Call) -> Answer {
    let ExpireIn { expiry, session_ids } = call.json_or_default()?;
    let (grace, session_ids) = (expiry.unwrap_or_default(), session_ids.unwrap_or_default());
    check_range("expiry", grace, 0, LONGEST_GRACE.num_seconds())?;
    if session_ids.len() > MOST_SESSION_IDS {
        return Err(too_many("sessionIds", MOST_SESSION_IDS).into());
    }
    session_ids.iter().try_for_each(|id| check_session_id("sessionIds", id))?;
    call.api.expire_portals(call.caller(), &call.app().await?, &session_ids, TimeDelta::seconds(grace)).await?;
    no_content()
}

fn check_session_id(field: &str, id: &str) -> Result<(), Refusal> {
    if id.chars().count() > SESSION_ID_CHARS {
        return Err(Refusal::field(field, &format!("must have at most {SESSION_ID_CHARS} characters")));
    }
    Ok(check_name(field, id)?)
}
