//! Which custom headers an import takes. A value has no digest: it says itself where it was set.

use std::collections::BTreeMap;

use carteiro_core::svix::Origin;
use serde_json::{Value, json};

use crate::endpoints::input::Headers;

/// Those whose values Svix gave.
pub(super) fn revealed(theirs: &Value) -> BTreeMap<String, String> {
    serde_json::from_value(theirs["headers"].clone()).unwrap_or_default()
}

/// The names of the others.
pub(super) fn hidden(theirs: &Value) -> Vec<String> {
    serde_json::from_value(theirs["sensitive"].clone()).unwrap_or_default()
}

/// The headers that the endpoint is to have. One that is among the names of the `last_import`, and that it no longer has,
/// was removed in Carteiro.
pub(super) fn merge(ours: &Headers, theirs: &Value, last_import: &Value) -> Headers {
    let has = |headers: &Headers, name: &str| headers.keys().any(|other| other.eq_ignore_ascii_case(name));
    let hidden = hidden(theirs);
    let mut merged = ours.clone();
    merged.retain(|name, (_, origin)| {
        *origin != Some(Origin::Import) || hidden.iter().any(|other| other.eq_ignore_ascii_case(name))
    });
    for (name, value) in revealed(theirs) {
        let was_removed = !has(ours, &name) && last_import.as_array().is_some_and(|names| names.contains(&json!(name)));
        if !was_removed && !has(&merged, &name) {
            merged.insert(name, (value.trim().to_owned(), Some(Origin::Import)));
        }
    }
    merged
}
