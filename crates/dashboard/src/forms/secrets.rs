//! A refused form is drawn again without its secrets. Each box that was emptied gets a tick, and the form is not saved
//! until that box is filled again or its tick is taken off.

use super::pem;
use crate::request::fields::Fields;
use crate::response::problem::Problem;

const SECRET_BOXES: [&str; 4] = ["client_secret", "private_key_pem", "headers", "secret"];
/// A key is easily pasted into these, so they get back only their certificates.
const CERTIFICATE_BOXES: [&str; 2] = ["ca_pem", "certificate_pem"];
/// How the name of a box's tick starts.
const RETYPE: &str = "retype_";

/// The values that may go back into the page.
pub(crate) fn withheld(typed: &Fields, saved: &Fields) -> Fields {
    let mut values = typed.clone();
    for name in saved.names().filter(|name| typed.lines(name) != saved.lines(name) && typed.get(name).is_some()) {
        let kept = match typed.lines(name) {
            text if CERTIFICATE_BOXES.contains(&name) => pem::certificates(&text),
            text if SECRET_BOXES.contains(&name) || text.contains("PRIVATE KEY") => String::new(),
            text => text,
        };
        let tick = format!("{RETYPE}{name}");
        values = if kept.is_empty() {
            values.with(name, saved.text(name)).with(&tick, "on")
        } else {
            values.with(name, kept).without(&[&tick])
        };
    }
    values
}

/// The boxes whose tick is on.
pub(crate) fn to_retype(values: &Fields) -> Vec<&str> {
    values.filled().filter_map(|(name, _)| name.strip_prefix(RETYPE)).collect()
}

pub(crate) fn check_retyped(typed: &Fields, saved: &Fields) -> Result<(), Problem> {
    let missing = to_retype(typed).into_iter().filter(|name| typed.lines(name) == saved.lines(name));
    match missing.map(str::to_owned).collect::<Vec<_>>() {
        missing if missing.is_empty() => Ok(()),
        missing => Err(Problem::NotRetyped(missing)),
    }
}
