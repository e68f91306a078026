//! The questions that workers ask now and then.

mod backlog;
mod outages;
mod rekey;
mod retention;

pub use backlog::Backlog;
pub use rekey::Rekeyed;
pub use retention::Pruned;
