//! How many round trips to Postgres a synchronous publish waits for, told by how much longer it takes at a distance.

use std::time::Duration;

use anyhow::{Context, Result};
use carteiro_testkit::Proxy;
use tokio::time::{Instant, sleep};

use crate::driver::{Flow, Layout, Mode};
use crate::rig::{Network, Rig};
use crate::table::{Target, median, percentile};
use crate::{Options, Table};

const EACH_WAY: Duration = Duration::from_millis(10);
const SAMPLES: usize = 31;

pub async fn run(options: &Options, table: &mut Table) -> Result<()> {
    eprintln!("Round trips");
    let rig = Rig::serve_over(options, Network::Distant(Duration::ZERO)).await?;
    let (flow, proxy) = (rig.flow(Layout::ONE).await?, &rig.distance.as_ref().context("no proxy")?.proxy);
    let near = publish_times(&flow).await?;
    proxy.delay(EACH_WAY);
    let (far, trip) = (publish_times(&flow).await?, percentile(&bare_trips(proxy).await?, 0));
    flow.verify(&rig.sql).await?;
    for (index, (before, most)) in [("the request leaves", 1.0), ("the publisher's answer", 2.0)].iter().enumerate() {
        let (near, far) = (near[index], far[index]);
        eprintln!("    {far:.1} ms where a bare round trip takes {trip:.1} ms, and {near:.1} ms with no delay");
        table.add(format!("Round trips before {before}"), ((far - near) / trip).round(), "", Target::AtMost(*most));
    }
    proxy.delay(Duration::from_millis(1));
    table.add("A bare SELECT 1 with 1 ms added each way", median(&bare_trips(proxy).await?), " ms", Target::None);
    Ok(())
}

/// The median milliseconds to the request's arrival, and to the answer.
async fn publish_times(flow: &Flow) -> Result<[f64; 2]> {
    let (earlier, mut answers) = (flow.ledger.log().requests.len(), Vec::new());
    for _ in 0..SAMPLES {
        let start = Instant::now();
        flow.publisher.flood(Mode::Sync, 1, 1).await?;
        answers.push(start.elapsed().as_secs_f64() * 1e3);
        // So that none waits behind what the last one left to do in the background.
        sleep(5 * EACH_WAY).await;
    }
    Ok([median(&flow.ledger.log().latencies(earlier)), median(&answers)])
}

async fn bare_trips(proxy: &Proxy) -> Result<Vec<f64>> {
    let (sql, mut times) = (proxy.sql().await, Vec::new());
    for _ in 0..SAMPLES {
        let start = Instant::now();
        sql.batch_execute("SELECT 1").await?;
        times.push(start.elapsed().as_secs_f64() * 1e3);
    }
    Ok(times)
}
