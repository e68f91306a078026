//! Importing an application's endpoints. A secret or a header's value has no digest: it says itself where it was set.

use std::collections::BTreeMap;

use carteiro_api::Fault;
use carteiro_api::model::{App, SvixEndpoint, Target};
use carteiro_core::limits::ENDPOINTS_PER_TENANT;
use carteiro_core::svix::{ENDPOINT_PREFIX, Origin};
use carteiro_core::{EndpointKey, Secrets};
use serde_json::{Value, json};

use super::merge::{Merge, field, is_as_imported};
use super::{Outcome, Report};
use crate::endpoints::credentials::{OVERLAP, headers_of};
use crate::endpoints::input::{self, EndpointIn, Headers, set_headers};
use crate::endpoints::{id, shown};
use crate::fields::BodyKind;
use crate::http_layer::{Call, Refusal};

const FIELDS: &[&str] = &["url", "description", "uid", "disabled", "filterTypes", "channels", "rateLimit", "metadata"];

/// `app` is `None` in a dry run for a new application.
pub(super) async fn import(
    call: &Call,
    app: Option<&App>,
    given: &[Value],
    dry_run: bool,
) -> Result<Vec<Report>, Refusal> {
    let (mut reports, saved) = (Vec::new(), if let Some(app) = app { app.endpoints().await? } else { Vec::new() });
    let is_gone =
        |ours: &&SvixEndpoint| ours.notes["imported"].is_object() && !given.iter().any(|it| it["id"] == id(ours));
    // First, since another may have taken its uid.
    for ours in saved.iter().filter(is_gone) {
        let mut report = Report::new("endpoint", &id(ours).into());
        let outcome = delete(call, ours, &mut report, dry_run).await;
        reports.push(report.end(outcome)?);
    }
    let mut count = saved.len() - reports.iter().filter(|report| report.outcome == Outcome::Deleted).count();
    for theirs in given {
        let mut report = Report::new("endpoint", &theirs["id"]);
        let outcome = match saved.iter().find(|ours| id(ours) == report.id) {
            None if count >= ENDPOINTS_PER_TENANT => {
                Err(Refusal::conflict("an application may have at most 100 endpoints."))
            }
            ours => save(call, (app, ours), theirs, &mut report, dry_run).await,
        };
        count += usize::from(matches!(outcome, Ok(Outcome::Created)));
        reports.push(report.end(outcome)?);
    }
    Ok(reports)
}

async fn delete(call: &Call, ours: &SvixEndpoint, report: &mut Report, dry_run: bool) -> Result<Outcome, Refusal> {
    let (shown, target) = (shown(ours), call.api.target_to_change(call.caller(), &ours.endpoint).await?);
    let origins = headers_of(&target)?.into_values().map(|(_, origin)| origin).chain([secrets_of(&target)?.origin()]);
    if !origins.into_iter().all(|origin| origin == Some(Origin::Import))
        || !FIELDS.iter().all(|name| is_as_imported(&field(&shown, name), &ours.notes["imported"][name]))
    {
        report.remarks.push("Svix no longer has it, but it was changed in Carteiro, and so stays.".to_owned());
        return Ok(Outcome::Unchanged);
    }
    if !dry_run {
        call.api.delete_endpoint(call.caller(), &ours.endpoint.endpoint_key.to_string()).await?;
    }
    Ok(Outcome::Deleted)
}

