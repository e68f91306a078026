//! Throughput while a snapshot, like a backup's, keeps every finished row of the queue from being cleaned up.

use anyhow::Result;

use crate::driver::Layout;
use crate::rig::{Load, Rig};
use crate::table::{Target, median};
use crate::{Options, Table};

const LAPS: usize = 8;
const LAP_EVENTS: usize = 40_000;

/// The runs without a snapshot show how much of a fall is only a fresh database growing.
pub async fn run(options: &Options, table: &mut Table) -> Result<()> {
    let (mut held, mut free) = (Vec::new(), Vec::new());
    for round in 1..=options.rounds {
        eprintln!("Round {round} of {}: with a snapshot, then without", options.rounds);
        held.push(last_to_first(options, true).await?);
        free.push(last_to_first(options, false).await?);
    }
    let events = options.count(LAP_EVENTS);
    let measure = format!("last {events} of {} to the first", events * LAPS);
    table.add(format!("Snapshot held, {measure}"), median(&held), "×", Target::AtLeast(0.8));
    table.add(format!("No snapshot, {measure}"), median(&free), "×", Target::None);
    Ok(())
}

async fn last_to_first(options: &Options, hold_snapshot: bool) -> Result<f64> {
    let rig = Rig::serve(options).await;
    let flow = rig.flow(Layout::ONE).await?;
    rig.warm_up(&flow, Load::BATCHES).await?;
    let backup = rig.stack.sql().await;
    if hold_snapshot {
        backup.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM carteiro.queue").await?;
    }
    // Each lap drains before the next begins. In one long run the last events would have no publishing to compete with.
    let mut rates = [0.0; LAPS];
    for rate in &mut rates {
        *rate = rig.throughput(&flow, Load::BATCHES, options.count(LAP_EVENTS)).await?;
    }
    let [first, .., last] = rates;
    Ok(last / first)
}
