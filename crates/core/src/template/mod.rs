//! An endpoint's own form for its requests, in a subset of MiniJinja's language.
//!
//! Tenants write templates, so each runs on a budget that counts sizes as well as steps. MiniJinja's engine counts only
//! steps, and reads numbers as floats, which is why it is not the one that runs them.

mod dry_run;
mod expressions;
mod fault;
mod features;
mod filters;
mod json_prefix;
mod kinds;
mod output;
mod parser;
mod run;
mod syntax;
#[cfg(test)]
mod tests;
mod value;

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use self::fault::Fault;
use self::output::{Format, Output, Quotes};
use self::parser::Uses;
use self::run::Run;
use self::syntax::Piece;
use self::value::Budget;
use crate::endpoints::credentials::check_headers;
use crate::events::event::on_the_wire;
use crate::events::sample::seen_by_template;
use crate::limits::{CUSTOM_HEADER_BYTES, TEMPLATE_OUTPUT_BYTES, URL_CHARS};
use crate::{Document, Event, Invalid};

const SOURCE_BYTES: usize = 64 << 10;
/// For all the parts together.
const STEPS: usize = 2_500_000;
/// About a tenth of a millisecond each.
const QUICK_STEPS: usize = 10_000;
const QUICK_DATA_BYTES: usize = 32 << 10;

/// Templates for the parts of a request.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Template)]
pub struct TemplateSource {
    /// Sent in place of the envelope, and signed. `{{ x }}` writes `x` as JSON, or between quotes as escaped text. Up to 64 KiB.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    /// Added to the end of the URL's path. `{{ x }}` writes a scalar, percent-encoded. Up to 2,048 bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// Not encrypted. Up to 20, of 8 KiB in all. They may also use `attempt_id`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub headers: Option<BTreeMap<String, String>>,
}

pub struct Template {
    source: TemplateSource,
    body: Option<Vec<Piece>>,
    path: Vec<Piece>,
    headers: Vec<(String, Vec<Piece>)>,
    uses: Uses,
}

/// What a template makes of an event.
#[derive(Default)]
pub struct Rendering {
    pub body: Option<String>,
    /// Percent-encoded, and with a slash at its start. Empty if it adds nothing.
    pub path: String,
    pub headers: Vec<(String, String)>,
}

impl Template {
    pub fn parse(source: TemplateSource) -> Result<Self, Invalid> {
        let mut uses = Uses::default();
        let mut part = |field: &str, text: &str, most: usize| {
            if text.len() > most {
                let (english, portuguese) =
                    (format!("must be at most {most} bytes"), format!("deve ter no máximo {most} bytes"));
                return Err(Invalid::new(field, english, portuguese));
            }
            parser::parse(field, text, false, &mut uses)
        };
        let checked_headers =
            source.headers.as_ref().map(check_headers).transpose().map_err(|invalid| invalid.within("template"))?;
        let body = source.body.as_deref().map(|text| part("template.body", text, SOURCE_BYTES)).transpose()?;
        let path = part("template.path", source.path.as_deref().unwrap_or_default().trim(), URL_CHARS)?;
        let mut headers = Vec::new();
        for (name, text) in checked_headers.unwrap_or_default() {
            headers.push((name.to_owned(), parser::parse(&format!("template.headers.{name}"), text, true, &mut uses)?));
        }
        Ok(Self { source, body, path, headers, uses })
    }

    /// Refuses a template that no event could render. `content_type` is the endpoint's custom one, if it has one.
    pub fn check_renders(&self, content_type: Option<&str>) -> Result<(), Invalid> {
        dry_run::check("template.path", &self.path, Format::Path)?;
        for (name, pieces) in &self.headers {
            dry_run::check(&format!("template.headers.{name}"), pieces, Format::Header)?;
        }
        let is_json = match self.own_content_type() {
            Some([Piece::Text(own)]) => is_json(own),
            // It depends on the event.
            Some(_) => false,
            None => content_type.is_none_or(is_json),
        };
        let format = if is_json { Format::Json } else { Format::OtherBody };
        self.body.as_ref().map_or(Ok(()), |body| dry_run::check("template.body", body, format))
    }

