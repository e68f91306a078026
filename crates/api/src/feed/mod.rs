//! Pulling events in order.

pub(crate) mod readers;
pub(crate) mod routes;
