//! An endpoint's channels, filter and template, beside a preview of what they make of an event.

use askama::Template;
use axum::Extension;
use axum::extract::Path;
use carteiro_api::model::Endpoint;
use carteiro_api::{EndpointPatch, FilterJson, NewPreview, Permission, Preview};
use carteiro_core::{Invalid, TemplateSource};
use serde_json::value::RawValue;

use super::samples::{Sample, Samples};
use crate::forms::edit::Edit;
use crate::forms::names;
use crate::pages::endpoints::page::redirect_after_saving;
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

    fn start(&self, text: &str) -> String {
        [json::start(text, SHOWN_BYTES), if text.len() > SHOWN_BYTES { "…" } else { "" }].concat()
    }
}

pub(crate) async fn show(Extension(v): SignedIn, Path(key): Path<String>) -> PageResult {
    require(&v, Permission::Administer)?;
    let endpoint = v.api.endpoint(v.caller(), &key).await?;
    let values = Edit::open(as_fields(&endpoint))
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
    let edit = Edit::of(&as_fields(&endpoint), &v.form);
    let save = async {
        let change = changes(&endpoint, edit.unless_in_conflict()?)?;
        Ok::<_, Problem>(v.api.patch_endpoint(v.caller(), &key, change).await?)
    };
    match save.await {
        Ok(saved) => redirect_after_saving(&v, &saved),
        Err(problem) => refused(&problem, page(&v, &endpoint, &edit.values, Some(problem.notice(&v))).await),
    }
}

async fn page(v: &Viewer, endpoint: &Endpoint, values: &Fields, notice: Option<Notice>) -> PageResult {
    let (samples, mut data) = (Samples::of(v, endpoint, values.get("sample")).await?, String::new());
    let preview = async {
        let mut new = match samples.chosen_event(v, endpoint).await? {
            Some(new) => new,
            None => {
                let mut new =
                    NewPreview::of(values.text("event_type").to_owned(), raw("event_data", values.text("event_data"))?);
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
        typed("filter").map(|text| text.map(|text| raw("filter", &text).map(FilterJson)).transpose()).transpose()?;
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

fn raw(field: &str, text: &str) -> Result<Box<RawValue>, Invalid> {
    serde_json::from_str(text).map_err(|error| {
        let portuguese = format!("não é um JSON válido (linha {}, coluna {})", error.line(), error.column());
        Invalid::new(field, format!("is not valid JSON ({error})"), portuguese)
    })
}
