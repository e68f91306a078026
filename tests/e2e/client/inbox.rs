//! What the receivers' guide stores, when one event comes by several ways.

use std::process::Stdio;

use carteiro_testkit::{Receiver, Scene, until};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::samples::{folder_of_samples, run};

const READ_FEED: [&str; 2] = ["-c", "import receiver; receiver.read_feed(0)"];

#[tokio::test]
async fn the_sample_keeps_every_digit_of_an_amount() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let (member, folder) = (scene.api.as_role("member", &scene.tenant).await, folder_of_samples());
    let data = r#"{"amounts":[12345678901234567.89,1.10],"paid":true}"#;
    let event = format!(r#"{{"tenant_key":"{}","event_type":"paid","event_data":{data}}}"#, scene.tenant);
    scene.api.post_raw("/v1/events", event).await.expect(201);
    until("the event in the feed", async || member.get("/v1/feed").await.text.contains(data)).await;

    run(&member, folder.path(), "python3", &READ_FEED).await;

    let (_, stored) = run(&member, folder.path(), "sqlite3", &["inbox.db", "SELECT body FROM inbox"]).await;
    assert!(stored.contains(data), "{stored}");
}

#[tokio::test]
async fn the_sample_stores_once_what_comes_both_as_a_svix_message_and_from_the_feed() {
    let scene = Scene::with(&[], json!({"profile": "svix"}), Receiver::start(200).await).await;
    let (member, folder) = (scene.api.as_role("member", &scene.tenant).await, folder_of_samples());
    let mut python = tokio::process::Command::new("python3");
    python.arg("receiver.py").current_dir(&folder).env("PORT", "0");
    python.env("WEBHOOK_SECRET", &scene.endpoint.secret).env("TENANT_KEY", &scene.tenant);
    let mut python = python.stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    let url = BufReader::new(python.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    scene.api.patch(&scene.endpoint.path, json!({"url": url})).await.expect(200);
    assert_eq!(scene.publish_with(json!({})).await["last_http_status"], 204);
    until("the event in the feed", async || member.get("/v1/feed").await.text.contains("order.paid")).await;

    assert_eq!(run(&member, folder.path(), "python3", &READ_FEED).await.0, Some(0));

    assert_eq!(run(&member, folder.path(), "sqlite3", &["inbox.db", "SELECT count(*) FROM inbox"]).await.1, "1\n");
}
