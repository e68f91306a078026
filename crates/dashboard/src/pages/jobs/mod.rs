//! Jobs: starting one, and following it.

pub(crate) mod progress;
pub(crate) mod start;
