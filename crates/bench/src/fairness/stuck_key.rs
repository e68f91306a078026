//! An ordered endpoint's other keys, beside one whose head keeps failing.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::driver::{Flow, Layout, Mode, Reply};
use crate::rig::{Load, Rig};
use crate::table::{Target, percentile};
use crate::{Options, Table};

const STALL_TIMEOUT: Duration = Duration::from_secs(30);

pub async fn run(options: &Options, table: &mut Table) -> Result<()> {
    let (rig, ordered) = (Rig::serve(options).await, json!({"ordered": true}));
    let script = |serial, _| if serial == 0 { Reply::REFUSE } else { Reply::ACCEPT };
    let free = rig.flow_with(Layout::ONE, &ordered).await?;
    let stuck = rig.flow_with(Layout { script, ..Layout::ONE }, &ordered).await?;
    rig.warm_up(&rig.flow(Layout::ONE).await?, Load::BATCHES).await?;
    let without = other_keys(&free, options).await?;

    stuck.publisher.order_by(0..1);
    stuck.publisher.flood(Mode::Sync, 1, 1).await?;
    stuck.publisher.flood(Load::BATCHES.mode, 1, options.count(100_000)).await?;
    let held = stuck.missing();
    let case = format!("Beside a stuck key with {} behind it", held - 1);
    let with = other_keys(&stuck, options).await?;
    table.add(format!("{case}, 1,000 other keys"), with, "/s", Target::None);
    table.add(format!("{case}, to none stuck"), with / without, "×", Target::AtLeast(0.8));

    let earlier = stuck.ledger.log().events.len();
    stuck.publisher.pace(&[Mode::Async], 50, options.seconds(5)).await?;
    arrive(&stuck, held).await?;
    let p99 = percentile(&stuck.ledger.log().waits(stuck.ledger.now())[earlier..], 99);
    table.add(format!("{case}, another key, p99"), p99, " ms", Target::Under(250.0));
    Ok(())
}

/// Events a second, from the first publish to the last arrival.
async fn other_keys(flow: &Flow, options: &Options) -> Result<f64> {
    flow.publisher.order_by(1..1_001);
    let (held, start) = (flow.missing(), flow.ledger.now());
    flow.publisher.flood(Load::BATCHES.mode, Load::BATCHES.publishers, options.count(15_000)).await?;
    let seconds = arrive(flow, held).await? - start;
    Ok(flow.ledger.log().delivered as f64 / seconds)
}

/// Gives the ledger's time at which all but the held had arrived.
async fn arrive(flow: &Flow, held: usize) -> Result<f64> {
    let (missing, now) = (flow.wait_for_all_but(held, STALL_TIMEOUT).await, flow.ledger.now());
    let wrong = flow.ledger.log().out_of_order();
    ensure!(missing == 0 && wrong == 0, "{missing} events of other keys were lost, and {wrong} were out of order");
    Ok(now)
}
