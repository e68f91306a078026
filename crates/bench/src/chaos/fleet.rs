//! Two `api` and three `worker` processes, on a Postgres and a RabbitMQ that may be crashed.

use anyhow::{Result, ensure};
use carteiro_testkit::{Api, LocalServices, Process, Proxy, Stack};
use futures_util::future::join_all;

use super::{Plan, Safeguard};

const ROLES: [&str; 5] = ["api", "api", "worker", "worker", "worker"];
pub const APIS: std::ops::Range<usize> = 0..2;
pub const WORKERS: std::ops::Range<usize> = 2..5;

const LOCK_THAT_ADMITS_ALL: &str =
    "CREATE OR REPLACE FUNCTION carteiro.try_lock(key bigint) RETURNS boolean LANGUAGE sql
     RETURN true";

// Fields are dropped in this order, and each needs those below it.
pub struct Fleet {
    pub processes: Vec<Process>,
    pub postgres: Proxy,
    pub stack: Stack,
    pub services: LocalServices,
}

impl Fleet {
    pub async fn start(plan: &Plan) -> Result<Self> {
        eprintln!("Starting Postgres, RabbitMQ and the fleet");
        let services = LocalServices::start(if plan.no_fsync { "test" } else { "bench" }).await;
        let stack = Stack::on(services.servers().await).await;
        stack.migrate().await;
        if plan.without == Some(Safeguard::Lock) {
            stack.sql().await.batch_execute(LOCK_THAT_ADMITS_ALL).await?;
        }
        let postgres = Proxy::to(&stack.database_url()).await;
        let start = |role| {
            let command = stack.command(&[role]).set("database_url", postgres.url());
            if plan.without == Some(Safeguard::Sweep) { command.set("sweep_interval", "0s") } else { command }.start()
        };
        let processes = join_all(ROLES.map(start)).await;
        join_all(processes.iter().map(Process::wait_for_broker)).await;
        Ok(Self { processes, postgres, stack, services })
    }

    pub fn api(&self) -> Api {
        self.processes[APIS.start].api()
    }

    pub fn apis(&self) -> Vec<Api> {
        self.processes[APIS].iter().map(Process::api).collect()
    }

    /// Starts another in the place of one that has ended.
    pub async fn replace(&mut self, place: usize) {
        self.processes[place] = self.processes[place].command().start().await;
    }

    pub fn check_alive(&self) -> Result<()> {
        for process in &self.processes {
            ensure!(process.is_running(), "a process ended by itself:\n{}", last_lines(&process.logs()));
        }
        Ok(())
    }

    pub async fn stop(&self) -> Result<()> {
        self.check_alive()?;
        join_all(self.processes.iter().map(terminate)).await.into_iter().collect()
    }
}

pub async fn terminate(process: &Process) -> Result<()> {
    let output = process.stop().await;
    ensure!(output.code == Some(0), "SIGTERM ended a process with {:?}:\n{}", output.code, last_lines(&output.stderr));
    Ok(())
}

fn last_lines(logs: &str) -> String {
    let lines: Vec<_> = logs.lines().collect();
    lines[lines.len().saturating_sub(20)..].join("\n")
}
