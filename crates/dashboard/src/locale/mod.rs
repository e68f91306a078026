//! The viewer's language and time zone.

pub(crate) mod clock;
pub(crate) mod language;
