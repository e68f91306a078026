//! The reference: `pgbench` doing the database work of a plain sender, on the same Postgres.

use anyhow::{Context, Result, ensure};
use carteiro_testkit::Stack;
use tokio::process::Command;

use crate::Options;

const EVENT_SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/baseline/event.sql");

/// Events a second.
pub async fn run(options: &Options) -> Result<f64> {
    let stack = Stack::new().await;
    let sql = stack.sql().await;
    sql.batch_execute(include_str!("../../baseline/schema.sql")).await?;
    sql.batch_execute("CHECKPOINT").await?;
    // Its time includes opening the connections, which a shorter run could spend it all on.
    let seconds = options.count(10).max(5);
    let mut pgbench = Command::new("pgbench");
    pgbench.args(["-n", "-M", "prepared", "-c", "64", "-j", "2", "-T", &seconds.to_string()]);
    pgbench.args(["-f", EVENT_SCRIPT, &stack.database_url()]).kill_on_drop(true);
    let output = pgbench.output().await.context("could not run pgbench")?;
    ensure!(output.status.success(), "pgbench failed: {}", String::from_utf8_lossy(&output.stderr));
    let report = String::from_utf8(output.stdout)?;
    let rate = report.lines().find_map(|line| line.strip_prefix("tps = ")?.split(' ').next());
    Ok(rate.with_context(|| format!("pgbench gave no rate: {report}"))?.parse()?)
}
