//! Which of Svix's values an import takes. The note `imported` has a digest of each field as it was last imported, so a
//! field that no longer matches its digest was changed in Carteiro, and is left alone.

use carteiro_api::adapter;
use carteiro_core::signature::body_sha256;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::report::Outcome;
use crate::http_layer::{Refusal, parse_time};

/// How many hexadecimal digits of a hash are kept.
const DIGEST_LENGTH: usize = 16;

pub(super) struct Merge {
    /// The fields to write, under Svix's names.
    pub change: Map<String, Value>,
    /// The note `imported`, as it will be and as it was.
    pub imported: Value,
    was_imported: Value,
    /// Svix's `createdAt`, for an object that is new here.
    created_at: Option<Value>,
}

impl Merge {
    /// `ours` is the copy as this API shows it, with its notes.
    pub fn new(names: &[&str], theirs: &Value, ours: Option<(Value, &Value)>, remarks: &mut Vec<String>) -> Self {
        let was_imported = ours.as_ref().map_or(Value::Null, |(_, notes)| notes["imported"].clone());
        let mut imported = if was_imported.is_object() { was_imported.clone() } else { json!({}) };
        let (mut change, mut kept) = (Map::new(), Vec::new());
        for &name in names {
            let (theirs, ours) = (field(theirs, name), ours.as_ref().map(|(ours, _)| field(ours, name)));
            if ours.as_ref() != Some(&theirs) {
                if ours.is_some_and(|ours| !is_as_imported(&ours, &was_imported[name])) {
                    kept.push(name);
                    continue;
                }
                change.insert(name.to_owned(), theirs.clone());
            }
            imported[name] = digest(&theirs);
        }
        if !kept.is_empty() {
            remarks.push(format!("Changed in Carteiro, and so left as it is here: {}.", kept.join(", ")));
        }
        let created_at = theirs["createdAt"].as_str().and_then(parse_time);
        Self { change, imported, was_imported, created_at: ours.is_none().then(|| json!(created_at)) }
    }

    pub fn body<T: DeserializeOwned>(&self) -> Result<T, Refusal> {
        Ok(adapter::parse(json!(self.change).to_string().as_bytes())?)
    }

    pub fn with_import_notes(&self, mut notes: Value) -> Value {
        notes["imported"] = self.imported.clone();
        if let Some(created_at) = &self.created_at {
            notes["createdAt"] = created_at.clone();
        }
        notes
    }

    pub fn must_save(&self) -> bool {
        !self.change.is_empty() || self.imported != self.was_imported
    }

    pub fn outcome(&self) -> Outcome {
        match self.created_at {
            Some(_) => Outcome::Created,
            None if self.change.is_empty() => Outcome::Unchanged,
            None => Outcome::Updated,
        }
    }
}

/// A field that was never imported counts as unchanged while it is blank.
pub(super) fn is_as_imported(ours: &Value, imported: &Value) -> bool {
    if imported.is_null() { ours.is_null() } else { digest(ours) == *imported }
}

/// In one spelling, whichever version of Svix gave it. Whatever is blank is null.
pub(super) fn field(object: &Value, name: &str) -> Value {
    let other = match name {
        "rateLimit" => object["throttleRate"].clone(),
        "filterTypes" => object["eventTypes"].clone(),
        "featureFlags" => json!(object["featureFlag"].as_str().map(|flag| [flag])),
        _ => Value::Null,
    };
    let is_blank = |value: &Value| [json!(null), json!(false), json!(""), json!([]), json!({})].contains(value);
    match [object[name].clone(), other].into_iter().find(|value| !is_blank(value)).unwrap_or_default() {
        Value::Array(mut list) => {
            list.sort_by_key(Value::to_string);
            list.dedup();
            list.into()
        }
        Value::String(text) if name == "url" => {
            url::Url::parse(&text).map_or(text, |url| url[..url::Position::AfterQuery].to_owned()).into()
        }
        mut value => {
            value.sort_all_objects();
            value
        }
    }
}

fn digest(value: &Value) -> Value {
    body_sha256(value.to_string().as_bytes()).get(..DIGEST_LENGTH).into()
}
