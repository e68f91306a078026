//! Throughput while a snapshot, like a backup's, keeps every finished row of the queue from being cleaned up.

use anyhow::Result;

use crate::driver::Layout;
use crate::rig::{Load, Rig};
use crate::table::Target;
use crate::{Options, Table};

const LAPS: usize = 8;

pub async fn run(options: &Options, table: &mut Table) -> Result<()> {
    let rig = Rig::serve(options).await;
    let (flow, events) = (rig.flow(Layout::ONE).await?, options.count(40_000));
    rig.warm_up(&flow, Load::BATCHES).await?;
    let backup = rig.stack.sql().await;
    backup.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM carteiro.queue").await?;
    // Each lap drains before the next begins. In one long run the last events would have no publishing to compete with.
    let mut rates = [0.0; LAPS];
    for rate in &mut rates {
        *rate = rig.throughput(&flow, Load::BATCHES, events).await?;
    }
    backup.batch_execute("COMMIT").await?;
    let [first, .., last] = rates;
    table.add(format!("Snapshot held, first {events}"), first, "/s", Target::None);
    table.add(format!("Snapshot held, last {events} of {}", events * LAPS), last, "/s", Target::None);
    table.add("Snapshot held, last to first", last / first, "×", Target::AtLeast(0.8));
    Ok(())
}
