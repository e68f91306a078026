//! The client commands, and the samples in the docs for receivers, platforms and operators.

mod asking;
mod docs;
mod errors;
mod forward;
mod gaps;
mod inbox;
mod jobs;
mod listen;
mod publish;
mod reconcile;
mod runbook;
pub mod samples;
mod webhooks;
