//! The receivers' guide on order and the feed.

use std::collections::BTreeMap;
use std::path::Path;

use carteiro_testkit::{Api, Fields, Receiver, Reply, Scene};
use serde_json::{Value, json};

use super::samples::{folder_of_samples, run};
use crate::disasters::{Backup, finish};

const FILL_GAP: &str = "import json, sys, receiver; receiver.fill_gap(sys.argv[1], json.loads(sys.argv[2]))";
const READ_FEED: &str = "import receiver; receiver.read_feed(0)";
const INBOX: &str = "SELECT json_group_array(n) FROM
                     (SELECT json_extract(CAST(body AS TEXT), '$.event_data.n') AS n FROM inbox ORDER BY rowid)";

async fn python(api: &Api, folder: &Path, arguments: &[&str]) {
    let (code, output) = run(api, folder, "python3", &[&["-c"], arguments].concat()).await;
    assert_eq!(code, Some(0), "{output}");
}

async fn sqlite(api: &Api, folder: &Path, statement: &str) -> String {
    run(api, folder, "sqlite3", &["inbox.db", statement]).await.1.trim().to_owned()
}

#[tokio::test]
async fn the_sample_fills_a_gap_from_its_own_key_and_leaves_out_the_withdrawn() {
    let refuses_the_first_two =
        Receiver::with(|request| Reply::status(if request.index < 2 { 500 } else { 200 })).await;
    let scene = Scene::with(&[], json!({"ordered": true, "profile": {}}), refuses_the_first_two).await;
    let (member, folder) = (scene.api.as_role("member", &scene.tenant).await, folder_of_samples());
    let events = [("ação/1", "t"), ("ação/1", "wrong"), ("other", "t"), ("ação/1", "t"), ("", "t"), ("", "t")];
    for (n, (key, event_type)) in events.into_iter().enumerate() {
        let key = if key.is_empty() { Value::Null } else { key.into() };
        scene.publish_with(json!({"ordering_key": key, "event_type": event_type, "event_data": {"n": n}})).await;
        scene.receiver.wait_for(n + 1).await;
    }
    scene.api.command(&["cancel", "--withdraw", "--all-tenants", "--type", "wrong"]).run().await.expect(0);
    let fill_before = async |n: usize| {
        let headers: BTreeMap<_, _> = scene.receiver.requests().remove(n).headers.into_iter().collect();
        python(&member, folder.path(), &[FILL_GAP, &scene.endpoint.key, &json!(headers).to_string()]).await;
        sqlite(&member, folder.path(), INBOX).await
    };

    assert_eq!(fill_before(3).await, "[0]");
    assert_eq!(fill_before(5).await, "[0,4]");
    sqlite(&member, folder.path(), "DELETE FROM inbox").await;
    assert_eq!((fill_before(1).await, fill_before(3).await), ("[]".into(), "[]".into()), "a repeat opens no gap");
}

#[tokio::test]
async fn the_sample_fills_a_gap_with_no_key_behind_many_keys_and_counts_each_endpoint_apart() {
    let scene = Scene::with(&[], json!({"ordered": true}), Receiver::start(200).await).await;
    let (member, folder) = (scene.api.as_role("member", &scene.tenant).await, folder_of_samples());
    scene.publish_with(json!({"event_data": {"n": 1}})).await;
    let others: Vec<_> = (0..100).map(|n| Api::event(&scene.tenant, json!({"ordering_key": n.to_string()}))).collect();
    scene.api.post("/v1/events/batch", json!({"events": others})).await.expect(202);
    let second = json!({"carteiro-ordering-key": "", "carteiro-sequence": "2"}).to_string();

    python(&member, folder.path(), &[FILL_GAP, &scene.endpoint.key, &second]).await;
    assert_eq!(sqlite(&member, folder.path(), INBOX).await, "[1]");

    let newer = scene.api.endpoint(&scene.tenant, &scene.receiver.url(), json!({"ordered": true})).await;
    scene.api.publish(&scene.tenant, json!({"event_data": {"n": 2}})).await.expect(201);
    python(&member, folder.path(), &[FILL_GAP, &newer.key, &second]).await;
    assert_eq!(sqlite(&member, folder.path(), INBOX).await, "[1,2]");
}

#[tokio::test]
async fn the_sample_follows_the_feed_from_where_it_stopped() {
    let scene = Scene::start(Receiver::start(500).await).await;
    let (member, folder) = (scene.api.as_role("member", &scene.tenant).await, folder_of_samples());
    for n in [1, 2] {
        let event_id = scene.publish_with(json!({"event_data": {"n": n}})).await.text("event_id").to_owned();
        carteiro_testkit::until("the event in the feed", async || {
            member.get("/v1/feed").await.text.contains(&event_id)
        })
        .await;
        python(&member, folder.path(), &[READ_FEED]).await;
        assert_eq!(sqlite(&member, folder.path(), INBOX).await, format!("[{n}]"));
        sqlite(&member, folder.path(), "DELETE FROM inbox").await;
    }
}

#[tokio::test]
async fn the_sample_fills_a_gap_whose_numbers_it_had_seen_before_a_restore() {
    let scene = Scene::with(&[], json!({"ordered": true, "profile": {}}), Receiver::start(200).await).await;
    let folder = folder_of_samples();
    let publish = async |api: &Api, n: usize| {
        api.publish(&scene.tenant, json!({"event_data": {"n": n}})).await.expect(201);
        let headers: BTreeMap<_, _> = scene.receiver.wait_for(n).await.remove(n - 1).headers.into_iter().collect();
        json!(headers).to_string()
    };
    let fill_gap = async |api: &Api, headers: &str| {
        python(api, folder.path(), &[FILL_GAP, &scene.endpoint.key, headers]).await;
    };
    fill_gap(&scene.api, &publish(&scene.api, 1).await).await;
    let backup = Backup::of(&scene.stack).await;
    for n in [2, 3] {
        fill_gap(&scene.api, &publish(&scene.api, n).await).await;
    }
    let copy = backup.restored().await;
    finish(&copy).await;
    let server = copy.serve().await;

    publish(&server.api(), 4).await;
    fill_gap(&server.api(), &publish(&server.api(), 5).await).await;

    assert_eq!(sqlite(&scene.api, folder.path(), INBOX).await, "[4]");
}
