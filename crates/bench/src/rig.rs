//! One process on a database and vhost of its own, and a timed load through it.

use anyhow::Result;
use carteiro_testkit::{Command, Process, Stack};
use tokio_postgres::Client;

use crate::driver::{Flow, Layout, Mode};
use crate::{Options, statements, usage};

#[derive(Clone, Copy)]
pub struct Load {
    pub mode: Mode,
    pub publishers: usize,
}

impl Load {
    pub const SYNC: Self = Self { mode: Mode::Sync, publishers: 64 };
    pub const BATCHES: Self = Self { mode: Mode::Batch(500), publishers: 2 };
}

pub struct Rig<'a> {
    pub server: Process,
    pub sql: Client,
    pub stack: Stack,
    options: &'a Options,
}

impl<'a> Rig<'a> {
    pub async fn serve(options: &'a Options) -> Self {
        Self::start(options, "serve", &[]).await
    }

    pub async fn start(options: &'a Options, role: &str, settings: &[(&str, &str)]) -> Self {
        let stack = Stack::new().await;
        stack.migrate().await;
        let command = settings.iter().fold(stack.command(&[role]), |command, (name, value)| command.set(name, value));
        let server = start(command, options).await;
        Self { server, sql: stack.sql().await, stack, options }
    }

    pub async fn worker(&self) -> Process {
        start(self.stack.command(&["worker"]), self.options).await
    }

    pub async fn flow(&self, layout: Layout<'_>) -> Result<Flow> {
        Flow::open(&self.server.api(), layout).await
    }

    /// Opens connections and prepares statements, and leaves no dirty pages for a timed run to write.
    pub async fn warm_up(&self, flow: &Flow, load: Load) -> Result<()> {
        flow.publisher.flood(load.mode, load.publishers, self.options.count(2_000)).await?;
        flow.verify(&self.sql).await?;
        Ok(self.sql.batch_execute("CHECKPOINT").await?)
    }

    /// Events a second, from the first publish until the last event is at its receiver and recorded as sent.
    pub async fn throughput(&self, flow: &Flow, load: Load, events: usize) -> Result<f64> {
        if self.options.statements {
            statements::reset(&self.sql).await?;
        }
        let (before, busy_before, start) = (flow.ledger.log().events.len(), self.busy()?, flow.ledger.now());
        flow.publisher.flood(load.mode, load.publishers, events).await?;
        let published = flow.ledger.now() - start;
        let seconds = flow.verify(&self.sql).await? - start;
        let events = (flow.ledger.log().events.len() - before) as f64;
        let busy = self.busy()?;
        let [server, driver] = [0, 1].map(|process| (busy[process] - busy_before[process]) * 1e6 / events);
        eprintln!(
            "    {:.0}/s: {events} events in {seconds:.1} s (published in {published:.1} s, {} times told 503); \
             each took {server:.0} µs in carteiro and {driver:.0} µs in the driver",
            events / seconds,
            flow.ledger.log().unavailable
        );
        if self.options.statements {
            statements::show_costliest(&self.sql).await?;
        }
        Ok(events / seconds)
    }

    fn busy(&self) -> Result<[f64; 2]> {
        Ok([usage::processor_seconds(self.server.id())?, usage::processor_seconds(std::process::id())?])
    }

    /// All of Carteiro's tables, with their indexes.
    pub async fn stored_bytes(&self) -> Result<f64> {
        let size = "SELECT sum(pg_total_relation_size(relid))::float8 FROM pg_stat_user_tables";
        Ok(self.sql.query_one(size, &[]).await?.try_get(0)?)
    }
}

async fn start(command: Command, options: &Options) -> Process {
    let process = options.settings.iter().fold(command, |command, (name, value)| command.set(name, value));
    let process = process.start().await;
    process.wait_for_broker().await;
    process
}