    pub fn reads_event_data(&self) -> bool {
        self.uses.event_data
    }

    /// Whether it may use `shift`, a value between JSON's quotes, or a path that ends in a slash.
    pub fn is_extended(&self) -> bool {
        let may_be_json = !matches!(self.own_content_type(), Some([Piece::Text(own)]) if !is_json(own));
        let body = self.body.as_deref().unwrap_or_default();
        self.uses.shift
            || may_be_json && features::quotes_a_value(body, &mut Quotes::default())
            || features::may_end_in_a_slash(&self.path)
    }

    fn own_content_type(&self) -> Option<&[Piece]> {
        self.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("content-type")).map(|(_, pieces)| &pieces[..])
    }

    pub fn source(&self) -> &TemplateSource {
        &self.source
    }

    /// `content_type` is the endpoint's custom one, if it has one. It may take tens of milliseconds.
    pub fn render(&self, event: &Event, content_type: Option<&str>) -> Result<Rendering, Invalid> {
        self.render_within(STEPS, event, content_type).map_err(|(invalid, _)| invalid)
    }

    /// As [`Self::render`], or `None` if that would take long enough to hold up other work on this thread.
    pub fn render_if_quick(&self, event: &Event, content_type: Option<&str>) -> Option<Result<Rendering, Invalid>> {
        if event.data.as_str().len() > QUICK_DATA_BYTES {
            return None;
        }
        match self.render_within(QUICK_STEPS, event, content_type) {
            Err((_, true)) => None,
            done => Some(done.map_err(|(invalid, _)| invalid)),
        }
    }

    /// An error comes with whether the steps ran out.
    fn render_within(
        &self,
        steps: usize,
        event: &Event,
        content_type: Option<&str>,
    ) -> Result<Rendering, (Invalid, bool)> {
        let (event_type, data) = seen_by_template(event);
        let document = Document::new(data);
        let mut run = Run {
            event_id: &event.event_id.to_string(),
            event_type: &event_type,
            event_datetime: &on_the_wire(event.event_datetime),
            event_data: document.root(),
            attempt_id: &uuid::Uuid::new_v4().to_string(),
            budget: Budget(steps),
            bound: Vec::new(),
            round: (0, 0),
            is_in_path: false,
        };
        let mut part = |field: fmt::Arguments<'_>, pieces, format: Format, most| {
            run.is_in_path = format == Format::Path;
            let mut output = Output::new(format, most);
            let text = run.pieces(pieces, &mut output).and_then(|()| output.finish());
            text.map_err(|fault| (fault.of(&format!("template.{field}")), matches!(fault, Fault::OutOfSteps)))
        };
        let path = part(format_args!("path"), &self.path, Format::Path, URL_CHARS)?;
        let (mut headers, mut room) = (Vec::new(), CUSTOM_HEADER_BYTES);
        for (name, pieces) in &self.headers {
            let value = part(format_args!("headers.{name}"), pieces, Format::Header, room.saturating_sub(name.len()))?;
            room = room.saturating_sub(name.len() + value.len());
            headers.push((name.clone(), value));
        }
        let own_type = headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("content-type"));
        let is_json = own_type.map(|(_, value)| value.as_str()).or(content_type).is_none_or(is_json);
        let format = if is_json { Format::Json } else { Format::OtherBody };
        let body = self
            .body
            .as_ref()
            .map(|pieces| part(format_args!("body"), pieces, format, TEMPLATE_OUTPUT_BYTES))
            .transpose()?;
        Ok(Rendering { body, path, headers })
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Template")
    }
}

impl TemplateSource {
    /// One with no part is no template.
    pub fn is_empty(&self) -> bool {
        self.body.is_none() && self.path.is_none() && self.headers.as_ref().is_none_or(BTreeMap::is_empty)
    }

    /// As it is stored.
    pub fn to_json(&self) -> String {
        serde_json::json!(self).to_string()
    }

    pub fn header_names(&self) -> Vec<String> {
        self.headers.iter().flatten().map(|(name, _)| name.trim().to_owned()).collect()
    }
}

fn is_json(content_type: &str) -> bool {
    let essence = content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    essence.ends_with("/json") || essence.ends_with("+json")
}
