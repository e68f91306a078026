//! What statements cost Postgres, by `pg_stat_statements`.

use anyhow::{Context, Result};
use tokio_postgres::Client;

const OURS: &str = "FROM pg_stat_statements
    WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database()) AND query !~ 'pg_stat_statements'";

pub async fn reset(sql: &Client) -> Result<()> {
    let reset = "CREATE EXTENSION IF NOT EXISTS pg_stat_statements; SELECT pg_stat_statements_reset()";
    sql.batch_execute(reset).await.context("this measure needs a Postgres that loads pg_stat_statements")
}

/// Milliseconds run and pages touched since the reset.
pub async fn cost(sql: &Client) -> Result<(f64, f64)> {
    let sums = format!("SELECT sum(total_exec_time), sum(shared_blks_hit + shared_blks_read)::float8 {OURS}");
    let row = sql.query_one(&sums, &[]).await?;
    Ok((row.try_get(0)?, row.try_get(1)?))
}

pub async fn show_costliest(sql: &Client) -> Result<()> {
    let costliest = format!(
        r"SELECT format('%8s ms %7s calls %8s rows %9s pages  %s', round(total_exec_time), calls, rows,
                        shared_blks_hit + shared_blks_read, left(regexp_replace(query, '\s+', ' ', 'g'), 110))
          {OURS} ORDER BY total_exec_time DESC LIMIT 8"
    );
    for row in sql.query(&costliest, &[]).await? {
        eprintln!("    {}", row.try_get::<_, &str>(0)?);
    }
    Ok(())
}
