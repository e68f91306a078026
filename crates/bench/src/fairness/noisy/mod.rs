//! One noisy tenant uses all that it can of a shared resource, and a neighbour measures what that costs it.

mod cases;
mod endpoints;
mod erasures;
mod neighbour;
mod requests;
mod scene;
mod tenant;

use anyhow::Result;

use crate::{Options, Table};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, strum::VariantArray)]
pub enum Case {
    /// A tenant stalls 20 uploads of previews.
    StalledUploads,
    /// A tenant reads its feed for a rare type, 50 times a second, over 250,000 events.
    RareFeed,
    /// A tenant searches 250,000 events once a second, and then 30 times at once.
    Searches,
    /// Each second, a tenant begins to read a large page slowly.
    SlowReads,
    /// A tenant starts 400 jobs, and an operator withdraws 500 events of another.
    ManyJobs,
    /// A tenant with 2,200 files in its archive expunges 100 fresh messages, and another erases an event.
    Expunges,
    /// A receiver answers 256 attempts with 64 MiB of spaces in Brotli.
    Brotli,
    /// 40 tenants have a template that makes 1.6 MB, and a hanging receiver.
    LargeTemplates,
    /// 10 tenants have 100 hanging, ordered and limited endpoints each, on a Postgres with the default table of locks.
    LockTable,
    /// A tenant has 100 endpoints with a max_in_flight of 10,000.
    HighLimits,
    /// A tenant with over 4 MiB of endpoint settings publishes.
    LargeSettings,
    /// A tenant runs two replays that wait on locked rows.
    BlockedReplays,
    /// A batch has 3,000,000 channels.
    ManyChannels,
    /// One tenant does all of that at once, but for the batch.
    AllAtOnce,
}

pub async fn run(case: Case, options: &Options, table: &mut Table) -> Result<()> {
    match case {
        Case::StalledUploads => cases::stalled_uploads(options, table).await,
        Case::RareFeed => cases::rare_feed(options, table).await,
        Case::Searches => cases::searches(options, table).await,
        Case::SlowReads => cases::slow_reads(options, table).await,
        Case::ManyJobs => cases::many_jobs(options, table).await,
        Case::Expunges => cases::expunges(options, table).await,
        Case::Brotli => cases::brotli(options, table).await,
        Case::LargeTemplates => cases::large_templates(options, table).await,
        Case::LockTable => cases::lock_table(options, table).await,
        Case::HighLimits => cases::high_limits(options, table).await,
        Case::LargeSettings => cases::large_settings(options, table).await,
        Case::BlockedReplays => cases::blocked_replays(options, table).await,
        Case::ManyChannels => cases::many_channels(options, table).await,
        Case::AllAtOnce => cases::all_at_once(options, table).await,
    }
}
