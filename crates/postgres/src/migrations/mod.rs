//! Applying migrations beside a fleet that is at work.

mod runner;
mod step;
#[cfg(test)]
mod tests;

pub use runner::{checksum, run};

/// A file of `migrations/`.
pub struct Migration {
    pub version: i32,
    pub name: &'static str,
    pub sql: &'static str,
}
