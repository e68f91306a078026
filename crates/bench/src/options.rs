//! What every benchmark can be told.

use std::time::Duration;

#[derive(clap::Args)]
pub struct Options {
    /// Multiplies every count and duration. The targets are set for 1.
    #[arg(long, default_value_t = 1.0, value_parser = scale)]
    pub scale: f64,
    /// Turns of each throughput measure, of which the median is shown.
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    pub rounds: u8,
    /// After each throughput run, show the statements that cost Postgres most.
    #[arg(long)]
    pub statements: bool,
    /// A setting for the processes measured.
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = setting)]
    pub settings: Vec<(String, String)>,
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("expected NAME=VALUE")
}

fn scale(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|scale: &f64| scale.is_finite() && *scale > 0.0).ok_or("it must be a number above 0")
}

impl Options {
    pub fn count(&self, full: usize) -> usize {
        ((full as f64 * self.scale) as usize).max(1)
    }

    pub fn seconds(&self, full: usize) -> Duration {
        Duration::from_secs(self.count(full) as u64)
    }
}
