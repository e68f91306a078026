//! Two Postgres under Patroni and three RabbitMQ nodes, which `deploy/local/cluster` runs.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use carteiro_testkit::{RabbitMq, Servers};
use reqwest::Url;
use tokio::time::{sleep, timeout};
use tokio_postgres::{Client, NoTls};

use super::balancer::Balancer;
use crate::driver::Ledger;

const POSTGRES: [&str; 2] = ["postgres-1", "postgres-2"];
pub const RABBITMQ: [&str; 3] = ["rabbitmq-1", "rabbitmq-2", "rabbitmq-3"];
const POLL: Duration = Duration::from_millis(20);
const ELECTION_TIMEOUT: Duration = Duration::from_secs(90);

/// Deleted on drop.
pub struct Cluster {
    name: String,
    urls: HashMap<String, Url>,
    /// `amqp_url` names one host, so this stands in front of the nodes.
    balancer: Option<Balancer>,
}

impl Cluster {
    pub async fn start() -> Result<Self> {
        let name = format!("cluster-{:08x}", rand::random::<u32>());
        let mut cluster = Self { name, urls: HashMap::new(), balancer: None };
        cluster.run("start", &[]).await?;
        for (member, url) in cluster.run("urls", &[]).await?.lines().filter_map(|line| line.split_once(' ')) {
            cluster.urls.insert(member.to_owned(), url.parse()?);
        }
        let nodes = RABBITMQ.iter().map(|node| Ok(([127, 0, 0, 1], cluster.port(node)?).into()));
        cluster.balancer = Some(Balancer::over(nodes.collect::<Result<_>>()?).await?);
        Ok(cluster)
    }

    fn url(&self, member: &str) -> Result<Url> {
        self.urls.get(member).cloned().with_context(|| format!("the cluster has no {member}"))
    }

    fn port(&self, member: &str) -> Result<u16> {
        self.url(member)?.port().context("a member's URL has no port")
    }

    /// For the test kit, whose parser takes a second host only in the query.
    pub fn servers(&self) -> Result<Servers> {
        let (first, second) = (self.url(POSTGRES[0])?, self.port(POSTGRES[1])?);
        let mut amqp_url = self.url(RABBITMQ[0])?;
        let balancer = self.balancer.as_ref().map(|balancer| balancer.address.port());
        amqp_url.set_port(balancer).ok().context("RabbitMQ's URL takes no port")?;
        let management_url = self.url("management")?.as_str().trim_end_matches('/').to_owned();
        Ok(Servers {
            database_url: format!("{first}?host=127.0.0.1&port={second}&target_session_attrs=read-write"),
            rabbitmq: RabbitMq::is_wanted().then(|| RabbitMq { amqp_url: amqp_url.into(), management_url }),
        })
    }

    /// Names both members, as an operator would.
    pub fn database_url(&self, database: &str) -> Result<String> {
        let (first, second) = (self.url(POSTGRES[0])?, self.port(POSTGRES[1])?);
        Ok(format!("postgres://{},127.0.0.1:{second}/{database}", first.authority()))
    }

    /// Does `action` to the primary. Gives the ledger's time at which the other member began to take writes.
    pub async fn replace_primary(&self, action: &str, ledger: &Ledger) -> Result<f64> {
        let [first, second] = POSTGRES;
        let first_is_standby = is_standby(&self.connect(first).await?).await?;
        let (primary, standby) = if first_is_standby { (second, first) } else { (first, second) };
        let standby = self.connect(standby).await?;
        ensure!(is_standby(&standby).await?, "the cluster has no standby");
        let promotion = async {
            while is_standby(&standby).await? {
                sleep(POLL).await;
            }
            eprintln!("{:6.1} s      a new primary", ledger.now());
            Ok(ledger.now())
        };
        let promotion = async { timeout(ELECTION_TIMEOUT, promotion).await.context("no standby was promoted")? };
        let members = [primary];
        let (_, promoted) = tokio::try_join!(self.run(action, &members), promotion)?;
        Ok(promoted)
    }

    async fn connect(&self, member: &str) -> Result<Client> {
        let (client, connection) = tokio_postgres::connect(self.url(member)?.as_str(), NoTls).await?;
        tokio::spawn(connection);
        Ok(client)
    }

    /// An action of `deploy/local/cluster`. Gives what it printed.
    pub async fn run(&self, action: &str, members: &[&str]) -> Result<String> {
        let output =
            tokio::process::Command::from(self.command(action)).args(members).kill_on_drop(true).output().await?;
        ensure!(output.status.success(), "cluster {action}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    fn command(&self, action: &str) -> Command {
        let mut command = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../deploy/local/cluster"));
        command.args([action, &self.name]);
        command
    }
}

async fn is_standby(sql: &Client) -> Result<bool> {
    Ok(sql.query_one("SELECT pg_is_in_recovery()", &[]).await?.try_get(0)?)
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if !self.command("destroy").status().is_ok_and(|status| status.success()) {
            eprintln!("could not destroy {}", self.name);
        }
    }
}
