//! The fields that several of Svix's bodies share. As in Svix, an unknown field is ignored.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use crate::http_layer::Refusal;

const METADATA_BYTES: usize = 4096;
const IDENTIFIER_BYTES: usize = 255;
/// On a message, as on an endpoint.
const MOST_CHANNELS: usize = 10;

pub(crate) type Metadata = BTreeMap<String, String>;

/// A field that may be left out, which changes nothing, or null, which gives it its default.
#[derive(Clone)]
pub(crate) struct Patchable<T>(pub Option<Option<T>>);

impl<T> Default for Patchable<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Patchable<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Option::deserialize(deserializer).map(|value| Self(Some(value)))
    }
}

impl<T> Patchable<T> {
    pub fn value(&self) -> Option<&T> {
        self.0.as_ref()?.as_ref()
    }

    /// For a field that Svix has renamed. A value under either name wins over a null, and a null over nothing.
    pub fn or(self, old_name: Self) -> Self {
        if self.value().is_some() || old_name.0.is_none() { self } else { old_name }
    }

    /// `None` if it changes nothing. In a full body, a field that is left out is null.
    pub fn into_change(self, kind: BodyKind) -> Option<Option<T>> {
        self.0.or_else(|| (kind == BodyKind::Full).then_some(None))
    }
}

/// How much a body says: all, as with `POST` and `PUT`, or only what changes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum BodyKind {
    Full,
    Partial,
}

/// The *notes* to save, which are what Svix keeps and Carteiro has no column for. A field that is `None` is left as it is.
pub(crate) fn notes<const N: usize>(fields: [(&str, Option<Value>); N]) -> Value {
    Value::Object(fields.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect())
}

pub(crate) fn note_or(notes: &Value, name: &str, default: Value) -> Value {
    notes.get(name).filter(|value| !value.is_null()).cloned().unwrap_or(default)
}

pub(crate) fn metadata(given: Patchable<Metadata>, kind: BodyKind) -> Result<Option<Value>, Refusal> {
    let texts = || given.value().into_iter().flatten().flat_map(|(name, value)| [name, value]);
    if texts().map(String::len).sum::<usize>() > METADATA_BYTES || texts().any(|text| text.contains('\0')) {
        return Err(Refusal::field("metadata", "must be at most 4096 bytes, with no NUL character"));
    }
    Ok(given.into_change(kind).map(|metadata| json!(metadata)))
}

pub(crate) fn check_rate(rate: &Patchable<u16>) -> Result<(), Refusal> {
    if rate.value() == Some(&0) { Err(Refusal::field("rateLimit", "must be at least 1")) } else { Ok(()) }
}

/// For a `uid`, an event type or a feature flag.
pub(crate) fn check_identifier(field: &str, text: &str) -> Result<(), Refusal> {
    check_characters(field, text, "- _ . :")
}

pub(crate) fn check_identifiers(field: &str, texts: Option<&Vec<String>>, most: usize) -> Result<(), Refusal> {
    check_count(field, texts, most)?;
    texts.into_iter().flatten().try_for_each(|text| check_identifier(field, text))
}

pub(crate) fn check_channels(channels: Option<&Vec<String>>) -> Result<(), Refusal> {
    check_count("channels", channels, MOST_CHANNELS)?;
    channels.into_iter().flatten().try_for_each(|channel| check_characters("channels", channel, "- _ . : +"))
}

fn check_count(field: &str, texts: Option<&Vec<String>>, most: usize) -> Result<(), Refusal> {
    if texts.is_some_and(|texts| !(1..=most).contains(&texts.len())) {
        return Err(Refusal::field(field, &format!("must have from 1 to {most} entries, or be null")));
    }
    Ok(())
}

/// `signs` lists those that it may hold beside letters and digits, with spaces between them.
fn check_characters(field: &str, text: &str, signs: &str) -> Result<(), Refusal> {
    let is_allowed =
        |character: char| character.is_ascii_alphanumeric() || (character != ' ' && signs.contains(character));
    if (1..=IDENTIFIER_BYTES).contains(&text.len()) && text.chars().all(is_allowed) {
        return Ok(());
    }
    Err(Refusal::field(field, &format!("must be 1 to {IDENTIFIER_BYTES} letters, digits, or any of {signs}")))
}

/// A path takes an id or a `uid`, so one must not pass for the other.
pub(crate) fn check_uid(field: &str, uid: Option<&String>, prefix: &str) -> Result<(), Refusal> {
    match uid {
        Some(uid) if uid.starts_with(prefix) => {
            Err(Refusal::field(field, &format!("must not start with {prefix}, as an id does")))
        }
        Some(uid) => check_identifier(field, uid),
        None => Ok(()),
    }
}
