//! Throughput, the sweep and the gauges while a snapshot, like a backup's, keeps every finished row of the queue from
//! being cleaned up.

use std::time::Duration;

use anyhow::Result;

use crate::driver::Layout;
use crate::rig::{Load, Rig};
use crate::statements::{self, Cost};
use crate::table::Target;
use crate::{Options, Table};

const LAPS: usize = 8;
const LAP_EVENTS: usize = 40_000;
/// Long enough for the sweep and the gauges to have run once since the load.
const AFTER_LOAD: Duration = Duration::from_secs(3);

/// The runs without a snapshot show how much of a fall is only a fresh database growing.
pub async fn run(options: &Options, table: &mut Table) -> Result<()> {
    for round in 1..=options.rounds {
        eprintln!("Round {round} of {}: with a snapshot, then without", options.rounds);
        for hold_snapshot in [true, false] {
            options.each_binary(table, async |options, table| laps(hold_snapshot, options, table).await).await?;
        }
    }
    Ok(())
}

async fn laps(hold_snapshot: bool, options: &Options, table: &mut Table) -> Result<()> {
    let (rig, events) = (Rig::serve(options).await, options.count(LAP_EVENTS));
    let flow = rig.flow(Layout::ONE).await?;
    rig.warm_up(&flow, Load::BATCHES).await?;
    let backup = rig.stack.sql().await;
    if hold_snapshot {
        backup.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM carteiro.queue").await?;
    }
    // Each lap drains before the next begins. In one long run the last events would have no publishing to compete with.
    let (mut rates, mut idle_costs) = ([0.0; LAPS], Vec::new());
    for (lap, rate) in (1..).zip(&mut rates) {
        *rate = rig.throughput(&flow, Load::BATCHES, events).await?;
        if hold_snapshot && [1, LAPS].contains(&lap) {
            tokio::time::sleep(AFTER_LOAD).await;
            idle_costs.push((lap * events, statements::idle_cost(&rig.server, &rig.sql).await?));
        }
    }
    let (case, target) =
        if hold_snapshot { ("Snapshot held", Target::AtLeast(0.8)) } else { ("No snapshot", Target::None) };
    let [first, .., last] = rates;
    table.add(format!("{case}, last {events} of {} to the first", events * LAPS), last / first, "×", target);
    if let [first, last] = idle_costs[..] {
        report_growth(first, last, table);
    }
    Ok(())
}

/// A cost that followed the finished rows would grow [`LAPS`] times. Time has more room than pages, as it is noisier.
fn report_growth(first: (usize, Cost), last: (usize, Cost), table: &mut Table) {
    let case = "Snapshot held, sweep and gauges";
    for (events, cost) in [first, last] {
        table.add(format!("{case}, time after {events}"), cost.milliseconds, " ms/s", Target::None);
        table.add(format!("{case}, pages after {events}"), cost.pages, "/s", Target::None);
    }
    let ((_, first), (_, last)) = (first, last);
    table.add(format!("{case}, growth in time"), last.milliseconds / first.milliseconds, "×", Target::Under(2.0));
    table.add(format!("{case}, growth in pages"), last.pages / first.pages, "×", Target::Under(1.5));
}
