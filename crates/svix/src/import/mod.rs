//! The two routes behind `carteiro import svix`. Each takes an object as Svix shows it, brings the copy up to date, and
//! says what it did.

mod endpoints;
mod merge;

use carteiro_api::Fault;
use carteiro_api::model::App;
use carteiro_core::TenantKey;
use carteiro_core::svix::{APP_PREFIX, Ksuid};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::merge::Merge;
use crate::apps::{self, AppIn};
use crate::event_types::{self, EventTypeIn};
use crate::fields::BodyKind;
use crate::http_layer::{Answer, Call, Refusal, ok, optional};

const APP: &[&str] = &["name", "uid", "rateLimit", "metadata"];
const EVENT_TYPE: &[&str] = &["description", "archived", "deprecated", "schemas", "featureFlags", "groupName"];

#[derive(Deserialize)]
struct AppWithEndpoints {
    app: Value,
    /// Each also has its `secret`, its `headers`, and the names of those that are `sensitive`.
    endpoints: Vec<Value>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Created,
    Updated,
    Unchanged,
    Deleted,
    Skipped,
}

/// What became of one object.
#[derive(Serialize)]
struct Report {
    kind: &'static str,
    id: String,
    outcome: Outcome,
    /// What a person should know. Never a secret.
    remarks: Vec<String>,
}

impl Report {
    fn new(kind: &'static str, id: &Value) -> Self {
        Self { kind, id: id.as_str().unwrap_or_default().to_owned(), outcome: Outcome::Skipped, remarks: Vec::new() }
    }

    /// A refusal that is about the object skips it. Any other ends the request.
    fn end(mut self, outcome: Result<Outcome, Refusal>) -> Result<Self, Refusal> {
        match outcome {
            Ok(outcome) => self.outcome = outcome,
            Err(refusal) if refusal.status.is_server_error() || refusal.fault == Some(Fault::UpgradeUnfinished) => {
                return Err(refusal);
            }
            Err(refusal) if refusal.fault == Some(Fault::Taken) && refusal.detail.contains("uid") => {
                let remedy = "Change or clear the uid of that one, and import again.";
                self.remarks = vec![format!("Not imported: another {} in Carteiro has its uid. {remedy}", self.kind)];
            }
            Err(refusal) => self.remarks = vec![format!("Not imported: {}", refusal.detail)],
        }
        Ok(self)
    }

    fn ksuid(&self, prefix: &str) -> Result<Ksuid, Refusal> {
        Ksuid::parse(prefix, &self.id)
            .ok_or_else(|| Refusal::field("id", &format!("must be {prefix} and 27 letters or digits")))
    }
}

pub(crate) async fn app(call: Call) -> Answer {
    let (AppWithEndpoints { app: theirs, endpoints }, dry_run) = (call.json()?, call.query.flag("dry_run", false)?);
    let (mut report, mut app) = (Report::new("application", &theirs["id"]), None);
    let outcome = save_app(&call, &theirs, &mut app, &mut report, dry_run).await;
    let report = report.end(outcome)?;
    // One whose own change was refused still has its endpoints brought up to date.
    let mut reports = match app.is_some() || report.outcome == Outcome::Created {
        true => endpoints::import(&call, app.as_ref(), &endpoints, dry_run).await?,
        false => endpoints.iter().map(|endpoint| Report::new("endpoint", &endpoint["id"])).collect(),
    };
    reports.insert(0, report);
    ok(reports)
}

/// Leaves the application in `app`, if it now exists.
async fn save_app(
    call: &Call,
    theirs: &Value,
    app: &mut Option<App>,
    report: &mut Report,
    dry_run: bool,
) -> Result<Outcome, Refusal> {
    let (api, caller, id) = (&call.api, call.caller(), report.ksuid(APP_PREFIX)?);
    *app = optional(api.app(caller, &TenantKey(id.key).into()).await.map_err(Refusal::from))?;
    if app.is_none() && api.was_closed_or_erased(caller, TenantKey(id.key)).await? {
        return Err(Refusal::conflict("it was deleted in Carteiro."));
    }
    let merge = Merge::new(APP, theirs, app.as_ref().map(|app| (apps::shown(app), &app.notes)), &mut report.remarks);
    if !merge::field(theirs, "rateLimit").is_null() {
        report.remarks.push("Its rate limit is kept but not applied. Give each of its endpoints one.".to_owned());
    }
    let (fields, notes) =
        merge.body::<AppIn>()?.check(if app.is_some() { BodyKind::Partial } else { BodyKind::Full })?;
    match &*app {
        _ if dry_run => api.check_app(caller, &fields, app.as_ref()).await?,
        None => *app = Some(api.create_app(caller, id, fields, merge.noted(notes)).await?),
        Some(saved) if merge.must_save() => drop(api.update_app(caller, saved, fields, merge.noted(notes)).await?),
        Some(_) => {}
    }
    Ok(merge.outcome())
}

pub(crate) async fn event_type(call: Call) -> Answer {
    let (theirs, dry_run) = (call.json::<Value>()?, call.query.flag("dry_run", false)?);
    let mut report = Report::new("event type", &theirs["name"]);
    let outcome = save_event_type(&call, &theirs, &mut report, dry_run).await;
    ok([report.end(outcome)?])
}

async fn save_event_type(call: &Call, theirs: &Value, report: &mut Report, dry_run: bool) -> Result<Outcome, Refusal> {
    let saved = optional(event_types::named(call, &report.id).await)?;
    if saved.is_none() && call.api.was_event_type_deleted(call.caller(), &report.id).await? {
        return Err(Refusal::conflict("it was deleted in Carteiro."));
    }
    let ours = saved.as_ref().map(|saved| (event_types::shown(saved), &saved.notes));
    let merge = Merge::new(EVENT_TYPE, theirs, ours, &mut report.remarks);
    let (fields, notes) = merge.body::<EventTypeIn>()?.check(BodyKind::Partial)?;
    call.api.check_event_type(&report.id, &fields)?;
    if merge.must_save() && !dry_run {
        call.api.save_event_type(call.caller(), &report.id, saved.is_none(), fields, &merge.noted(notes)).await?;
    }
    Ok(merge.outcome())
}
