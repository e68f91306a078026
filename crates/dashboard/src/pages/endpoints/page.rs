use askama::Template;
use axum::Extension;
use axum::extract::Path;
use carteiro_api::model::{Endpoint, EndpointLabel, Paging, Rate};
use carteiro_api::{EndpointPatch, Fault, Filters, Rotation};
use carteiro_core::{Rules, Signature, Status};
use chrono::{DateTime, TimeDelta, Utc};

use super::list;
use crate::pages::webhooks::list::Row;
use crate::pages::{PageResult, SignedIn, redirect_with_flash, refused, render};
use crate::request::viewer::Viewer;
use crate::response::notice::Notice;
use crate::response::problem::Problem;

const LATEST: Paging = Paging::Cursor { after: None, size: 5 };

#[derive(Template)]
#[template(path = "endpoints/page.html")]
struct EndpointPage<'a> {
    v: &'a Viewer,
    endpoint: Endpoint,
    label: EndpointLabel,
    rate: Option<Rate>,
    /// When each old secret stops signing, the oldest first.
    overlaps: Vec<DateTime<Utc>>,
    schedule: String,
    /// The header of the profile's signature, if that cannot be made with two secrets at once.
    single_signature: Option<String>,
    rows: Vec<Row>,
    notice: Option<Notice>,
    /// In the answer to the form that made it, and never again.
    secret: Option<String>,
}

impl EndpointPage<'_> {
    /// A backfill needs a start, so the link suggests the last week.
    fn backfill_link(&self) -> String {
        let (v, path) = (self.v, format!("/endpoints/{}/backfill", self.endpoint.endpoint_key));
        v.link_with(&path, "created_after", v.clock.field(&(v.clock.now - TimeDelta::days(7))))
    }
}

pub(crate) async fn show(Extension(v): SignedIn, Path(key): Path<String>) -> PageResult {
    draw_endpoint(&v, &key, Notice::of_redirect(&v), None).await
}

pub(crate) async fn act(Extension(v): SignedIn, Path(key): Path<String>) -> PageResult {
    match perform(&v, &key).await {
        Err(problem) => refused(&problem, draw_endpoint(&v, &key, Some(problem.notice(&v)), None).await),
        done => done,
    }
}

async fn perform(v: &Viewer, key: &str) -> PageResult {
    let (api, caller) = (&v.api, v.caller());
    match v.form.text("action") {
        "test" => {
            let attempt = api.test_endpoint(caller, key).await?;
            draw_endpoint(v, key, Some(Notice::of_attempt(v, &attempt, v.t("The test failed", "O teste falhou"))), None)
                .await
        }
        action @ ("enable" | "disable") => {
            let change = EndpointPatch { disabled: Some(action == "disable"), ..EndpointPatch::default() };
            api.patch_endpoint(caller, key, change).await?;
            redirect_with_flash(v, &v.address(), "done", if action == "enable" { "enabled" } else { "" })
        }
        "rotate" => {
            let rotation = Rotation { overlap_seconds: v.form.number("overlap_seconds")? };
            draw_endpoint(v, key, None, api.rotate_secret(caller, key, rotation).await?.secret).await
        }
        "delete" => {
            api.delete_endpoint(caller, key).await?;
            redirect_with_flash(v, &v.link("/endpoints"), "done", "deleted")
        }
        _ => Err(Problem::NoSuchPage),
    }
}

pub(super) async fn draw_endpoint(v: &Viewer, key: &str, notice: Option<Notice>, secret: Option<String>) -> PageResult {
    let row = list::Row::of(v, vec![v.api.endpoint(v.caller(), key).await?]).await?.pop();
    let list::Row { endpoint, label, rate } = row.ok_or(Fault::EndpointNotFound)?;
    let overlaps = v.api.secret_overlaps(v.caller(), key).await?;
    let rules = v.api.profile(v.caller(), &endpoint.profile).await?.rules;
    let schedule = in_words(v, &rules);
    let jwt = (rules.signature == Signature::Jwt).then(|| "Signature".to_owned());
    let single_signature = jwt.or(rules.hmac.filter(|hmac| hmac.separator.is_none()).map(|hmac| hmac.header));
    let filters = Filters { endpoint_key: Some(key.to_owned()), ..Filters::default() };
    let (rows, _) = Row::list(v, &filters, LATEST).await?;
    Ok(render(EndpointPage { v, endpoint, label, rate, overlaps, schedule, single_signature, rows, notice, secret }))
}

pub(super) fn redirect_after_saving(v: &Viewer, endpoint: &Endpoint) -> PageResult {
    redirect_with_flash(v, &v.endpoint_link(&endpoint.endpoint_key, ""), "done", "saved")
}

fn in_words(v: &Viewer, rules: &Rules) -> String {
    let gap = |&seconds: &u32| {
        let unit =
            [(86_400, "d"), (3600, "h"), (60, "min")].into_iter().find(|(size, _)| seconds > 0 && seconds % size == 0);
        let (size, name) = unit.unwrap_or((1, "s"));
        format!("{}\u{a0}{name}", seconds / size)
    };
    let gaps = rules.gaps_seconds.iter().map(gap).collect::<Vec<_>>().join(", ");
    let retries = match gaps.as_str() {
        "" => v.t("No retries", "Sem reenvios").to_owned(),
        gaps => format!("{} {gaps}", v.t("Retries after", "Reenvia após")),
    };
    format!("{} {}\u{a0}s. {retries}.", v.t("Waits up to", "Espera até"), rules.timeout_seconds)
}
