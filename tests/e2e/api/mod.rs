//! What callers of the HTTP API see.

mod access;
mod bad_input;
mod batches;
mod history;
mod idempotency;
mod limits;
mod management;
mod paging;
mod publishing;
