//! PgBouncer between Carteiro and Postgres.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use carteiro_testkit::{Receiver, Stack, until};
use tempfile::TempDir;

use super::Customer;

/// Listens on a Unix socket in a folder of its own, which needs no free port.
struct PgBouncer {
    folder: TempDir,
    _process: tokio::process::Child,
}

impl PgBouncer {
    async fn start(stack: &Stack, mode: &str) -> Self {
        let (folder, postgres) = (TempDir::new().unwrap(), reqwest::Url::parse(&stack.database_url()).unwrap());
        fs::set_permissions(&folder, Permissions::from_mode(0o777)).unwrap();
        let settings = format!(
            "[databases]\npooled = host={} port={} dbname={} user={} password={}\n\
             [pgbouncer]\nunix_socket_dir = {}\nauth_type = any\npool_mode = {mode}\n",
            postgres.host_str().unwrap(),
            postgres.port().unwrap_or(5432),
            stack.name(),
            postgres.username(),
            postgres.password().unwrap_or("none"),
            folder.path().display(),
        );
        let file = folder.path().join("pgbouncer.ini");
        fs::write(&file, settings).unwrap();
        let mut command = tokio::process::Command::new("pgbouncer");
        command.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap()));
        if file.metadata().unwrap().uid() == 0 {
            command.args(["--user", "nobody"]);
        }
        let process = command.arg("--quiet").arg(file).kill_on_drop(true).spawn().unwrap();
        let socket = folder.path().join(".s.PGSQL.6432");
        until("PgBouncer", async || tokio::net::UnixStream::connect(&socket).await.is_ok()).await;
        Self { folder, _process: process }
    }

    fn url(&self) -> String {
        format!("postgres://carteiro@{}:6432/pooled", self.folder.path().to_str().unwrap().replace('/', "%2F"))
    }
}

#[tokio::test]
async fn a_transaction_mode_pooler_is_refused_with_the_reason() {
    let stack = Stack::new().await;
    let (pooler, ()) = tokio::join!(PgBouncer::start(&stack, "transaction"), stack.migrate());
    for role in ["api", "worker", "serve"] {
        let output = stack.command(&[role]).set("database_url", pooler.url()).run().await;
        assert!(output.code.is_some_and(|code| code != 0), "{output:?}");
        assert!(["PgBouncer", "transaction", "lock"].iter().all(|word| output.stderr.contains(word)), "{output:?}");
    }
}

#[tokio::test]
async fn a_session_mode_pooler_works() {
    let (stack, receiver) = tokio::join!(Stack::new(), Receiver::script([500, 200]));
    let pooler = PgBouncer::start(&stack, "session").await;
    let server = stack.command(&["serve"]).set("database_url", pooler.url()).start().await;
    let customer = Customer::new(&server, &receiver, &[1]).await;
    customer.wait_until_sent(&[customer.publish().await]).await;
    assert_eq!(receiver.count(), 2);

    // The pooler keeps its connections open after their clients have left.
    let sql = stack.sql().await;
    let sessions = async || sql.execute("SELECT FROM carteiro.fleet_sessions", &[]).await.unwrap();
    assert!(sessions().await > 0);
    server.stop().await;
    until("its sessions to count no more", async || sessions().await == 0).await;
}
