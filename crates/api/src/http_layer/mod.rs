//! What every route shares. Each is one `Operation`, from which both the router and the OpenAPI document are made.

pub(crate) mod answers;
pub(crate) mod body;
pub(crate) mod call;
mod entry_limit;
pub(crate) mod gzip;
pub(crate) mod idempotency;
pub(crate) mod json;
pub(crate) mod operation;
pub(crate) mod query;
pub(crate) mod refusals;
pub(crate) mod resources;
pub(crate) mod streaming;
pub(crate) mod underway;
