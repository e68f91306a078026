//! `carteiro dev`. Its folders are private to the user, so as root they are out of reach of Postgres's own user.

use std::fs::Permissions;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use carteiro_testkit::{Api, Command, Fields, Process, Receiver, until};
use serde_json::{Value, json};
use tempfile::TempDir;

struct Dev {
    process: Process,
    api: Api,
}

fn folder() -> TempDir {
    tempfile::Builder::new().prefix("a folder's name").permissions(Permissions::from_mode(0o700)).tempdir().unwrap()
}

fn command(folder: &Path) -> Command {
    Command::new(&["dev", "--data", folder.to_str().unwrap()])
        .set("listen", "127.0.0.1:0")
        .set("ops_listen", "127.0.0.1:0")
}

impl Dev {
    async fn start(command: Command) -> Self {
        let process = command.spawn();
        until("the greeting", async || {
            assert!(process.is_running(), "dev ended");
            process.stdout().contains("/v1/events")
        })
        .await;
        let greeting = process.stdout();
        let exported = |name| greeting.split_whitespace().find_map(|word| word.strip_prefix(name)).unwrap();
        Self { api: Api::new(exported("CARTEIRO_URL=")).with_key(exported("CARTEIRO_KEY=")), process }
    }

    async fn paste(&self) {
        let greeting = self.process.stdout();
        let line = greeting.lines().find(|line| line.starts_with("curl ")).unwrap();
        let answer = tokio::process::Command::new("sh").args(["-c", line]).env("no_proxy", "*").output().await.unwrap();
        let event: Value = serde_json::from_slice(&answer.stdout).unwrap();
        assert_eq!(event["webhooks"][0]["status"], "sent", "{event}");
        until("the receiver to print it", async || self.process.stdout().matches("A-1001").count() == 2).await;
        assert!(self.process.stdout().contains("=> webhook-signature is valid"));
    }

    async fn statuses(&self) -> Vec<String> {
        let webhooks = self.api.webhooks(&[]).await;
        let mut statuses: Vec<_> = webhooks.iter().map(|webhook| webhook.text("status").to_owned()).collect();
        statuses.sort();
        statuses
    }

    async fn receiver_address(&self) -> String {
        let endpoints = self.api.get("/v1/endpoints").await.expect(200);
        let demo = endpoints.list("data").iter().find(|endpoint| endpoint["description"] == "The demo receiver");
        demo.unwrap().text("url").trim_start_matches("http://").trim_end_matches("/webhooks").to_owned()
    }
}

/// Postgres removes this file as it stops.
fn postgres_file(folder: &Path) -> Option<Vec<String>> {
    let text = std::fs::read_to_string(folder.join("dev-postgres/data/postmaster.pid")).ok()?;
    Some(text.lines().map(str::to_owned).collect())
}

#[tokio::test]
async fn dev_delivers_what_is_pasted_and_keeps_its_data_through_ctrl_c_and_kills() {
    let folder = folder();
    let (folder, samples) = (folder.path(), ["failed", "on_queue", "pending_shipment", "sent"]);
    let first = Dev::start(command(folder)).await;
    assert_eq!(first.statuses().await, samples);
    first.paste().await;

    let second = command(folder).run().await.expect(1);
    assert!(second.stderr.contains("in use by another `carteiro dev`"), "{second:?}");

    let postgres_port = postgres_file(folder).unwrap()[3].clone();
    first.process.signal("INT");
    first.process.wait().await.expect(0);
    assert!(postgres_file(folder).is_none() && TcpStream::connect(format!("127.0.0.1:{postgres_port}")).is_err());

    let again = Dev::start(command(folder)).await;
    again.paste().await;
    again.process.kill().await;
    until("Postgres to follow", async || postgres_file(folder).is_none()).await;

    let with_postgres = Dev::start(command(folder)).await;
    with_postgres.process.freeze().await;
    let kill = format!("kill -s KILL {}", postgres_file(folder).unwrap()[0]);
    assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    with_postgres.process.kill().await;

    let last = Dev::start(command(folder)).await;
    last.paste().await;
    assert_eq!(last.statuses().await, [&samples[..], &["sent"; 3]].concat());
    last.process.stop().await.expect(0);
}

#[tokio::test]
async fn dev_talks_neither_to_another_installation_nor_to_a_program_that_took_its_port() {
    let (folder, other) = (folder(), Receiver::start(200).await);
    let elsewhere = |scheme: &str| format!("{scheme}://user:password@{}/production", other.address());
    let command = command(folder.path()).set("database_url", elsewhere("postgres")).set("amqp_url", elsewhere("amqp"));
    let first = Dev::start(command.clone()).await;
    assert!(first.process.logs().contains("has a Postgres of its own"));
    let address = first.receiver_address().await;
    let demo = first.api.get("/v1/tenants/demo").await.expect(200);
    // The pause keeps a webhook for the next run.
    let pause = json!({"tenant_key": demo["tenant_key"], "reason": "A drill"});
    let pause = first.api.post("/v1/pauses", pause).await.expect(201);
    let event = first.api.asynchronous().publish(demo.text("tenant_key"), json!({})).await.expect(202);
    first.process.stop().await.expect(0);

    let stranger = TcpListener::bind(&address).unwrap();
    let taken = command.clone().set("listen", &address).run().await.expect(1);
    assert!(taken.stderr.contains(&format!("cannot listen on {address}")), "{taken:?}");
    let second = Dev::start(command).await;
    second.api.delete(&format!("/v1/pauses/{}", pause.text("pause_key"))).await;

    second.api.wait_for_status(event["webhooks"][0].text("webhook_key"), "sent").await;
    second.process.stop().await.expect(0);
    stranger.set_nonblocking(true).unwrap();
    assert!(stranger.accept().is_err());
    assert_eq!(other.connections(), 0);
}

#[tokio::test]
async fn dev_names_the_postgres_that_its_data_needs() {
    let folder = folder();
    let data = folder.path().join("dev-postgres/data");
    std::fs::create_dir_all(&data).unwrap();
    std::fs::write(data.join("PG_VERSION"), "99\n").unwrap();
    let secrets = json!({"operator_key": "", "encryption_key": "", "postgres_password": "", "webhook_secret": ""});
    std::fs::write(folder.path().join("dev-secrets.json"), secrets.to_string()).unwrap();

    let refusal = command(folder.path()).run().await.expect(1).stderr;

    assert!(refusal.contains("found no Postgres 99") && refusal.contains("Install"), "{refusal}");
}
