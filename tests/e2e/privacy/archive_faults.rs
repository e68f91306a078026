use carteiro_testkit::{Api, Fields, Process, Receiver, Scene, column, until};
use serde_json::{Value, json};
use tokio_postgres::Client;

use super::analyst::{Folder, archived, events_in_postgres, wait_until_left};

/// Three events that are not archived yet, and a lock on the first, which keeps a worker between storing its file and
/// deleting them.
async fn held_up(folder: &Folder) -> (Scene, Value, Client, Process) {
    let scene = Scene::with(
        &[("archive_url", &folder.url()), ("archive_interval", "365d")],
        json!({}),
        Receiver::start(200).await,
    )
    .await;
    let events = ["ana", "maria", "rui"].map(|name| Api::event(&scene.tenant, json!({"item_id": name})));
    let published = scene.api.post("/v1/events/batch", json!({"events": events})).await.expect(202);
    let sql = scene.stack.sql().await;
    let is_ready = "SELECT FROM carteiro.events WHERE created_at < now() - interval '1 second' AND NOT EXISTS (TABLE carteiro.queue)";
    until("the events to be sent and old", async || sql.execute(is_ready, &[]).await.unwrap() == 3).await;
    scene.server.stop().await;
    sql.batch_execute("BEGIN; SELECT FROM carteiro.events WHERE item_id = 'ana' FOR UPDATE").await.unwrap();
    let server = folder.start_archiving(scene.server.command()).await;
    until("the file", async || folder.files().iter().any(|file| file.extension().unwrap() == "parquet")).await;
    (scene, published, sql, server)
}

async fn items(folder: &Folder) -> Vec<Value> {
    let mut items = column(&folder.rows(), "item_id");
    items.sort_by_key(Value::to_string);
    items
}

#[tokio::test]
async fn a_worker_killed_between_its_file_and_its_commit_loses_and_doubles_nothing() {
    let folder = Folder::new();
    let (scene, _, sql, server) = held_up(&folder).await;
    let orphan = folder.files().remove(0);
    let bytes = std::fs::read(&orphan).unwrap();
    server.kill().await;
    sql.batch_execute("COMMIT").await.unwrap();
    assert_eq!(events_in_postgres(&scene.stack).await, 3);

    let worker = folder.archiving(scene.stack.command(&["worker"]));
    let _workers = tokio::join!(worker.clone().start(), worker.start());
    wait_until_left(&scene.stack, 0).await;
    assert_eq!(items(&folder).await, ["ana", "maria", "rui"]);

    // As a slow upload would, the dead worker's file arrives after all.
    std::fs::write(&orphan, bytes).unwrap();
    until("the late file to go", async || !orphan.exists()).await;
    assert_eq!(items(&folder).await, ["ana", "maria", "rui"]);
}

#[tokio::test]
async fn an_erasure_or_an_attempt_that_races_the_archiver_wins() {
    let folder = Folder::new();
    let (scene, published, sql, server) = held_up(&folder).await;
    let (api, rui) = (server.api(), published["data"][2]["webhooks"][0].text("webhook_key"));
    api.redeliver(rui).await.expect(200);
    let maria = format!("/v1/events/{}?tenant_key={}", published["data"][1].text("event_id"), scene.tenant);

    let (erased, ()) = tokio::join!(api.delete(&maria), async {
        wait_until_left(&scene.stack, 2).await;
        sql.batch_execute("COMMIT").await.unwrap();
    });

    erased.expect(204);
    wait_until_left(&scene.stack, 0).await;
    assert_eq!(items(&folder).await, ["ana", "rui"]);
    assert_eq!(archived(&api, &[("webhook_key", rui)]).await[0].list("attempts").len(), 2);
}

#[tokio::test]
async fn events_that_a_restore_brings_back_are_not_archived_twice() {
    let folder = Folder::new();
    let (scene, _, sql, _server) = held_up(&folder).await;
    let tables = ["events", "webhooks", "attempts"];
    let backup = tables.map(|table| format!("CREATE TEMP TABLE {table} AS TABLE carteiro.{table};")).concat();
    sql.batch_execute(&format!("{backup} COMMIT; DELETE FROM events WHERE item_id = 'rui'")).await.unwrap();
    wait_until_left(&scene.stack, 0).await;

    sql.batch_execute(&tables.map(|table| format!("INSERT INTO carteiro.{table} TABLE {table};")).concat())
        .await
        .unwrap();
    wait_until_left(&scene.stack, 0).await;

    assert_eq!(items(&folder).await, ["ana", "maria", "rui"]);
}

async fn wait_for_alarm(process: &Process) {
    until("the alarm", async || process.metrics().await.sum("carteiro_archive_unreadable", &[]) == 1.0).await;
}

#[tokio::test]
async fn a_process_that_cannot_read_the_archives_id_prunes_nothing_and_finishes_no_erasure() {
    let (folder, another) = (Folder::new(), Folder::new());
    let scene = folder.scene(json!({}), Receiver::start(200).await).await;
    let erased = scene.publish_with(json!({"item_id": "maria"})).await;
    wait_until_left(&scene.stack, 0).await;
    scene.server.stop().await;
    let (unset, wrong) = (scene.server.command().unset("archive_url"), another.archiving(scene.server.command()));
    let blind = tokio::join!(unset.clone().start(), wrong.start());

    for (process, cause) in [(&blind.0, "archive_url is not set"), (&blind.1, "does not hold this database's archive")]
    {
        let api = process.api();
        wait_for_alarm(process).await;
        assert_eq!(
            api.publish(&scene.tenant, json!({"item_id": "rui"})).await.expect(201)["webhooks"][0]["status"],
            "sent"
        );
        api.delete(&format!("/v1/events/{}?tenant_key={}", erased.text("event_id"), scene.tenant))
            .await
            .expect_error(503, "is recorded");
        let doctor = process.command().with_arguments(&["doctor"]).run().await.expect(1);
        assert!(doctor.stdout.contains(cause), "{doctor:?}");
    }
    // Retention has been round since the events were due.
    let sql = scene.stack.sql().await;
    let is_overdue = "SELECT FROM carteiro.events WHERE created_at < now() - interval '7 seconds'";
    until("both events to outlive their retention", async || sql.execute(is_overdue, &[]).await.unwrap() == 2).await;
    assert!(!another.root().exists());

    let mended = scene.server.command().start().await;
    wait_until_left(&scene.stack, 0).await;
    assert_eq!(items(&folder).await, ["rui", "rui"]);

    let off = scene.stack.command(&["archive", "off"]);
    assert!(folder.archiving(off.clone()).run().await.expect(1).stderr.contains("archive_url"));
    tokio::join!(mended.stop(), blind.1.stop());
    off.run().await.expect(0);
    blind.0.api().publish(&scene.tenant, json!({})).await.expect(201);
    wait_until_left(&scene.stack, 0).await;
    assert_eq!(items(&folder).await.len(), 2);
}
