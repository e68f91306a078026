//! Importing an application's endpoints.

use carteiro_api::model::{App, ImportHold, SvixEndpoint, Target, lack};
use carteiro_api::{EndpointPatch, Fault};
use carteiro_core::limits::ENDPOINTS_PER_TENANT;
use carteiro_core::svix::{ENDPOINT_PREFIX, Origin};
use carteiro_core::{EndpointKey, Secrets, Signing};
use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

use super::gaps::{self, Gap};
use super::headers;
use super::merge::{Merge, field, is_as_imported};
use super::report::{Outcome, Report};
use crate::endpoints::credentials::{LONGEST_OVERLAP, headers_of};
use crate::endpoints::input::{self, EndpointIn, Headers, set_headers};
use crate::endpoints::{id, shown};
use crate::fields::BodyKind;
use crate::http_layer::{Call, Refusal, parse_time};

const FIELDS: &[&str] =
    &["url", "description", "uid", "disabled", "filterTypes", "channels", "rateLimit", "metadata", "caPem"];
/// Svix sets `updatedAt` a moment after `createdAt`.
const TIME_TO_CREATE: TimeDelta = TimeDelta::seconds(1);

/// `app` is `None` in a dry run for a new application.
pub(super) async fn import(
    call: &Call,
    app: Option<&App>,
    given: &[Value],
    dry_run: bool,
) -> Result<Vec<Report>, Refusal> {
    let saved = if let Some(app) = app { app.endpoints().await? } else { Vec::new() };
    let is_gone =
        |ours: &&SvixEndpoint| ours.notes["imported"].is_object() && !given.iter().any(|it| it["id"] == id(ours));
    let mut reports = Vec::new();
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
            Some(ours) => update(call, ours, theirs.clone(), &mut report, dry_run).await,
            None if count >= ENDPOINTS_PER_TENANT => {
                Err(Refusal::conflict(&format!("an application may have at most {ENDPOINTS_PER_TENANT} endpoints.")))
            }
            None => create(call, app, theirs.clone(), &mut report, dry_run).await,
        };
        count += usize::from(matches!(outcome, Ok(Outcome::Created)));
        reports.push(report.end(outcome)?);
    }
    Ok(reports)
}

async fn delete(call: &Call, ours: &SvixEndpoint, report: &mut Report, dry_run: bool) -> Result<Outcome, Refusal> {
    let (fields, target) = (comparable(ours), call.api.target_to_change(call.caller(), &ours.endpoint).await?);
    let origins = headers_of(&target)?.into_values().map(|(_, origin)| origin).chain([secrets_of(&target)?.origin()]);
    if !origins.into_iter().all(|origin| origin == Some(Origin::Import))
        || !FIELDS.iter().all(|name| is_as_imported(&field(&fields, name), &ours.notes["imported"][name]))
    {
        report.remarks.push("Svix no longer has it, but it was changed in Carteiro, and so stays.".to_owned());
        return Ok(Outcome::Unchanged);
    }
    if !dry_run {
        call.api.delete_endpoint(call.caller(), &ours.endpoint.endpoint_key.to_string()).await?;
    }
    Ok(Outcome::Deleted)
}

