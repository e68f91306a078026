//! Svix's app portal: a link to the dashboard, and a token for this API.

use carteiro_api::model::PortalRights;
use carteiro_core::limits::check_range;
use chrono::TimeDelta;
use serde::Deserialize;
use serde_json::json;

use crate::apps::{self, AppIn};
use crate::call::{Answer, Call, no_content, ok};
use crate::fields::check_words;
use crate::refusal::{Refusal, optional};

const LIFETIME: TimeDelta = TimeDelta::days(28);

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct AccessIn {
    application: Option<AppIn>,
    feature_flags: Option<Vec<String>>,
    read_only: Option<bool>,
    capabilities: Option<Vec<String>>,
    /// In seconds.
    expiry: Option<i64>,
}

pub(crate) async fn open(call: Call) -> Answer {
    let AccessIn { application, feature_flags, read_only, capabilities, expiry } = call.json_or_default()?;
    let expiry = expiry.unwrap_or(LIFETIME.num_seconds());
    check_range("expiry", expiry, 1, LIFETIME.num_seconds())?;
    check_words("featureFlags", feature_flags.as_ref().filter(|flags| !flags.is_empty()), 100)?;
    if let Some(new) = application
        && optional(call.app().await)?.is_none()
    {
        apps::add_named(&call, new).await?;
    }
    // A token has all rights or none but reading, so one that is to have only some gets the fewer.
    let has = |wanted: &&str| capabilities.as_ref().is_none_or(|given| given.iter().any(|one| one == wanted));
    let read_only = read_only == Some(true) || !["ManageEndpoint", "CreateAttempts"].iter().all(has);
    let rights = PortalRights { read_only, feature_flags: feature_flags.unwrap_or_default() };
    let (url, token) =
        call.api.open_portal(call.caller(), &call.app().await?, rights, TimeDelta::seconds(expiry)).await?;
    ok(json!({"url": url, "token": token}))
}

pub(crate) async fn close(call: Call) -> Answer {
    let portal = call.visitor.portal.as_ref().ok_or_else(|| Refusal::forbidden("Only a portal token can log out."))?;
    call.api.close_portal(call.caller(), portal).await?;
    no_content()
}
