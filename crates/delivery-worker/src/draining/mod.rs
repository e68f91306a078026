//! Serving the endpoints that have work due.

pub(crate) mod dispatcher;
pub(crate) mod progress;
pub(crate) mod rotation;
pub(crate) mod schedule;