async fn create(
    call: &Call,
    app: Option<&App>,
    mut theirs: Value,
    report: &mut Report,
    dry_run: bool,
) -> Result<Outcome, Refusal> {
    let ksuid = report.ksuid(ENDPOINT_PREFIX)?;
    if let Some(app) = app
        && app.has_deleted_endpoint(EndpointKey(ksuid.key)).await?
    {
        return Ok(report.deleted_here());
    }
    let gaps = gaps::take_from(&call.api, &mut theirs);
    let mut merge = Merge::new(FIELDS, &theirs, None, &mut report.remarks);
    merge.change.insert("version".to_owned(), theirs["version"].clone());
    let is_disabled = theirs["disabled"] == true;
    let hold = ImportHold { lacks: lacks_of(&gaps), is_held: !is_disabled && !gaps.is_empty() };
    explain(&hold, &gaps, report);
    if !hold.lacks.iter().any(|lacking| lacking == lack::SECRET) {
        report.remarks.extend(possible_rotation(&theirs));
    }

    let mut change = change_of(&mut merge, &theirs, &gaps, BodyKind::Full)?;
    set_headers(&mut change, headers::merge(&Headers::new(), &theirs, &Value::Null))?;
    set_hold(&mut change, hold, is_disabled);
    let signing = if theirs["isEd25519"] == true { Signing::Ed25519 } else { Signing::Hmac };
    change.secret = Some(match theirs["secret"].as_str() {
        Some(secret) => secret.to_owned(),
        None => Secrets::generate_for(signing)?.current().to_owned(),
    });
    match app.filter(|_| !dry_run) {
        Some(app) => input::add(call, app, ksuid, change).await?,
        None => call.api.check_endpoint(change)?,
    }
    Ok(Outcome::Created)
}

async fn update(
    call: &Call,
    ours: &SvixEndpoint,
    mut theirs: Value,
    report: &mut Report,
    dry_run: bool,
) -> Result<Outcome, Refusal> {
    let (api, caller, endpoint, last_import) = (&call.api, call.caller(), &ours.endpoint, &ours.notes["imported"]);
    let target = api.target_to_change(caller, endpoint).await?;
    let (secrets, old_headers) = (secrets_of(&target)?, headers_of(&target)?);
    let (lacks_secret, has_own_secret) =
        (endpoint.lacks.iter().any(|lacking| lacking == lack::SECRET), secrets.origin() != Some(Origin::Import));
    if !lacks_secret {
        // An earlier run brought the secret that is being replaced.
        theirs["isRotating"] = false.into();
    }
    let mut gaps = gaps::take_from(api, &mut theirs);
    gaps::keep_unanswered(&mut gaps, &theirs, last_import);
    let fields = comparable(ours);
    let is_ca_known = theirs.get("caPem").is_some();
    let known: Vec<_> = FIELDS.iter().copied().filter(|name| is_ca_known || *name != "caPem").collect();
    let mut merge = Merge::new(&known, &theirs, Some((fields.clone(), &ours.notes)), &mut report.remarks);

    // A gap that an earlier run found, and that is no longer among the lacks, was filled or waived in Carteiro.
    let has_own_url = endpoint.url != gaps::REFUSED_URL && !merge.change.contains_key("url");
    let is_open = |gap: &&Gap| {
        let is_new = !gaps::was_found(&gap.lack, last_import);
        endpoint.lacks.contains(&gap.lack) || (is_new && !gap.is_filled_in(endpoint, has_own_url, has_own_secret))
    };
    let lacks = lacks_of(gaps.iter().filter(is_open));
    let is_disabled = *merge.change.get("disabled").unwrap_or(&fields["disabled"]) == true;
    let awaits_enabling = endpoint.held_by_import && endpoint.lacks.is_empty();
    let hold = ImportHold { is_held: !is_disabled && (awaits_enabling || !lacks.is_empty()), lacks };
    explain(&hold, &gaps, report);

    let mut change = change_of(&mut merge, &theirs, &gaps, BodyKind::Partial)?;
    let new_headers = headers::merge(&old_headers, &theirs, &last_import["headers"]);
    let mut has_changed = new_headers != old_headers;
    if has_changed {
        set_headers(&mut change, new_headers)?;
    }
    has_changed |= hold.lacks != endpoint.lacks || hold.is_held != endpoint.held_by_import;
    set_hold(&mut change, hold, is_disabled);
    change.disabled = change.disabled.filter(|disabled| *disabled != endpoint.disabled);
    if let Some(svix) = &mut change.svix {
        svix.notes.as_of = Some(endpoint.updated_at);
    }
    let mut rotation = None;
    match theirs["secret"].as_str().filter(|secret| *secret != secrets.current()) {
        Some(_) if has_own_secret => {
            report.remarks.push("Its secret was changed in Carteiro, and so is left as it is here.".to_owned());
        }
        // No receiver has relied on the one that stood in for it.
        Some(secret) if lacks_secret => change.secret = Some(secret.to_owned()),
        Some(secret) => rotation = Some(Secrets::adopt(secret.to_owned())?.set_in(Origin::Import)),
        None => {}
    }
    has_changed |= change.secret.is_some();
    let outcome = if has_changed || rotation.is_some() { Outcome::Updated } else { merge.outcome() };

    if dry_run {
        api.check_endpoint(change)?;
        return Ok(outcome);
    }
    if has_changed || merge.must_save() {
        api.patch_endpoint(caller, &endpoint.endpoint_key.to_string(), change).await?;
    }
    if let Some(next) = rotation {
        // Svix does not say how long it keeps the old one.
        api.rotate_secret_to(caller, endpoint, next, LONGEST_OVERLAP).await?;
    }
    Ok(outcome)
}

