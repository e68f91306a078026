//! Many readers that wait on the feed.

use std::cell::RefCell;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use tokio::time::{sleep, timeout};

use crate::driver::{Layout, Mode, Reader};
use crate::rig::Rig;
use crate::table::{Target, percentile};
use crate::{Options, Table};

const READERS_OF_A_TENANT: usize = 10;
const SETTLING: Duration = Duration::from_secs(2);
const STALL_TIMEOUT: Duration = Duration::from_secs(10);
const CONNECTIONS: &str = "SELECT count(*)::float8 FROM pg_stat_activity
                           WHERE datname = current_database() AND application_name LIKE 'carteiro%'";

pub async fn run(options: &Options, table: &mut Table) -> Result<()> {
    let rig = Rig::serve(options).await;
    let flow = rig.flow(Layout { tenants: options.count(100), ..Layout::ONE }).await?;
    let mut readers = Vec::new();
    for route in flow.publisher.routes().iter().flat_map(|route| [route; READERS_OF_A_TENANT]) {
        let mut reader = Reader::new(&flow.operator, &route.tenant_key);
        reader.next(0).await?;
        readers.push(reader);
    }
    let (case, delays) = (format!("{} waiting readers of the feed", readers.len()), RefCell::new(Vec::new()));
    let reading = try_join_all(readers.into_iter().map(async |mut reader| -> Result<()> {
        loop {
            for serial in reader.next(30).await? {
                delays.borrow_mut().push((flow.ledger.now() - flow.ledger.log().events[serial].published) * 1e3);
            }
        }
    }));
    let publishing = async {
        sleep(SETTLING).await;
        let connections: f64 = rig.sql.query_one(CONNECTIONS, &[]).await?.try_get(0)?;
        flow.publisher.pace(&[Mode::Async], 20, options.seconds(10)).await?;
        let expected = flow.ledger.log().events.len() * READERS_OF_A_TENANT;
        let all_seen = async {
            while delays.borrow().len() < expected {
                sleep(Duration::from_millis(10)).await;
            }
        };
        timeout(STALL_TIMEOUT, all_seen).await.context("a reader missed an event")?;
        ensure!(delays.borrow().len() == expected, "a reader saw an event twice");
        Ok(connections)
    };
    let connections = tokio::select! {
        connections = publishing => connections?,
        Err(error) = reading => return Err(error),
    };
    table.add(format!("{case}, the process's connections to Postgres"), connections, "", Target::Under(25.0));
    table.add(format!("{case}, from publish to read, p50"), percentile(&delays.borrow(), 50), " ms", Target::None);
    table.add(
        format!("{case}, from publish to read, p99"),
        percentile(&delays.borrow(), 99),
        " ms",
        Target::Under(250.0),
    );
    Ok(())
}
