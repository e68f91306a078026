//! Which events an endpoint wants, by their data.
//!
//! Each condition asks whether some value at a path lies in some range, and has one bit. A filter walks the data once,
//! with a search or two for each value that it meets, so its cost hardly depends on how it is written.

mod parse;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;

use serde_json::value::RawValue;

use crate::Invalid;
use crate::events::document::{Document, Kind, Node};
use crate::events::sort_key;

/// A bit for each condition.
type Conditions = u64;

pub struct DataFilter {
    json: Box<RawValue>,
    rule: Rule,
    root: PathNode,
    has_number_or_escape: bool,
}

#[derive(Default)]
struct Rule {
    required: Conditions,
    /// `$ne` and `$exists: false` hold where their opposites do not.
    forbidden: Conditions,
    /// One of each list must hold.
    choices: Vec<Vec<Rule>>,
}

/// A path that the filter names.
#[derive(Default)]
struct PathNode {
    members: BTreeMap<String, PathNode>,
    /// The names in `members` that are numbers, and so also pick an array's element.
    indexes: BTreeMap<usize, String>,
    /// The conditions on this path, and on those under it.
    within: Conditions,
    /// Those that any value here meets.
    exists: Conditions,
    /// The ranges with a number or a decimal for their bound. Text that is a decimal meets these by its value.
    by_value: Conditions,
    /// Sorted. Each gives the conditions that a value meets from its key up to the next one's.
    steps: Vec<Step>,
}

struct Step {
    /// The start of the key, which settles most comparisons without a look at the rest.
    head: u128,
    key: Vec<u8>,
    meets: Conditions,
}

impl DataFilter {
    pub fn parse(json: &RawValue) -> Result<Self, Invalid> {
        parse::filter(json, false)
    }

    pub(crate) fn parse_stored(json: &RawValue) -> Result<Self, Invalid> {
        parse::filter(json, true)
    }

    /// Whether a path picks an element by its number or with brackets, or has a name with a dot.
    pub fn has_number_or_escape(&self) -> bool {
        self.has_number_or_escape
    }

    /// As its author wrote it.
    pub fn json(&self) -> &RawValue {
        &self.json
    }

    pub fn matches(&self, data: &Document<'_>) -> bool {
        self.rule.holds(self.root.met_by(data.root(), &mut Vec::new()))
    }
}

/// A filter's values may be personal data, which never reaches a log.
impl fmt::Debug for DataFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DataFilter({} bytes)", self.json.get().len())
    }
}

impl Rule {
    fn holds(&self, met: Conditions) -> bool {
        met & self.required == self.required
            && met & self.forbidden == 0
            && self.choices.iter().all(|choice| choice.iter().any(|rule| rule.holds(met)))
    }
}

impl PathNode {
    /// The conditions that the value at this path meets. `key` is a buffer to reuse.
    fn met_by(&self, value: Node<'_>, key: &mut Vec<u8>) -> Conditions {
        let mut met = self.met_by_any_part(value, key);
        if !self.indexes.is_empty() && value.kind() == Kind::Array {
            for (index, element) in value.children().enumerate() {
                if let Some(node) = self.indexes.get(&index).and_then(|name| self.members.get(name)) {
                    met |= node.met_by(element, key);
                }
            }
        }
        met
    }

    /// The same, but for the conditions that pick an element of this very value. Any element stands for its array.
    fn met_by_any_part(&self, value: Node<'_>, key: &mut Vec<u8>) -> Conditions {
        let mut met = self.exists;
        match value.kind() {
            Kind::Array => value.children().for_each(|element| met |= self.met_by_any_part(element, key)),
            Kind::Object if !self.members.is_empty() => {
                for (name, value) in value.members() {
                    if let Some(node) = self.members.get(&*name.text()) {
                        // Of two members with one name the last counts, as it does for a receiver.
                        met = met & !node.within | node.met_by(value, key);
                    }
                }
            }
            Kind::Object => {}
            _ if self.steps.is_empty() => {}
            scalar => {
                let text = value.text();
                let as_written = self.ranges_around(scalar, &text, key);
                if scalar == Kind::String && self.by_value != 0 && sort_key::is_decimal(&text) {
                    let as_number = self.ranges_around(Kind::Number, &text, key);
                    met |= (as_written & !self.by_value) | (as_number & self.by_value);
                } else {
                    met |= as_written;
                }
            }
        }
        met
    }

    /// The conditions whose ranges hold this scalar.
    fn ranges_around(&self, kind: Kind, text: &str, key: &mut Vec<u8>) -> Conditions {
        sort_key::write(kind, text, key);
        let head = head(key);
        let past = self.steps.partition_point(|step| step.head < head || step.head == head && step.key <= *key);
        self.steps[..past].last().map_or(0, |step| step.meets)
    }

    /// Makes a value meet the condition if its key is `from` or greater, and less than `to`.
    fn add_range(&mut self, from: Vec<u8>, to: Vec<u8>, condition: Conditions) {
        let (from, to) = (self.step_at(from), self.step_at(to));
        self.steps.iter_mut().take(to).skip(from).for_each(|step| step.meets |= condition);
    }

    fn step_at(&mut self, key: Vec<u8>) -> usize {
        self.steps.binary_search_by(|step| step.key.cmp(&key)).unwrap_or_else(|at| {
            let meets = self.steps[..at].last().map_or(0, |step| step.meets);
            self.steps.insert(at, Step { head: head(&key), key, meets });
            at
        })
    }
}

fn head(key: &[u8]) -> u128 {
    let (mut head, length) = ([0; 16], key.len().min(16));
    head[..length].copy_from_slice(&key[..length]);
    u128::from_be_bytes(head)
}
