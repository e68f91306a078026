//! `make bench`: how fast, how punctual and how large.

mod baseline;
mod footprint;
mod scaling;
mod throughput;
mod timing;

use anyhow::Result;

use crate::{Options, Table};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, strum::VariantArray)]
pub enum Measure {
    /// Only the database work of a plain sender. Throughput is shown as a ratio only if this runs too.
    Baseline,
    /// Synchronous publishes from 64 publishers to one endpoint.
    Sync,
    /// Batches of 500.
    Batch,
    /// Synchronous publishes, each to one of 1,000 endpoints.
    Spread,
    /// Publish to arrival, at 100 a second.
    Latency,
    /// Lateness of retries, at 500 a second.
    Retries,
    /// Resident memory, and bytes stored for an event.
    Footprint,
    /// A backlog for slow receivers, with 1, 2 and 3 workers.
    Scaling,
}

pub async fn run(measures: &[Measure], options: &Options, table: &mut Table) -> Result<()> {
    throughput::in_turns(measures, options, table).await?;
    for measure in measures {
        match measure {
            Measure::Baseline | Measure::Sync | Measure::Batch | Measure::Spread => {}
            Measure::Latency => timing::latency(options, table).await?,
            Measure::Retries => timing::retries(options, table).await?,
            Measure::Footprint => footprint::run(options, table).await?,
            Measure::Scaling => scaling::run(options, table).await?,
        }
    }
    Ok(())
}
