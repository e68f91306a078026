//! The platform's client certificates.

pub(crate) mod actions;
pub(crate) mod routes;
