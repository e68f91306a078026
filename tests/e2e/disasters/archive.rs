//! One database owns an archive.

use std::collections::BTreeMap;
use std::path::PathBuf;

use carteiro_testkit::{Process, Receiver, Scene, Stack, until};
use serde_json::json;

use super::{Backup, finish};
use crate::privacy::analyst::{Folder, archived, events_in_postgres, wait_until_left};

async fn one_archived_event(folder: &Folder) -> Scene {
    let scene = folder.scene(json!({}), Receiver::start(200).await).await;
    scene.publish().await;
    wait_until_left(&scene.stack, 0).await;
    scene
}

fn contents(folder: &Folder) -> BTreeMap<PathBuf, Vec<u8>> {
    let markers = std::fs::read_dir(folder.root()).unwrap().map(|entry| entry.unwrap().path());
    let files = markers.filter(|path| path.is_file()).chain(folder.files());
    files.map(|path| (path.clone(), std::fs::read(path).unwrap())).collect()
}

async fn wait_until_disowned(process: &Process) {
    until("the metric", async || process.metrics().await.sum("carteiro_archive_not_owned", &[]) == 1.0).await;
}

/// Publishes an event, and waits until several passes would have moved it.
async fn let_passes_go_by(process: &Process, stack: &Stack) {
    process.api().publish(&process.api().tenant().await, json!({})).await.expect(201);
    let (sql, young) =
        (stack.sql().await, "SELECT FROM carteiro.events WHERE created_at > now() - interval '4 seconds'");
    until("the event to be old", async || sql.execute(young, &[]).await.unwrap() == 0).await;
    assert_eq!(events_in_postgres(stack).await, 1);
}

#[tokio::test]
async fn a_copy_erases_in_the_archive_only_once_it_has_adopted_it_and_the_source_then_stops() {
    let folder = Folder::new();
    let scene = one_archived_event(&folder).await;
    let (copy, before) = (Backup::of(&scene.stack).await.restored().await, contents(&folder));
    let server = folder.archiving(copy.command(&["serve"])).start().await;

    assert_eq!(archived(&server.api(), &[]).await.len(), 1);
    server.api().delete(&format!("/v1/tenants/{}", scene.tenant)).await.expect_error(503, "is recorded");
    finish(&copy).await;
    wait_until_disowned(&server).await;
    let_passes_go_by(&server, &copy).await;
    let doctor = server.command().with_arguments(&["doctor"]).run().await.expect(1);
    assert!(doctor.stdout.contains("archive adopt"), "{doctor:?}");
    let asked = server.command().with_arguments(&["archive", "adopt"]).run().await.expect(1);
    assert!(asked.stdout.contains("carry out there: 1") && asked.stderr.contains("--yes"), "{asked:?}");
    assert_eq!(contents(&folder), before);

    server.command().with_arguments(&["archive", "adopt", "--yes"]).run().await.expect(0);

    wait_until_left(&copy, 0).await;
    assert!(folder.files().iter().all(|file| !before.contains_key(file)));
    wait_until_disowned(&scene.server).await;
}

#[tokio::test]
async fn an_empty_database_leaves_an_archive_alone_even_one_that_names_no_owner() {
    let (folder, empty) = (Folder::new(), Stack::new().await);
    let scene = one_archived_event(&folder).await;
    scene.server.stop().await;
    std::fs::remove_file(folder.root().join("_carteiro_archive_owner")).unwrap();
    let before = contents(&folder);

    let server = folder.archiving(empty.command(&["serve"])).set("archive_retention", "1s").start().await;

    wait_until_disowned(&server).await;
    let_passes_go_by(&server, &empty).await;
    assert_eq!(contents(&folder), before);
    let owner = scene.server.command().start().await;
    owner.api().publish(&scene.tenant, json!({})).await.expect(201);
    wait_until_left(&scene.stack, 0).await;
}

#[tokio::test]
async fn an_expected_copy_takes_the_archive_over() {
    let folder = Folder::new();
    let scene = one_archived_event(&folder).await;
    scene.stack.command(&["restore", "expect"]).run().await.expect(0);
    let copy = Backup::of(&scene.stack).await.restored().await;

    let server = folder.archiving(copy.command(&["serve"])).start().await;

    server.api().publish(&scene.tenant, json!({})).await.expect(201);
    wait_until_left(&copy, 0).await;
    assert_eq!(folder.files().len(), 2);
    wait_until_disowned(&scene.server).await;
}
