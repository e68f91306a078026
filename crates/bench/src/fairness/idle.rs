//! What the workers of a large fleet cost Postgres while nothing is due.

use std::time::Duration;

use anyhow::{Result, ensure};
use carteiro_testkit::{ClosedPort, LocalServices, Process};
use tokio::time::{Instant, sleep};
use tokio_postgres::Client;

use crate::rig::{self, Rig};
use crate::table::Target;
use crate::{Options, Table, usage};

const TENANTS: usize = 50_000;
const ENDPOINTS_EACH: i32 = 4;
const MEASURED_SECONDS: usize = 10;
/// For a new worker to connect, and to do each chore once.
const WARM_UP: Duration = Duration::from_secs(3);
const PAST_RETENTION_HOURS: i32 = 100 * 24;

const RESET: &str = "
    TRUNCATE carteiro.events, carteiro.webhooks, carteiro.queue;
    UPDATE carteiro.tenants SET retention = NULL, retention_seconds = NULL WHERE retention IS NOT NULL;
    UPDATE carteiro.endpoints SET failing_since = NULL, outage_announced = false WHERE failing_since IS NOT NULL";

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, strum::VariantArray)]
pub enum State {
    /// An idle fleet of 50,000 tenants and 200,000 endpoints, while a backup holds a snapshot.
    #[value(name = "idle-snapshot")]
    Snapshot,
    /// The same fleet, where one tenant has its own retention.
    #[value(name = "idle-own-retention")]
    OwnRetention,
    /// The same fleet, with 200,000 events past retention that are still being retried.
    #[value(name = "idle-old-events")]
    OldEvents,
    /// The same fleet, where 20,000 endpoints are failing, each with a retry pending.
    #[value(name = "idle-some-failing")]
    SomeFailing,
    /// The same, for all 200,000.
    #[value(name = "idle-all-failing")]
    AllFailing,
}

/// On a Postgres of its own, all of whose processor time is counted. Fields are dropped in this order.
pub struct Fleet<'a> {
    rig: Rig<'a>,
    endpoints: i32,
    measured: Duration,
    _receiver: ClosedPort,
    _postgres: LocalServices,
}

impl<'a> Fleet<'a> {
    pub async fn seed(options: &'a Options) -> Result<Self> {
        let (postgres, stack) = rig::own_postgres().await?;
        // A first process stores the default retention, which over old events would wait to be confirmed.
        let rig = Rig::on(stack, options, "worker", &[]).await;
        rig.server.stop().await;
        let (tenants, receiver) = (options.count(TENANTS) as i32, ClosedPort::reserve());
        eprintln!("    writing {tenants} tenants");
        // Nothing is published here, so tenants need no versions, whose trigger would be most of the work.
        let without_triggers =
            "ALTER TABLE carteiro.endpoints DISABLE TRIGGER renew_version; SET session_replication_role = replica";
        rig.sql.batch_execute(without_triggers).await?;
        rig.sql.execute(include_str!("../seed/fleet.sql"), &[&tenants, &ENDPOINTS_EACH, &receiver.url()]).await?;
        rig.sql.batch_execute("RESET session_replication_role; SET jit = off; SET work_mem = '64MB'; ANALYZE").await?;
        let (endpoints, measured) = (tenants * ENDPOINTS_EACH, options.seconds(MEASURED_SECONDS));
        Ok(Self { rig, endpoints, measured, _receiver: receiver, _postgres: postgres })
    }

    pub async fn measure(&self, state: State, table: &mut Table) -> Result<()> {
        let sql = &self.rig.sql;
        let (title, retries) = self.enter(state).await?;
        // So that no autovacuum or checkpoint of the seeding is counted.
        sql.batch_execute("VACUUM ANALYZE").await?;
        sql.batch_execute("CHECKPOINT").await?;
        let _backup = if state == State::Snapshot { Some(self.hold_snapshot().await?) } else { None };

        let mut workers = Vec::new();
        for count in [1, 3] {
            while workers.len() < count {
                workers.push(self.rig.worker().await);
            }
            sleep(WARM_UP).await;
            let percent = self.percent_of_a_core(&workers).await?;
            table.add(format!("Idle, {title}, workers: {count}"), percent, "%", Target::Under(3.0));
        }
        let pending = sql.execute("SELECT FROM carteiro.queue WHERE due_at > now() + interval '1 hour'", &[]).await?;
        ensure!(pending == retries, "{pending} of {retries} retries are still pending");
        Ok(())
    }

    /// Gives the state's title, and how many retries it has.
    async fn enter(&self, state: State) -> Result<(String, u64)> {
        let sql = &self.rig.sql;
        sql.batch_execute(RESET).await?;
        Ok(match state {
            State::Snapshot => ("under a snapshot".to_owned(), 0),
            State::OwnRetention => {
                let set = "UPDATE carteiro.tenants SET retention = '30d', retention_seconds = 30 * 86400 WHERE id = 1";
                ensure!(sql.execute(set, &[]).await? == 1, "no tenant got its own retention");
                ("one tenant's own retention".to_owned(), 0)
            }
            State::OldEvents => {
                let retries = self.add_retries(self.endpoints, PAST_RETENTION_HOURS, self.endpoints.min(100)).await?;
                (format!("{retries} events past retention"), retries)
            }
            State::SomeFailing | State::AllFailing => {
                let failing = if state == State::AllFailing { self.endpoints } else { (self.endpoints / 10).max(1) };
                let fail =
                    "UPDATE carteiro.endpoints SET failing_since = now() - interval '1 hour', outage_announced = true
                            WHERE id <= $1";
                let failed = sql.execute(fail, &[&failing]).await?;
                (format!("{failed} failing endpoints"), self.add_retries(failing, 1, failing).await?)
            }
        })
    }

    async fn add_retries(&self, count: i32, age_hours: i32, endpoints: i32) -> Result<u64> {
        let added =
            self.rig.sql.execute(include_str!("../seed/retries.sql"), &[&count, &age_hours, &endpoints]).await?;
        ensure!(added == count as u64, "{added} of {count} retries were written");
        Ok(added)
    }

    /// Until the connection is dropped. Other transactions follow it, as they would during a backup.
    async fn hold_snapshot(&self) -> Result<Client> {
        let backup = self.rig.stack.sql().await;
        backup.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM carteiro.queue").await?;
        for _ in 0..1_000 {
            self.rig.sql.batch_execute("SELECT pg_current_xact_id()").await?;
        }
        Ok(backup)
    }

    /// Each worker is scraped once meanwhile. It must have its gauges, since chores that fail would cost little.
    async fn percent_of_a_core(&self, workers: &[Process]) -> Result<f64> {
        let (before, start) = (usage::postgres_seconds(&self.rig.sql).await?, Instant::now());
        for worker in workers {
            ensure!(
                worker.metrics().await.text.contains("\ncarteiro_due_webhooks 0"),
                "a worker does not say that nothing is due"
            );
        }
        sleep(self.measured).await;
        let used = usage::postgres_seconds(&self.rig.sql).await? - before;
        ensure!(workers.iter().all(Process::is_running), "a worker ended");
        Ok(used / start.elapsed().as_secs_f64() * 100.0)
    }
}
