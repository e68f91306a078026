//! Holding deliveries while publishing goes on.

pub(crate) mod actions;
pub(crate) mod routes;