async fn save(
    call: &Call,
    (app, ours): (Option<&App>, Option<&SvixEndpoint>),
    theirs: &Value,
    report: &mut Report,
    dry_run: bool,
) -> Result<Outcome, Refusal> {
    let (api, caller, ksuid) = (&call.api, call.caller(), report.ksuid(ENDPOINT_PREFIX)?);
    let secret = input::secret("its secret", theirs["secret"].as_str().unwrap_or_default())?;
    let target = match (app, ours) {
        (_, Some(ours)) => Some(api.target_to_change(caller, &ours.endpoint).await?),
        (Some(app), None) if app.has_deleted_endpoint(EndpointKey(ksuid.key)).await? => {
            return Err(Refusal::conflict("it was deleted in Carteiro."));
        }
        _ => None,
    };
    let had = target.as_deref().map(headers_of).transpose()?.unwrap_or_default();
    let earlier = ours.map_or(&Value::Null, |ours| &ours.notes["imported"]["headers"]);
    let (headers, names, hidden) = merge_headers(&had, theirs, earlier);
    let mut theirs = theirs.clone();
    theirs["disabled"] = (theirs["disabled"] == true || !hidden.is_empty()).into();
    if !hidden.is_empty() {
        report.remarks.push(format!(
            "Svix will not reveal these headers: {}. It is imported disabled: set them, then enable it.",
            hidden.join(", ")
        ));
    }
    let mut merge = Merge::new(FIELDS, &theirs, ours.map(|ours| (shown(ours), &ours.notes)), &mut report.remarks);
    merge.imported["headers"] = json!(names);
    if ours.is_none() {
        merge.change.extend([("secret".to_owned(), json!(secret)), ("version".to_owned(), theirs["version"].clone())]);
    }
    let mut change = merge
        .body::<EndpointIn>()?
        .check(if ours.is_some() { BodyKind::Partial } else { BodyKind::Full }, Origin::Import)?;
    let new_headers = headers != had;
    if new_headers {
        set_headers(&mut change, headers)?;
    }
    if let Some(svix) = &mut change.svix {
        (svix.notes.notes, svix.notes.as_of) =
            (merge.noted(svix.notes.notes.take()), ours.map(|it| it.endpoint.updated_at));
    }
    let other_secret = target.as_deref().map(secrets_of).transpose()?.filter(|ours| ours.current() != secret);
    let rotates = other_secret.is_some_and(|ours| ours.origin() == Some(Origin::Import));
    if other_secret.is_some() && !rotates {
        report.remarks.push("Its secret was changed in Carteiro, and so is left as it is here.".to_owned());
    }
    match (app.filter(|_| !dry_run), ours) {
        (None, _) => api.check_endpoint(change)?,
        (Some(app), None) => input::add(call, app, ksuid, change).await?,
        (Some(_), Some(SvixEndpoint { endpoint, .. })) => {
            if new_headers || merge.must_save() {
                api.patch_endpoint(caller, &endpoint.endpoint_key.to_string(), change).await?;
            }
            if rotates {
                api.rotate_secret_to(caller, endpoint, Secrets::adopt(secret)?.set_in(Origin::Import), OVERLAP).await?;
            }
        }
    }
    Ok(if ours.is_some() && (new_headers || rotates) { Outcome::Updated } else { merge.outcome() })
}

/// Gives the headers that the endpoint is to have, the names that Svix shows, and the names that it hides and the
/// endpoint lacks. One that is among the `earlier` names, and that the endpoint lacks, was removed in Carteiro.
fn merge_headers(had: &Headers, theirs: &Value, earlier: &Value) -> (Headers, Vec<String>, Vec<String>) {
    let given: BTreeMap<String, String> = serde_json::from_value(theirs["headers"].clone()).unwrap_or_default();
    let mut hidden: Vec<String> = serde_json::from_value(theirs["sensitive"].clone()).unwrap_or_default();
    let has = |headers: &Headers, name: &str| headers.keys().any(|other| other.eq_ignore_ascii_case(name));
    let mut headers = had.clone();
    headers.retain(|name, (_, origin)| {
        *origin != Some(Origin::Import) || hidden.iter().any(|it| it.eq_ignore_ascii_case(name))
    });
    for (name, value) in &given {
        let was_removed = !has(had, name) && earlier.as_array().is_some_and(|names| names.contains(&json!(name)));
        if !was_removed && !has(&headers, name) {
            headers.insert(name.clone(), (value.trim().to_owned(), Some(Origin::Import)));
        }
    }
    hidden.retain(|name| !has(&headers, name));
    (headers, given.into_keys().collect(), hidden)
}

fn secrets_of(target: &Target) -> Result<&Secrets, Refusal> {
    Ok(&target.credentials.as_ref().ok_or(Fault::Undecryptable)?.secrets)
}
