//! Where Postgres and RabbitMQ are, and how to reach them.

use std::path::{Path, PathBuf};
use std::process::Command;

use reqwest::Method;
use serde_json::Value;
use url::Url;

use crate::http;

/// A Postgres on which we may create databases, and a RabbitMQ on which we may create vhosts.
#[derive(Clone, Debug)]
pub struct Servers {
    pub database_url: String,
    /// `None` under `BROKER=none`.
    pub rabbitmq: Option<RabbitMq>,
}

#[derive(Clone, Debug)]
pub struct RabbitMq {
    pub amqp_url: String,
    pub management_url: String,
}

impl RabbitMq {
    /// False under `BROKER=none`, where every process runs on Postgres alone.
    pub fn is_wanted() -> bool {
        !std::env::var("BROKER").is_ok_and(|broker| broker == "none")
    }
}

pub(crate) fn variable(name: &str) -> String {
    std::env::var(name)
        .unwrap_or_else(|_| panic!("{name} is not set: run this through `make`, or see docs/development.md"))
}

impl Servers {
    /// The servers that all the tests of a run share.
    pub fn shared() -> Self {
        Self::read(variable)
    }

    fn read(variable: impl Fn(&str) -> String) -> Self {
        Self {
            database_url: variable("CARTEIRO_DATABASE_URL"),
            rabbitmq: RabbitMq::is_wanted().then(|| RabbitMq {
                amqp_url: variable("CARTEIRO_AMQP_URL"),
                management_url: variable("CARTEIRO_TEST_MANAGEMENT_URL"),
            }),
        }
    }

    /// The shared servers, by URLs that ask for TLS. [`Servers::ca_file`] vouches for them.
    pub fn shared_over_tls() -> Self {
        Self {
            database_url: variable("CARTEIRO_TEST_TLS_DATABASE_URL"),
            rabbitmq: Some(RabbitMq {
                amqp_url: variable("CARTEIRO_TEST_TLS_AMQP_URL"),
                management_url: variable("CARTEIRO_TEST_TLS_MANAGEMENT_URL"),
            }),
        }
    }

    /// The private CA of [`Servers::shared_over_tls`].
    pub fn ca_file() -> String {
        variable("CARTEIRO_TEST_TLS_CA_FILE")
    }
}

/// Servers of one's own, for whoever must stop, crash or alarm them. They take about ten seconds to start, and are
/// deleted on drop.
pub struct LocalServices {
    name: String,
}

impl LocalServices {
    /// `kind` is `test` (no fsync, so data survives a crashed server but not a crashed machine) or `bench` (durable).
    pub async fn start(kind: &str) -> Self {
        let services = Self { name: format!("{kind}-{:08x}", rand::random::<u32>()) };
        services.run("start", &[]).await;
        services
    }

    /// Only a test Postgres, which takes a second or two, to use beside the shared RabbitMQ.
    pub async fn postgres() -> (Self, Servers) {
        let services = Self { name: format!("test-{:08x}", rand::random::<u32>()) };
        services.run("start", &["postgres"]).await;
        let database_url = exported(&services.run("env", &[]).await, "CARTEIRO_DATABASE_URL");
        (services, Servers { database_url, ..Servers::shared() })
    }

    pub async fn servers(&self) -> Servers {
        let exports = self.run("env", &[]).await;
        Servers::read(|name| exported(&exports, name))
    }

    /// An action of `deploy/local/services`, as in `run("kill", &["postgres"])`, `run("start", &["rabbitmq"])` or
    /// `run("rabbitmqctl", &["set_vm_memory_high_watermark", "0"])`. Ports stay the same. Gives what it printed.
    pub async fn run(&self, action: &str, arguments: &[&str]) -> String {
        let mut command = tokio::process::Command::from(self.command(action));
        let output = command.args(arguments).output().await.expect("deploy/local/services runs");
        assert!(output.status.success(), "services {action}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    fn command(&self, action: &str) -> Command {
        let mut command = Command::new(script());
        command.args([action, &self.name]).env_remove("CARTEIRO_DATABASE_URL").env_remove("CARTEIRO_AMQP_URL");
        command
    }
}

fn exported(exports: &str, name: &str) -> String {
    let value = exports.lines().find_map(|line| line.strip_prefix(&format!("export {name}=")));
    value.unwrap_or_else(|| panic!("no {name} in {exports}")).replace('\\', "")
}

fn script() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../deploy/local/services")
}

impl Drop for LocalServices {
    fn drop(&mut self) {
        if !self.command("destroy").status().is_ok_and(|status| status.success()) {
            eprintln!("could not destroy the local instance {}", self.name);
        }
    }
}

pub(crate) fn with_path(url: &str, path: &str) -> String {
    let mut url = Url::parse(url).expect("a server's URL");
    url.set_path(path);
    url.into()
}

/// In the clear, whatever the URL asks of Carteiro.
pub(crate) async fn connect(url: &str) -> Result<tokio_postgres::Client, tokio_postgres::Error> {
    let mut config: tokio_postgres::Config = url.parse()?;
    config.ssl_mode(tokio_postgres::config::SslMode::Disable);
    let (client, connection) = config.connect(tokio_postgres::NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

/// Does nothing where there is no RabbitMQ.
pub(crate) async fn manage(servers: &Servers, method: Method, path: &str, body: Value) -> reqwest::Result<String> {
    let Some(rabbitmq) = &servers.rabbitmq else { return Ok(String::new()) };
    let request = http().request(method, format!("{}/api/{path}", rabbitmq.management_url));
    let request = if body.is_null() { request } else { request.json(&body) };
    request.send().await?.error_for_status()?.text().await
}
