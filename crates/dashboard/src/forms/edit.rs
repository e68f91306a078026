//! A form that edits something which a colleague may change meanwhile. It carries a digest of each value that it was
//! opened with, and so can tell what its own user changed.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::request::fields::Fields;
use crate::response::problem::Problem;

const SEEN: &str = "seen";

pub(crate) struct Edit {
    /// What is saved now, with the user's own changes over it.
    pub values: Fields,
    /// What is saved now in the fields that both changed, each in another way.
    conflicts: Fields,
}

impl Edit {
    /// The values of a form that is just being opened.
    pub fn open(saved: Fields) -> Fields {
        let seen = digests(&saved);
        saved.with(SEEN, seen)
    }

    /// Drawn again, the form counts as opened now, so saving once more overrides the colleague.
    pub fn of(saved: &Fields, form: &Fields) -> Self {
        let seen = Fields::parse(form.text(SEEN).as_bytes());
        let (mut values, mut conflicts) = (form.clone().with(SEEN, digests(saved)), Fields::default());
        for (name, before) in saved.names().filter_map(|name| Some((name, seen.get(name)?))) {
            let [typed, now] = [form, saved].map(|fields| digest(&fields.lines(name)));
            if typed == before {
                values = values.with(name, saved.text(name));
            } else if now != before && now != typed {
                conflicts = conflicts.with(name, saved.text(name));
            }
        }
        Self { values, conflicts }
    }

    pub fn unless_in_conflict(&self) -> Result<&Fields, Problem> {
        if self.conflicts.names().next().is_some() {
            Err(Problem::Conflict(self.conflicts.clone()))
        } else {
            Ok(&self.values)
        }
    }
}

fn digests(saved: &Fields) -> String {
    saved.names().fold(Fields::default(), |seen, name| seen.with(name, digest(&saved.lines(name)))).encoded()
}

pub(crate) fn digest(text: &str) -> String {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    format!("{:x}", hasher.finish())
}
