//! The commands that start a job on many webhooks.

pub mod backfill;
pub mod cancel;
pub mod replay;
