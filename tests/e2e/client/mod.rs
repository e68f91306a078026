//! The client commands, and the samples in the docs for receivers and platforms.

mod docs;
mod errors;
mod listen;
mod publish;
mod reconcile;
mod webhooks;
