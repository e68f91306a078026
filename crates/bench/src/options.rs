//! What every benchmark can be told.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use crate::Table;

#[derive(Clone, clap::Args)]
pub struct Options {
    /// Multiplies every count and duration. The targets are set for 1.
    #[arg(long, default_value_t = 1.0, value_parser = scale)]
    pub scale: f64,
    /// Rounds of each throughput measure, of which the median is shown.
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    pub rounds: u8,
    /// After each throughput run, show the statements that cost Postgres most.
    #[arg(long)]
    pub statements: bool,
    /// A setting for the processes measured.
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = setting)]
    pub settings: Vec<(String, String)>,
    /// Another `carteiro`, such as the last release, to run in turns with ours and to show beside it.
    #[arg(long, value_name = "BINARY", value_parser = binary)]
    pub against: Option<PathBuf>,
    /// The binary that is being measured, unless it is ours.
    #[arg(skip)]
    pub other: Option<PathBuf>,
}

fn binary(text: &str) -> std::io::Result<PathBuf> {
    std::fs::canonicalize(text)
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("expected NAME=VALUE")
}

fn scale(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|scale: &f64| scale.is_finite() && *scale > 0.0).ok_or("it must be a number above 0")
}

impl Options {
    /// Takes a measure of our binary, and then of any that `--against` names.
    pub async fn each_binary(
        &self,
        table: &mut Table,
        mut measure: impl AsyncFnMut(&Self, &mut Table) -> Result<()>,
    ) -> Result<()> {
        measure(self, table).await?;
        let Some(binary) = &self.against else { return Ok(()) };
        eprintln!("  The same of {}", binary.display());
        let mut others = Table::default();
        let outcome = measure(&Self { other: Some(binary.clone()), ..self.clone() }, &mut others).await;
        table.set_beside(others);
        outcome
    }

    pub fn count(&self, full: usize) -> usize {
        ((full as f64 * self.scale) as usize).max(1)
    }

    pub fn seconds(&self, full: usize) -> Duration {
        Duration::from_secs(self.count(full) as u64)
    }
}
