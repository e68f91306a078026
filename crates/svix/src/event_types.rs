//! Svix's event types, which are entries of the catalogue.

use std::collections::BTreeMap;

use carteiro_api::Fault;
use carteiro_api::model::{EventTypeFields, NotedEventType, Stretch, TypeFilter};
use carteiro_core::EventData;
use carteiro_core::limits::check_name;
use chrono::Utc;
use http::StatusCode;
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::call::{Answer, Call, answer, no_content, ok};
use crate::fields::{Extent, Given, check_word, check_words, noted_or, notes};
use crate::paging::Paging;
use crate::query::as_name;
use crate::refusal::{Refusal, optional};

/// The most that the catalogue takes.
const EXAMPLE_BYTES: usize = 64 << 10;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct EventTypeIn {
    name: String,
    description: Given<String>,
    archived: Given<bool>,
    deprecated: Given<bool>,
    /// A JSON schema for each version.
    schemas: Given<BTreeMap<String, Value>>,
    feature_flag: Given<String>,
    feature_flags: Given<Vec<String>>,
    group_name: Given<String>,
}

impl EventTypeIn {
    /// Gives the entry's fields, and its notes.
    pub fn check(self, extent: Extent) -> Result<(EventTypeFields, Value), Refusal> {
        if extent == Extent::Whole && self.description.0.is_none() {
            return Err(Refusal::field("description", "is required"));
        }
        let one_flag = Given(self.feature_flag.0.map(|flag| flag.map(|flag| vec![flag])));
        let flags = self.feature_flags.or(one_flag).of(extent).map(|flags| flags.filter(|flags| !flags.is_empty()));
        check_words("featureFlags", flags.as_ref().and_then(Option::as_ref), 100)?;
        self.group_name.value().map_or(Ok(()), |name| check_name("groupName", name))?;
        let schemas = self.schemas.of(extent).map(|schemas| schemas.map(|schemas| json!(schemas)));
        let example = schemas.iter().flatten().find_map(|schemas| example(schemas, 0));
        let example =
            example.filter(|example| example.get().len() <= EXAMPLE_BYTES && EventData::parse(example).is_ok());
        let notes = notes([
            ("archived", self.archived.of(extent).map(|archived| json!(archived))),
            ("deprecated", self.deprecated.of(extent).map(|deprecated| json!(deprecated))),
            // As text, since jsonb refuses \u0000.
            ("schemas", schemas.map(|schemas| json!(schemas.map(|schemas| schemas.to_string())))),
            ("featureFlags", flags.map(|flags| json!(flags))),
            ("groupName", self.group_name.of(extent).map(|name| json!(name))),
            ("updatedAt", Some(json!(Utc::now()))),
        ]);
        let description = self.description.0.map(Option::unwrap_or_default);
        Ok((EventTypeFields { description, example: example.map(Some), recommended_action: None }, notes))
    }
}

/// From the newest version that has any.
pub(crate) fn example(schemas: &Value, index: usize) -> Option<Box<RawValue>> {
    let with_examples = schemas.as_object()?.iter().filter(|(_, schema)| schema["examples"].is_array());
    let (_, newest) = with_examples.max_by_key(|(version, _)| (version.len(), *version))?;
    to_raw_value(newest["examples"].get(index)?).ok()
}

pub(crate) fn shown(NotedEventType { name, description, created_at, notes, .. }: &NotedEventType) -> Value {
    json!({
        "name": name,
        "description": description,
        "archived": notes["archived"] == true,
        "deprecated": notes["deprecated"] == true,
        "schemas": notes["schemas"].as_str().and_then(|text| serde_json::from_str::<Value>(text).ok()),
        "featureFlag": notes["featureFlags"][0],
        "featureFlags": notes["featureFlags"],
        "groupName": notes["groupName"],
        "createdAt": noted_or(notes, "createdAt", json!(created_at)),
        "updatedAt": noted_or(notes, "updatedAt", json!(created_at)),
    })
}

pub(crate) async fn named(call: &Call, name: &str) -> Result<NotedEventType, Refusal> {
    let filter = TypeFilter { names: Some(Vec::from_iter(as_name(name))), with_schemas: true, ..TypeFilter::default() };
    Ok(call
        .api
        .noted_event_types(&call.visitor, filter, &Stretch::WHOLE)
        .await?
        .pop()
        .ok_or(Fault::EventTypeNotFound)?)
}

pub(crate) async fn list(call: Call) -> Answer {
    let paging = Paging::ordered(&call.query, true, as_name)?;
    let filter = TypeFilter {
        without_archived: !call.query.flag("include_archived", false)?,
        with_schemas: call.query.flag("with_content", false)?,
        ..TypeFilter::default()
    };
    let types = call.api.noted_event_types(&call.visitor, filter, &paging.stretch).await?;
    paging.page(types, |one| one.notes["schemas"].as_str().map_or(0, str::len)).answer(|one| one.name.clone(), shown)
}

/// Also brings an archived one back.
pub(crate) async fn create(call: Call) -> Answer {
    let name = call.json::<EventTypeIn>()?.name;
    check_word("name", &name)?;
    let saved = optional(named(&call, &name).await)?;
    if saved.as_ref().is_some_and(|saved| saved.notes["archived"] != true) {
        return Err(Refusal::new(
            StatusCode::CONFLICT,
            "event_type_exists",
            "An event type with this name already exists.",
        ));
    }
    answer(StatusCode::CREATED, save(&call, (&name, saved.is_none()), Extent::Whole).await?)
}

pub(crate) async fn get(call: Call) -> Answer {
    ok(shown(&named(&call, call.path("name")).await?))
}

pub(crate) async fn put(call: Call) -> Answer {
    let name = call.path("name");
    if optional(named(&call, name).await)?.is_some() {
        return ok(save(&call, (name, false), Extent::Whole).await?);
    }
    check_word("name", name)?;
    answer(StatusCode::CREATED, save(&call, (name, true), Extent::Whole).await?)
}

pub(crate) async fn patch(call: Call) -> Answer {
    ok(save(&call, (call.path("name"), false), Extent::Part).await?)
}

/// Archives it, unless `expunge` is asked for.
pub(crate) async fn delete(call: Call) -> Answer {
    if call.query.flag("expunge", false)? {
        call.api.expunge_event_type(call.caller(), call.path("name")).await?;
    } else {
        let (fields, notes) =
            EventTypeIn { archived: Given(Some(Some(true))), ..EventTypeIn::default() }.check(Extent::Part)?;
        call.api.save_event_type(call.caller(), (call.path("name"), false), fields, &notes).await?;
    }
    no_content()
}

/// `which` is its name, and whether it is new.
async fn save(call: &Call, which: (&str, bool), extent: Extent) -> Result<Value, Refusal> {
    let (fields, notes) = call.json::<EventTypeIn>()?.check(extent)?;
    Ok(shown(&call.api.save_event_type(call.caller(), which, fields, &notes).await?))
}
