//! An endpoint's channels, filter and template, beside a preview of what they make of an event.

use askama::Template;
use axum::Extension;
use axum::extract::Path;
use carteiro_api::model::Endpoint;
use carteiro_api::{EndpointPatch, FilterJson, LeftOutBy, NewPreview, Permission, Preview};
use carteiro_core::{Invalid, TemplateSource};
use serde_json::value::RawValue;

use super::page::after_saving;
use super::samples::{Sample, Samples};
use crate::forms::edit::Edited;
use crate::forms::names;
use crate::pages::{PageResult, SignedIn, refused, render, require};
use crate::request::fields::Fields;
use crate::request::viewer::Viewer;
use crate::response::json;
use crate::response::notice::Notice;
use crate::response::problem::Problem;

const SHOWN_BYTES: usize = 16 << 10;

#[derive(Template)]
#[template(path = "endpoints/shape.html")]
struct ShapePage<'a> {
    v: &'a Viewer,
    endpoint: &'a Endpoint,
    values: &'a Fields,
    samples: Samples,
    /// The chosen event's data.
    data: String,
    preview: Result<Preview, Notice>,
    notice: Option<Notice>,
}

impl ShapePage<'_> {
    fn groups(&self) -> Vec<(&str, &[Sample])> {
        vec![
            (self.v.t("Recent events", "Eventos recentes"), self.samples.recent.as_slice()),
            (self.v.t("Catalogue examples", "Exemplos do catálogo"), self.samples.examples.as_slice()),
        ]
    }

    fn why_left_out(&self, reason: &LeftOutBy) -> &'static str {
        let v = self.v;
        match reason {
            LeftOutBy::Application => v.t(
                "The endpoint gets only another application's events.",
                "O endpoint só recebe os eventos de outra aplicação.",
            ),
            LeftOutBy::EventTypes => {
                v.t("The endpoint does not ask for this event type.", "O endpoint não assina este tipo de evento.")
            }
            LeftOutBy::Channels => {
                v.t("The event has none of the endpoint's channels.", "O evento não tem nenhum dos canais do endpoint.")
            }
            LeftOutBy::Filter => v.t("The filter leaves it out.", "O filtro o deixa de fora."),
            LeftOutBy::Disabled => v.t(
                "The endpoint is disabled, and under its profile gets no webhooks meanwhile.",
                "O endpoint está desativado, e no perfil dele não recebe webhooks nesse meio-tempo.",
            ),
        }
    }

    fn start(&self, text: &str) -> String {
        [json::start(text, SHOWN_BYTES), if text.len() > SHOWN_BYTES { "…" } else { "" }].concat()
    }
}

pub(crate) async fn show(Extension(v): SignedIn, Path(key): Path<String>) -> PageResult {
    require(&v, Permission::Administer)?;
    let endpoint = v.api.endpoint(v.caller(), &key).await?;
    let values = edited(&endpoint)
        .open(&v)
        .await?
        .with("sample", v.query.text("sample"))
        .with("event_type", "order.paid")
        .with("event_data", r#"{"amount": 1000.50}"#);
    page(&v, &endpoint, &values, None).await
}

pub(crate) async fn act(Extension(v): SignedIn, Path(key): Path<String>) -> PageResult {
    require(&v, Permission::Administer)?;
    let endpoint = v.api.endpoint(v.caller(), &key).await?;
    if v.form.text("action") != "save" {
        return page(&v, &endpoint, &v.form, None).await;
    }
    let edit = edited(&endpoint).submitted(&v).await?;
    let save = async {
        let change = changes(&endpoint, edit.unless_in_conflict()?)?;
        Ok::<_, Problem>(v.api.patch_endpoint(v.caller(), &key, change).await?)
    };
    match save.await {
        Ok(saved) => after_saving(&v, &saved, None).await,
        Err(problem) => refused(&problem, page(&v, &endpoint, &edit.values, Some(problem.notice(&v))).await),
    }
}

async fn page(v: &Viewer, endpoint: &Endpoint, values: &Fields, notice: Option<Notice>) -> PageResult {
    let (samples, mut data) = (Samples::of(v, endpoint, values.get("sample")).await?, String::new());
    let preview = async {
        let mut new = match samples.chosen_event(v, endpoint).await? {
            Some(new) => new,
            None => {
                let mut new = NewPreview::of(values.text("event_type").to_owned(), values.json("event_data")?);
                new.channels = Some(names::parse(values.text("event_channels"), &endpoint.channels));
                new
            }
        };
        data = new.event_data.get().to_owned();
        let change = changes(endpoint, values)?;
        (new.endpoint_channels, new.filter, new.template) = (change.channels.flatten(), change.filter, change.template);
        Ok::<_, Problem>(v.api.preview(v.caller(), &endpoint.endpoint_key.to_string(), new).await?)
    };
    let preview = preview.await.map_err(|problem| problem.notice(v));
    Ok(render(ShapePage { v, endpoint, values, samples, data, preview, notice }))
}

/// The box for headers is a part of the template, and not the API's field of that name.
fn edited(endpoint: &Endpoint) -> Edited {
    Edited::endpoint(endpoint, as_fields(endpoint))
        .audited_as(|name| if name == "headers" { "template.headers" } else { name })
}

fn as_fields(endpoint: &Endpoint) -> Fields {
    let template = endpoint.template.clone().unwrap_or_default();
    let headers = template.headers.iter().flatten().map(|(name, value)| format!("{name}: {value}\n"));
    Fields::default()
        .with("channels", endpoint.channels.join("\n"))
        .with("filter", endpoint.filter.as_deref().map_or("", RawValue::get))
        .with("headers", headers.collect::<String>())
        .with("path", template.path.unwrap_or_default())
        .with("body", template.body.unwrap_or_default())
}

/// Only what differs, so that the audit trail names what was changed, and a part that was not touched keeps its bytes.
fn changes(endpoint: &Endpoint, form: &Fields) -> Result<EndpointPatch, Invalid> {
    let (saved, mut change) = (as_fields(endpoint), EndpointPatch::default());
    let typed =
        |name| (form.lines(name) != saved.lines(name)).then(|| Some(form.lines(name)).filter(|text| !text.is_empty()));
    change.channels = typed("channels").map(|_| Some(names::parse(form.text("channels"), &endpoint.channels)));
    change.filter =
        typed("filter").map(|text| text.map(|_| form.json("filter").map(FilterJson)).transpose()).transpose()?;
    let before = endpoint.template.clone().unwrap_or_default();
    let mut template: TemplateSource = before.clone();
    template.body = typed("body").unwrap_or(template.body);
    template.path = typed("path").unwrap_or(template.path);
    if let Some(text) = typed("headers") {
        template.headers = text.map(|_| form.headers("headers")).transpose()?;
    }
    change.template = (template != before).then_some(Some(template));
    Ok(change)
}
