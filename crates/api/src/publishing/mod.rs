//! Taking events in.

pub(crate) mod body;
pub(crate) mod input;
pub(crate) mod routes;
