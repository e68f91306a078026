//! A column of `--match`: where it is in the file, and where it is in a webhook.

use std::collections::BTreeMap;
use std::str::FromStr;

use anyhow::Result;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::sheet::plain;
use super::spelling::{Kind, Spelling};
use crate::api::Api;
use crate::history::Webhook;

const WEBHOOK_FIELDS: [&str; 8] =
    ["event_type", "event_id", "webhook_key", "tenant_key", "endpoint_key", "client_id", "item_id", "created_at"];
/// The members for the type, the time and the data in the `nested` and `standard` envelopes.
const WRAPPING_ENVELOPES: [[&str; 3]; 2] =
    [["event_type", "event_datetime", "event_data"], ["type", "timestamp", "data"]];

type Members<'a> = BTreeMap<String, &'a RawValue>;

#[derive(Clone)]
pub struct Column {
    pub field: String,
    pub heading: String,
    pub kind: Kind,
}

#[derive(Deserialize)]
struct Event {
    event_datetime: String,
}

impl FromStr for Column {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (field, heading) = text.split_once('=').unwrap_or((text, text));
        if plain(field).is_empty() || plain(heading).is_empty() {
            return Err("a column is FIELD or FIELD=HEADING, and commas go only between columns");
        }
        let known = WEBHOOK_FIELDS.into_iter().chain(["event_datetime"]).find(|known| plain(known) == plain(field));
        let kind = if matches!(known, Some("event_datetime" | "created_at")) { Kind::Second } else { Kind::Text };
        Ok(Self { field: known.unwrap_or(field.trim()).to_owned(), heading: heading.trim().to_owned(), kind })
    }
}

impl Column {
    pub fn is_in_body(&self) -> bool {
        self.kind != Kind::Second && !WEBHOOK_FIELDS.contains(&self.field.as_str())
    }

    /// Takes its kind from these webhooks, and says whether any of them has the field.
    pub fn learn_from(&mut self, webhooks: &[Webhook]) -> bool {
        let values: Vec<_> = webhooks.iter().filter_map(|webhook| self.find_in(webhook)).collect();
        let kinds = values.iter().filter(|json| json.get() != "null").map(|json| Kind::of(json));
        self.kind = kinds.reduce(|one, other| if one == other { one } else { Kind::Text }).unwrap_or(Kind::Text);
        !values.is_empty()
    }

    /// A file may call `event_data.operation_key` just `operation_key`.
    pub fn position_in(&self, headings: &[String]) -> Option<usize> {
        let position = |name: &str| {
            let wanted = plain(name);
            headings.iter().position(|heading| *heading == wanted)
        };
        position(&self.heading).or_else(|| position(self.heading.strip_prefix("event_data.")?))
    }

    /// The webhook's value in the spelling that is compared. One that it lacks equals an empty cell.
    pub async fn value_of(&self, api: &Api, webhook: &Webhook) -> Result<String> {
        let text = match self.find_in(webhook) {
            Some(json) => serde_json::from_str(json.get()).unwrap_or_else(|_| json.get().to_owned()),
            None if self.field == "event_datetime" => event_datetime(api, webhook).await?,
            None => String::new(),
        };
        Ok(Spelling::default().comparable(&text, self.kind))
    }

    /// A field of the webhook, a part of the event in whichever envelope, or else a path in the body as sent.
    fn find_in<'a>(&self, webhook: &'a Webhook) -> Option<&'a RawValue> {
        if WEBHOOK_FIELDS.contains(&self.field.as_str()) {
            return member(&webhook.json, &self.field);
        }
        let body = member(&webhook.json, "webhook_data")?;
        let members: Members = serde_json::from_str(body.get()).unwrap_or_default();
        let envelope = WRAPPING_ENVELOPES
            .into_iter()
            .find(|names| members.len() == names.len() && names.iter().all(|name| members.contains_key(*name)));
        match (envelope, self.field.strip_prefix("event_data.")) {
            (Some([_, time, _]), None) if self.field == "event_datetime" => members.get(time).copied(),
            (Some([_, _, data]), Some(path)) => follow(members.get(data)?, path),
            (Some([_, _, data]), None) => follow(body, &self.field).or_else(|| follow(members.get(data)?, &self.field)),
            (None, path) => {
                let path = path.unwrap_or(&self.field);
                // The `flat` envelope puts an array under `data`.
                follow(body, path)
                    .or_else(|| follow(members.get("data").filter(|data| data.get().starts_with('['))?, path))
            }
        }
    }
}

fn follow<'a>(json: &'a RawValue, path: &str) -> Option<&'a RawValue> {
    path.split('.').try_fold(json, member)
}

/// A member of an object, or an element of an array by its number.
fn member<'a>(json: &'a RawValue, name: &str) -> Option<&'a RawValue> {
    if json.get().starts_with('[') {
        return serde_json::from_str::<Vec<&RawValue>>(json.get()).ok()?.get(name.parse::<usize>().ok()?).copied();
    }
    serde_json::from_str::<Members>(json.get()).ok()?.get(name).copied()
}

/// The `flat` and `raw` envelopes do not carry the time, so it costs a request, unless the archive gave it.
async fn event_datetime(api: &Api, webhook: &Webhook) -> Result<String> {
    if webhook.summary.archived {
        return Ok(serde_json::from_str::<Event>(webhook.json.get())?.event_datetime);
    }
    let request = api.get(&["events", &webhook.summary.event_id.to_string()]);
    let answer = api.send(request.query(&[("tenant_key", webhook.summary.tenant_key)])).await?;
    Ok(answer.parse::<Event>()?.event_datetime)
}
