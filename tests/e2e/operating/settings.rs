//! Settings from a file and from variables, and `migrate`.

use carteiro_testkit::{Command, ENCRYPTION_KEY, Output, Receiver, Stack, WAIT_TIMEOUT};
use futures_util::future::join_all;
use serde_json::json;
use tempfile::NamedTempFile;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

fn file(text: &str) -> NamedTempFile {
    let file = NamedTempFile::with_suffix(".toml").unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

fn serve_with(stack: &Stack, file: &NamedTempFile) -> Command {
    stack.command(&["serve", "--config", file.path().to_str().unwrap()])
}

#[track_caller]
fn assert_stopped_by(output: &Output, cause: &str) {
    assert!(matches!(output.code, Some(1 | 2)), "{cause}: {output:?}");
    assert!(output.stderr.contains(cause), "{cause} is not named in {output:?}");
}

#[tokio::test]
async fn a_bad_or_missing_value_stops_the_start_and_is_named() {
    let stack = Stack::new().await;
    for (setting, value) in [
        ("database_url", "mysql://hunter2"),
        ("amqp_url", "hunter2"),
        ("encryption_keys", "hunter2"),
        ("encryption_keys", "c2hvcnQ="),
        ("operator_key", "hunter2"),
        ("listen", "everywhere"),
        ("ops_listen", "127.0.0.1:99999"),
        ("keep_alive", "0s"),
        ("public_url", "not a url"),
        ("public_url", "https://example.com/a;b"),
        ("brand_color", "purple"),
        ("brand_logo", concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml")),
        ("embed_origins", "https://app.example.com, https://*.example.com"),
        ("embed_origins", "https://app.example.com/portal"),
        ("allow_networks", "127.0.0.0/8,10.0.0.0/33"),
        ("allow_http", "perhaps"),
        ("ca_file", "/no/such/file.pem"),
        ("egress_proxy", "not a url"),
        ("retention", "for ever"),
        ("sweep_interval", "-2s"),
        ("tenant_rate_limit", "many"),
    ] {
        let output = stack.command(&["serve"]).set(setting, value).run().await;
        assert_stopped_by(&output, setting);
        assert!(!output.stderr.contains("hunter2"), "a secret is quoted: {output:?}");
    }
    for setting in ["database_url", "encryption_keys", "operator_key"] {
        assert_stopped_by(&stack.command(&["serve"]).unset(setting).run().await, setting);
    }
}

#[tokio::test]
async fn a_bad_file_stops_the_start_and_says_why() {
    let stack = Stack::new().await;
    for (text, cause) in
        [("retension = \"1d\"", "retension"), ("retention = [1]", "retention"), ("retention", "line 1")]
    {
        assert_stopped_by(&serve_with(&stack, &file(text)).run().await, cause);
    }
    assert_stopped_by(&stack.command(&["serve", "--config", "/no/such.toml"]).run().await, "/no/such.toml");
}

#[tokio::test]
async fn a_misspelt_variable_stops_the_start_and_the_one_meant_is_named() {
    let stack = Stack::new().await;
    for (typed, meant) in [
        ("RETENSION", "RETENTION"),
        ("RETENSIONS", "RETENTION"),
        ("retention", "RETENTION"),
        ("ARCHIVE_RETNETION", "ARCHIVE_RETENTION"),
        ("ARCHIVEURI", "ARCHIVE_URL"),
        ("OUTBOX_SOURCES", "OUTBOX_SOURCE"),
    ] {
        let output = stack.command(&["serve"]).env(&format!("CARTEIRO_{typed}"), "hunter2").run().await;
        assert_stopped_by(&output, &format!("CARTEIRO_{typed} is not a setting; did you mean CARTEIRO_{meant}?"));
        assert!(!output.stderr.contains("hunter2"), "a secret is quoted: {output:?}");
    }
}

#[tokio::test]
async fn the_variables_of_kubernetes_the_client_and_the_tests_stop_nothing() {
    let injected = ["PORT", "PORT_80_TCP", "PORT_80_TCP_ADDR", "SERVICE_HOST", "SERVICE_PORT", "SERVICE_PORT_HTTP"];
    let services = ["", "API_", "OPS_", "WORKER_", "AMQP_", "DATABASE_", "SMTP_", "ARCHIVE_", "PUBLIC_"];
    let of_kubernetes = services.iter().flat_map(|service| injected.map(|name| format!("{service}{name}")));
    let others = ["URL", "KEY", "OUTBOX_SOURCE", "BIN", "RELEASED_BIN", "LOCAL_DIR", "TEST_TLS_DATABASE_URL", "ENV"];
    let names = of_kubernetes.chain(others.map(str::to_owned));

    let migrate = Stack::new().await.command(&["migrate"]);
    names.fold(migrate, |command, name| command.set(&name, "x")).run().await.expect(0);
}

#[tokio::test]
async fn a_commit_is_durable_whatever_the_servers_default_and_never_less_so() {
    let stack = Stack::new().await;
    stack.migrate().await;
    let sql = stack.sql().await;
    let note_the_level = "
        CREATE FUNCTION note_the_level() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN NEW.item_id = current_setting(''synchronous_commit''); RETURN NEW; END';
        CREATE TRIGGER note_the_level BEFORE INSERT ON carteiro.events FOR EACH ROW EXECUTE FUNCTION note_the_level()";
    sql.batch_execute(note_the_level).await.unwrap();

    for (default, ours) in [("off", "on"), ("remote_apply", "remote_apply"), ("local", "local")] {
        sql.batch_execute(&format!("ALTER DATABASE {} SET synchronous_commit = {default}", stack.name()))
            .await
            .unwrap();
        let server = stack.api().await;
        server.api().publish(&server.api().tenant().await, json!({})).await.expect(201);
        let newest = sql.query_one("SELECT item_id FROM carteiro.events ORDER BY id DESC LIMIT 1", &[]).await.unwrap();
        assert_eq!(newest.get::<_, &str>(0), ours);
    }
}

#[tokio::test]
async fn a_port_that_is_taken_stops_the_start_and_is_named() {
    let (stack, squatter) = (Stack::new().await, Receiver::start(200).await);
    for setting in ["listen", "ops_listen"] {
        let output = stack.command(&["serve"]).set(setting, squatter.address()).run().await;
        assert_stopped_by(&output, &squatter.address().to_string());
    }
}

#[tokio::test]
async fn variables_override_the_file_and_unknown_ones_are_ignored() {
    let (stack, receiver) = (Stack::new().await, Receiver::start(200).await);
    let file_key = "the-operator-key-in-the-file-0123456789";
    let file = file(&format!(
        "operator_key = '{file_key}'\nencryption_keys = ['{ENCRYPTION_KEY}']\nallow_http = true\nallow_networks = []"
    ));
    let digits = "00000000001111111111222222222233333333334";
    let command = serve_with(&stack, &file).unset("encryption_keys").unset("allow_http").set("operator_key", digits);
    let command = command.set("allow_networks", "::1/128, 127.0.0.1/32");
    let server = command.set("port", "tcp://127.0.0.1:80").set("api_service_host", "127.0.0.1").start().await;

    let api = server.api();
    api.with_key(file_key).get("/v1/tenants").await.expect(401);
    let tenant = api.tenant().await;
    api.endpoint(&tenant, &receiver.url(), json!({})).await;
    assert_eq!(api.publish(&tenant, json!({})).await.expect(201)["webhooks"][0]["status"], "sent");
}

#[tokio::test]
async fn migrate_needs_only_the_database_and_is_safe_to_run_again_or_at_once() {
    let stack = Stack::new().await;
    let migrate = Command::new(&["migrate"]).set("database_url", stack.database_url());
    for output in join_all((0..4).map(|_| migrate.clone().run())).await {
        output.expect(0);
    }

    let (server, _worker) = (stack.api().await, stack.command(&["worker"]).unset("operator_key").start().await);
    let tenant = server.api().tenant().await;
    migrate.run().await.expect(0);
    server.api().get(&format!("/v1/tenants/{tenant}")).await.expect(200);
}

#[tokio::test]
async fn an_idle_connection_lasts_for_keep_alive() {
    let server = Stack::new().await.command(&["serve"]).set("keep_alive", "2s").start().await;
    let address = server.wait_for_listener("api").await.replace("http://", "");
    let (started, mut connection) = (std::time::Instant::now(), tokio::net::TcpStream::connect(address).await.unwrap());
    connection.write_all(b"GET /v1/tenants HTTP/1.1\r\nhost: carteiro\r\n\r\n").await.unwrap();

    let mut answer = String::new();
    tokio::time::timeout(WAIT_TIMEOUT, connection.read_to_string(&mut answer)).await.expect("a close").unwrap();

    assert!(answer.starts_with("HTTP/1.1 401"), "{answer}");
    assert!(started.elapsed().as_secs() >= 2);
}
