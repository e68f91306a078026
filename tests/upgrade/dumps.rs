//! A stopped database of any release still opens whole. Each folder of `dumps/` was made by a real build of its release,
//! and holds what that build answered. Only the time of the one waiting retry was moved, so that it never comes.

use std::path::{Path, PathBuf};

use carteiro_testkit::{Api, Fields, Process, Receiver, Stack, until};
use serde_json::json;
use tempfile::TempDir;
use tokio_postgres::Client;

use crate::answers::{Answers, assert_reads_the_same, read_all};
use crate::filling::{DATA, Filled, SECRET, with_archive};

fn folder_of(schema: &str) -> PathBuf {
    Path::new("upgrade/dumps").join(schema)
}

async fn restore(schema: &str) -> Stack {
    let (stack, dump) = (Stack::new().await, std::fs::read_to_string(folder_of(schema).join("database.sql")).unwrap());
    stack.sql().await.batch_execute(&dump).await.unwrap();
    stack
}

fn answers_of(schema: &str) -> Answers {
    let lines = std::fs::read_to_string(folder_of(schema).join("answers.jsonl")).unwrap();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn copy_contents(from: &Path, to: &Path) {
    assert!(std::process::Command::new("cp").arg("-R").arg(from.join(".")).arg(to).status().unwrap().success());
}

/// With no worker, nothing is pruned however old the dump is, and nothing goes to the addresses that it holds.
async fn open(stack: &Stack, archive: Option<&TempDir>) -> Process {
    stack.migrate().await;
    let api = stack.command(&["api"]);
    match archive {
        Some(archive) => with_archive(api, archive).start().await,
        None => api.start().await,
    }
}

/// Sends a stored webhook to a new receiver, which needs its data and its endpoint's secret.
async fn assert_sends_again(api: &Api) {
    let receiver = Receiver::start(200).await;
    let sent = api.webhooks(&[("tenant_key", "padaria"), ("status", "sent")]).await.remove(0);
    let endpoint = format!("/v1/endpoints/{}", sent.text("endpoint_key"));
    api.patch(&endpoint, json!({"url": receiver.url()})).await.expect(200);
    api.redeliver(sent.text("webhook_key")).await.expect(200);

    let request = receiver.wait_for(1).await.remove(0);
    assert!(request.text().contains(DATA), "{request:?}");
    let headers = request.headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    standardwebhooks::Webhook::new(SECRET).unwrap().verify(&request.body, &headers).unwrap();
}

#[tokio::test]
async fn schema_v12_and_archive_format_1_open_whole() {
    let (stack, archive) = (restore("V12").await, tempfile::tempdir().unwrap());
    copy_contents(&folder_of("V12").join("archive"), archive.path());

    let server = open(&stack, Some(&archive)).await;

    assert_reads_the_same(&server.api(), &answers_of("V12")).await;
    assert_sends_again(&server.api()).await;
    stack.command(&["rekey"]).run().await.expect(0);
}

#[tokio::test]
async fn schema_v3_opens_whole() {
    let stack = restore("V3").await;

    let server = open(&stack, None).await;

    assert_reads_the_same(&server.api(), &answers_of("V3")).await;
    assert_sends_again(&server.api()).await;
    stack.command(&["rekey"]).run().await.expect(0);
}

/// The dump has such a profile, from before one of that name was built in.
#[tokio::test]
async fn an_operators_own_profile_named_svix_is_unchanged_and_the_svix_style_api_still_works() {
    let (stack, receiver) = tokio::join!(restore("V3"), Receiver::start(200));
    let server = open(&stack, None).await;
    let (api, tenant) = (server.api(), server.api().tenant().await);
    api.endpoint(&tenant, &receiver.url(), json!({"profile": "svix"})).await;
    let new = json!({"url": format!("{}/new", receiver.url())});
    api.post(&format!("/compat/svix/api/v1/app/{tenant}/endpoint"), new).await.expect(201);

    api.publish(&tenant, json!({})).await.expect(201);

    for request in receiver.wait_for(2).await {
        let is_new = request.target == "/hook/new";
        assert_eq!([request.header("svix-id").is_some(), request.json()["data"].is_null()], [is_new; 2]);
    }
    for (name, is_built_in) in [("svix", false), ("svix-2", true)] {
        assert_eq!(api.get(&format!("/v1/profiles/{name}")).await.expect(200)["svix"], is_built_in);
    }
}

/// The first release's sessions have these names, and no mark of their release.
async fn session_of_the_first_release(stack: &Stack, purpose: &str) -> Client {
    let session = stack.sql().await;
    session.batch_execute(&format!("SET application_name = 'carteiro-{purpose}'")).await.unwrap();
    session
}

#[tokio::test]
async fn migrate_changes_nothing_until_the_first_release_has_gone() {
    let stack = restore("V3").await;
    let session = session_of_the_first_release(&stack, "locks").await;

    for command in ["migrate", "serve"] {
        let refusal = stack.command(&[command]).run().await.expect(1).stderr;
        assert!(refusal.contains("first release") && refusal.contains("Stop every such process"), "{refusal}");
    }
    assert_eq!(session.execute("SELECT FROM carteiro.migrations", &[]).await.unwrap(), 3);

    drop(session);
    until("migrate to work", async || stack.command(&["migrate"]).run().await.code == Some(0)).await;
}

#[tokio::test]
async fn the_first_release_can_neither_start_nor_send_nor_delete_afterwards() {
    let stack = restore("V3").await;
    stack.migrate().await;

    for (purpose, statement) in [
        ("check", "SELECT count(*) FROM carteiro.migrations"),
        ("locks", "SELECT carteiro.try_lock(1)"),
        ("chores", "DELETE FROM carteiro.webhooks WHERE id = 0"),
        ("management", "DELETE FROM carteiro.tenants WHERE id = 0"),
        ("management", "UPDATE carteiro.endpoints SET deleted_at = now() WHERE id = 0"),
    ] {
        let refusal = session_of_the_first_release(&stack, purpose).await.query(statement, &[]).await.unwrap_err();
        assert!(refusal.as_db_error().unwrap().message().contains("too old"), "{statement}: {refusal:?}");
    }
}

#[tokio::test]
#[ignore = "run it once for each release, when COMMIT has come to name it"]
async fn store_a_dump_of_the_release() {
    let filled = Filled::by_the_release().await;
    let answers = read_all(&filled.server.api()).await;
    filled.server.stop().await.expect(0);

    let newest = filled.stack.sql().await.query_one("SELECT max(version) FROM carteiro.migrations", &[]).await.unwrap();
    let folder = folder_of(&format!("V{}", newest.get::<_, i32>(0)));
    std::fs::create_dir(&folder).expect("no dump of this schema yet");
    std::fs::write(folder.join("database.sql"), filled.stack.pg_dump(&["--rows-per-insert=100"]).await).unwrap();
    let lines: String = answers.iter().map(|answer| format!("{}\n", json!(answer))).collect();
    std::fs::write(folder.join("answers.jsonl"), lines).unwrap();
    copy_contents(filled.archive.path(), &folder.join("archive"));
}
