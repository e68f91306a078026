//! Whether retention keeps up with a steady load, and the database stops growing.

use std::time::Duration;

use anyhow::Result;

use crate::driver::{Layout, Mode};
use crate::rig::Rig;
use crate::table::{Target, percentile};
use crate::{Options, Table};

const RETENTION_SECONDS: f64 = 10.0;
const RATE: usize = 1_000;
const SAMPLES: usize = 30;
const OLDEST_AGE: &str = "SELECT coalesce((SELECT date_part('epoch', now() - created_at)
                                           FROM carteiro.events ORDER BY id LIMIT 1), 0)";

/// Space is used again only after autovacuum, which comes once a minute, so this takes several minutes.
pub async fn run(options: &Options, table: &mut Table) -> Result<()> {
    let rig = Rig::start(options, "serve", &[("retention", &format!("{RETENTION_SECONDS}s"))]).await;
    let (flow, duration) = (rig.flow(Layout::ONE).await?, options.seconds(360));
    let load = flow.publisher.pace(&[Mode::Batch(100)], RATE, duration);
    let ((), (sizes, ages)) = tokio::try_join!(load, sample(&rig, duration))?;
    flow.settle(&rig.sql).await?;

    let case = format!("Retention of {RETENTION_SECONDS} s at {RATE} a second");
    let overdue = (percentile(&ages, 100) - RETENTION_SECONDS).max(0.0);
    table.add(format!("{case}, longest kept past its age"), overdue, " s", Target::Under(60.0));
    let (half, all) = (percentile(&sizes[..SAMPLES / 2], 100), percentile(&sizes, 100));
    table.add(format!("{case}, largest size in {} s", duration.as_secs()), all, " MiB", Target::None);
    // A database that never reused its space would double.
    table.add(format!("{case}, largest size to that of the first half"), all / half, "×", Target::Under(1.2));
    Ok(())
}

/// Sizes in MiB, and the oldest event's ages in seconds.
async fn sample(rig: &Rig<'_>, duration: Duration) -> Result<(Vec<f64>, Vec<f64>)> {
    let (mut sizes, mut ages) = (Vec::new(), Vec::new());
    for _ in 0..SAMPLES {
        tokio::time::sleep(duration / SAMPLES as u32).await;
        let size = rig.stored_bytes().await? / f64::from(1 << 20);
        let age: f64 = rig.sql.query_one(OLDEST_AGE, &[]).await?.try_get(0)?;
        eprintln!("    {size:.0} MiB, oldest event {age:.0} s");
        sizes.push(size);
        ages.push(age);
    }
    Ok((sizes, ages))
}