/// Its fields as Svix would give them. To be held is not to be disabled.
fn comparable(ours: &SvixEndpoint) -> Value {
    let mut fields = shown(ours);
    fields["disabled"] = (ours.endpoint.disabled && !ours.endpoint.held_by_import).into();
    fields["caPem"] = json!(ours.endpoint.ca_pem);
    fields
}

/// The merged fields, with the notes that the next run compares with.
fn change_of(merge: &mut Merge, theirs: &Value, gaps: &[Gap], kind: BodyKind) -> Result<EndpointPatch, Refusal> {
    merge.imported["headers"] = json!(Vec::from_iter(headers::revealed(theirs).into_keys()));
    merge.imported["gaps"] = json!(lacks_of(gaps));
    let mut change = merge.body::<EndpointIn>()?.check(kind, Origin::Import)?;
    change.ca_pem = merge.change.get("caPem").map(|roots| roots.as_str().map(str::to_owned));
    if let Some(svix) = &mut change.svix {
        svix.notes.notes = merge.with_import_notes(svix.notes.notes.take());
    }
    Ok(change)
}

fn set_hold(change: &mut EndpointPatch, hold: ImportHold, is_disabled: bool) {
    change.disabled = Some(is_disabled || hold.is_held);
    if let Some(svix) = &mut change.svix {
        svix.hold = Some(hold);
    }
}

fn lacks_of<'a>(gaps: impl IntoIterator<Item = &'a Gap>) -> Vec<String> {
    gaps.into_iter().map(|gap| gap.lack.clone()).collect()
}

fn explain(hold: &ImportHold, gaps: &[Gap], report: &mut Report) {
    report.held = hold.is_held;
    report.remarks.extend(gaps.iter().filter(|gap| hold.lacks.contains(&gap.lack)).map(|gap| gap.advice.clone()));
    report.remarks.dedup();
    if hold.is_held {
        report.remarks.push("Its messages are held until it is enabled.".to_owned());
    }
}

/// Svix's open-source server shows a rotation only as a recent change to the endpoint.
fn possible_rotation(theirs: &Value) -> Option<String> {
    let time = |name: &str| theirs[name].as_str().and_then(parse_time);
    let (created_at, updated_at) = (time("createdAt")?, time("updatedAt")?);
    let is_recent = updated_at - created_at > TIME_TO_CREATE && Utc::now() - updated_at < LONGEST_OVERLAP;
    is_recent.then(|| {
        format!(
            "It was changed in Svix at {}. If that was a rotation of its secret, only the new one signs here, so switch \
             after the old one has ended.",
            updated_at.format("%Y-%m-%d %H:%M UTC")
        )
    })
}

fn secrets_of(target: &Target) -> Result<&Secrets, Refusal> {
    Ok(&target.credentials.as_ref().ok_or(Fault::Undecryptable)?.secrets)
}
