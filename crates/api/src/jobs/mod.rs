//! Replays, cancellations and backfills.

pub(crate) mod actions;
pub(crate) mod bulk;
pub(crate) mod routes;
