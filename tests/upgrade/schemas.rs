//! Whether a JSON Schema of today keeps what a released one promised.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    /// A program sends it, so the schema may only accept more.
    In,
    /// A program reads it, so the schema may only gain fields.
    Out,
}

/// Two documents, in which a `$ref` is looked up, and what has been found broken between them.
pub struct Comparison<'a> {
    pub released: &'a Value,
    pub today: &'a Value,
    pub broken: BTreeSet<String>,
}

/// A schema with its references followed and its alternatives merged. An empty set allows anything.
#[derive(Default)]
struct Shape<'a> {
    types: BTreeSet<&'a str>,
    words: BTreeSet<String>,
    required: BTreeSet<&'a str>,
    inner: BTreeMap<String, &'a Value>,
    keywords: BTreeMap<&'a str, &'a Value>,
}

impl<'a> Shape<'a> {
    fn with(mut self, document: &'a Value, schema: &'a Value) -> Self {
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            let list = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            match keyword.as_str() {
                "$ref" => self = self.with(document, document.pointer(&value.as_str().unwrap()[1..]).unwrap()),
                "allOf" | "anyOf" | "oneOf" => self = list.iter().fold(self, |shape, part| shape.with(document, part)),
                "type" => self.types.extend(list.iter().filter_map(Value::as_str)),
                "enum" => self.words.extend(list.iter().map(Value::to_string)),
                "required" => self.required.extend(list.iter().filter_map(Value::as_str)),
                "properties" => self.inner.extend(value.as_object().unwrap().iter().map(|(name, v)| (name.clone(), v))),
                "items" | "additionalProperties" if value.is_object() => _ = self.inner.insert("*".into(), value),
                _ => _ = self.keywords.insert(keyword, value),
            }
        }
        self
    }
}

fn within<T: Ord>(narrow: &BTreeSet<T>, wide: &BTreeSet<T>) -> bool {
    wide.is_empty() || (!narrow.is_empty() && narrow.is_subset(wide))
}

impl<'a> Comparison<'a> {
    pub fn of(released: &'a Value, today: &'a Value) -> Self {
        Self { released, today, broken: BTreeSet::new() }
    }

    pub fn require(&mut self, kept: bool, place: &str, what: &str) {
        if !kept {
            self.broken.insert(format!("{place}: {what}"));
        }
    }

    pub fn compare(&mut self, place: &str, released: &'a Value, today: &'a Value, flow: Flow) {
        let (was, is) = (Shape::default().with(self.released, released), Shape::default().with(self.today, today));
        let (narrow, wide) = if flow == Flow::In { (&was, &is) } else { (&is, &was) };
        self.require(within(&narrow.types, &wide.types), place, "type");
        // The reasons for a hold are an open list.
        let may_gain_words = flow == Flow::Out && place.ends_with(".held_by");
        self.require(may_gain_words || within(&narrow.words, &wide.words), place, "enum");
        self.require(wide.required.is_subset(&narrow.required), place, "required");
        if flow == Flow::In {
            for (&keyword, &value) in &is.keywords {
                let before = was.keywords.get(keyword).copied();
                let kept = match keyword {
                    "maximum" | "maxLength" | "maxItems" => before.is_some_and(|it| it.as_f64() <= value.as_f64()),
                    "minimum" | "minLength" | "minItems" => before.is_some_and(|it| it.as_f64() >= value.as_f64()),
                    "pattern" | "default" => before == Some(value),
                    "additionalProperties" => value == true || before == Some(value),
                    _ => true,
                };
                self.require(kept, place, keyword);
            }
        }
        for (name, released) in was.inner {
            match is.inner.get(&name) {
                Some(today) => self.compare(&format!("{place}.{name}"), released, today, flow),
                None => self.require(false, &format!("{place}.{name}"), "gone"),
            }
        }
    }
}

#[test]
fn a_comparison_finds_each_kind_of_break_and_lets_additions_pass() {
    let broken = |released: Value, today: Value, flow| {
        let mut comparison = Comparison::of(&released, &today);
        comparison.compare("", &released, &today, flow);
        Vec::from_iter(comparison.broken)
    };
    let few = || json!({"properties": {"a": {"enum": [1], "type": "integer", "maximum": 5}}, "required": ["a"]});
    let more = || {
        let a = json!({"oneOf": [{"$ref": "#/properties/b"}, {"type": "null"}]});
        json!({"properties": {"a": a, "b": {"enum": [1, 2], "type": "integer", "maximum": 6}}})
    };
    assert_eq!(broken(few(), more(), Flow::In), [""; 0]);
    assert_eq!(broken(few(), more(), Flow::Out), [".a: enum", ".a: type", ": required"]);
    assert_eq!(broken(more(), few(), Flow::In), [".a: enum", ".a: maximum", ".a: type", ".b: gone", ": required"]);
}
