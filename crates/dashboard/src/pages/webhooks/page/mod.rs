//! One webhook: where it stands, its attempts and its body.

mod next_step;
mod redelivery;

use askama::Template;
use axum::Extension;
use axum::extract::Path;
use axum::response::IntoResponse;
use carteiro_api::model::EndpointLabel;
use carteiro_api::{Fault, Prospects, Seen};
use carteiro_core::{Attempt, Stage, Status, Webhook};

use super::receipt;
use crate::pages::{PageResult, SignedIn, redirect, redirect_with_flash, refused, render};
use crate::request::viewer::Viewer;
use crate::response::json;
use crate::response::notice::Notice;
use crate::response::problem::Problem;

/// A browser is slow to wrap much more.
const SHOWN_BYTES: usize = 64 << 10;
/// Of the body that each attempt kept.
const SENT_BYTES: i32 = 4 << 10;

#[derive(Template)]
#[template(path = "webhooks/page.html")]
struct WebhookPage<'a> {
    v: &'a Viewer,
    webhook: &'a Webhook,
    /// The earlier one of its ordering key that it waits for.
    awaited: Option<Webhook>,
    endpoint: EndpointLabel,
    /// Newest first.
    attempts: Vec<Attempt>,
    prospects: Prospects,
    body: Body<'a>,
    notice: Option<Notice>,
}

struct Body<'a> {
    shown: &'a str,
    bytes: i64,
    is_cut: bool,
}

/// What the stored body has to do with what the receiver got.
#[derive(PartialEq)]
enum BodyKind {
    Sent,
    NotSent,
    BeforeTemplate,
    Removed,
}

#[derive(Template)]
#[template(path = "webhooks/raw_body.html")]
struct RawBodyPage<'a> {
    v: &'a Viewer,
    webhook: &'a Webhook,
    body: &'a str,
}

pub(crate) async fn show(Extension(v): SignedIn, Path(key): Path<String>) -> PageResult {
    match page(&v, &key, Notice::of_redirect(&v)).await {
        Err(Problem::Refused(error)) if error.fault == Fault::WebhookNotFound && v.api.has_archive() => {
            receipt::page(&v, &key).await
        }
        drawn => drawn,
    }
}

pub(crate) async fn act(Extension(v): SignedIn, Path(key): Path<String>) -> PageResult {
    let done = match v.form.text("action") {
        "redeliver" => {
            let seen = Seen {
                status: v.form.text("status").parse().ok(),
                number_of_attempts: v.form.text("number_of_attempts").parse().ok(),
                total_attempts: v.form.text("total_attempts").parse().ok(),
            };
            v.api.redeliver(v.caller(), &key, seen).await.map(|attempt| ("attempt", attempt.number.to_string()))
        }
        "cancel" => v.api.cancel(v.caller(), &key).await.map(|_| ("done", "cancelled".to_owned())),
        _ => return Err(Problem::NoSuchPage),
    };
    match done.map_err(Problem::from) {
        Ok((name, value)) => redirect_with_flash(&v, &v.address(), name, value),
        Err(problem) => refused(&problem, page(&v, &key, Some(problem.notice(&v))).await),
    }
}

/// As plain text, which a browser neither reformats nor runs. A frame gets a page, since only that can hide itself from
/// the browser's next user.
pub(crate) async fn raw_body(Extension(v): SignedIn, Path(key): Path<String>) -> PageResult {
    let webhook = &v.api.webhook(v.caller(), &key).await?;
    if webhook.redacted_at.is_some() {
        return redirect(&v.webhook_link(&webhook.webhook_key));
    }
    let body = body_of(webhook);
    Ok(if v.is_embedded() { render(RawBodyPage { v: &v, webhook, body }) } else { body.to_owned().into_response() })
}

async fn page(v: &Viewer, key: &str, notice: Option<Notice>) -> PageResult {
    let webhook = &v.api.webhook(v.caller(), key).await?;
    let awaited = v.api.awaited(v.caller(), key).await?;
    let attempts = v.api.latest_attempts(v.caller(), key, SENT_BYTES).await?;
    let mut labels = v.api.endpoint_labels(v.caller(), &[webhook.endpoint_key]).await?;
    let endpoint = labels.remove(&webhook.endpoint_key).ok_or(Fault::WebhookNotFound)?;
    let prospects = v.api.prospects(v.caller(), key).await?;
    let whole = body_of(webhook);
    let body =
        Body { shown: json::start(whole, SHOWN_BYTES), bytes: whole.len() as i64, is_cut: whole.len() > SHOWN_BYTES };
    let mut page = WebhookPage { v, webhook, awaited, endpoint, attempts, prospects, body, notice };
    page.notice = page.notice.take().or_else(|| page.redelivered());
    Ok(render(page))
}

fn body_of(webhook: &Webhook) -> &str {
    webhook.webhook_data.as_deref().map_or("", |body| body.get())
}

impl WebhookPage<'_> {
    fn excerpt<'a>(&self, attempt: &'a Attempt) -> Option<&'a str> {
        attempt.response_excerpt.as_deref().filter(|excerpt| !excerpt.is_empty())
    }

    fn body_kind(&self) -> BodyKind {
        let is_templated = |attempt: &Attempt| attempt.request_body.is_some() || attempt.stage == Stage::Template;
        match self.attempts.iter().find(|attempt| attempt.has_left()) {
            _ if self.is_redacted() => BodyKind::Removed,
            Some(latest_to_leave) if is_templated(latest_to_leave) => BodyKind::BeforeTemplate,
            Some(_) => BodyKind::Sent,
            None if self.prospects.has_template || self.attempts.iter().any(is_templated) => BodyKind::BeforeTemplate,
            None => BodyKind::NotSent,
        }
    }

    fn body_title(&self) -> &'static str {
        match self.body_kind() {
            BodyKind::Sent => self.v.t("Body as sent", "Corpo enviado"),
            BodyKind::NotSent => self.v.t("Body, not sent", "Corpo, não enviado"),
            BodyKind::BeforeTemplate => self.v.t("Body before the template", "Corpo antes do modelo"),
            BodyKind::Removed => self.v.t("Body removed", "Corpo removido"),
        }
    }

    fn is_redacted(&self) -> bool {
        self.webhook.redacted_at.is_some()
    }

    /// It is being sent, or about to be.
    fn is_moving(&self) -> bool {
        self.webhook.status == Status::OnQueue && self.webhook.held_by.is_none()
    }

    /// The list of this endpoint's webhooks that share its ordering key.
    fn series(&self, ordering_key: &str) -> String {
        let filters = self.v.scope().with("endpoint_key", self.webhook.endpoint_key).with("ordering_key", ordering_key);
        filters.at(&self.v.at(""))
    }

    fn hides_attempts(&self) -> bool {
        self.attempts.last().is_some_and(|oldest| oldest.number > 1)
    }
}
