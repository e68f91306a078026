//! A message's `tags`.

use carteiro_testkit::{Fields, column, until};
use serde_json::{Value, json};

use super::{APP, MAIN, Scene, message};
use crate::incidents::run_job;

const MESSAGES: &str = "/app/acme/msg";
const ALL_TIME: &str = "created_after=2020-01-01&created_before=2199-01-01";

#[tokio::test]
async fn tags_are_shown_and_filter_each_list() {
    let scene = Scene::start().await;
    let tags = json!(["project/7", "a\\b#c"]);
    let created = scene.svix.post(MESSAGES, message(json!({"tags": tags}))).await.expect(202);
    let id = created.text("id");
    scene.publish(json!({"tags": ["other", " other "]})).await;
    scene.publish(json!({})).await;
    let attempts = format!("{APP}/attempt/endpoint/main");
    until("three attempts", async || scene.listed(&attempts, "id").await.len() == 3).await;

    assert_eq!(created["tags"], tags);
    let expected = [Value::Null, json!(["other"]), tags];
    assert_eq!(scene.listed(MESSAGES, "tags").await, expected);
    assert_eq!(column(scene.api.get("/v1/events").await.expect(200).list("data"), "tags"), expected);
    for (list, member) in [
        (MESSAGES.to_owned(), "id"),
        (format!("{MAIN}/msg"), "id"),
        (attempts, "msgId"),
        (format!("{APP}/attempt/msg/{id}"), "msgId"),
    ] {
        assert_eq!(scene.listed(&format!("{list}?tag=a%5Cb%23c"), member).await, [id], "{list}");
        assert!(scene.listed(&format!("{list}?tag=project"), member).await.is_empty(), "{list}");
    }
    for wrong in [json!(["a\nb"]), json!([""]), json!(vec!["a"; 11])] {
        assert_eq!(
            scene.svix.post(MESSAGES, message(json!({"tags": wrong}))).await.expect(422)["detail"][0]["loc"][1],
            "tags"
        );
    }
}

#[tokio::test]
async fn a_redaction_finds_and_clears_tags_in_postgres_and_in_the_archive() {
    let (scene, folder) = (Scene::start().await, tempfile::tempdir().unwrap());
    let url = format!("file://{}", folder.path().display());
    let worker = scene.stack.command(&["worker"]).set("archive_url", &url).set("archive_interval", "1s");
    let reader = scene.stack.command(&["api"]).set("archive_url", &url);
    let (_worker, reader) = (worker.start().await, reader.start().await);
    let (api, sql) = (reader.api(), scene.stack.sql().await);
    until("the archive", async || sql.execute("TABLE carteiro.archive", &[]).await.unwrap() == 1).await;
    for tag in ["customer/ana", "customer/bia", "customer/caio"] {
        scene.publish(json!({"tags": ["invoices", tag], "channels": ["a"]})).await;
    }
    let redact = async |text: &str| run_job(&api, "/v1/redactions", json!({"tenant_key": "acme", "q": text})).await;

    redact("customer/ana").await;
    let [bia, caio] = ["customer/bia", "customer/caio"].map(|tag| json!(["invoices", tag]));
    assert_eq!(scene.listed(MESSAGES, "tags").await, [caio.clone(), bia.clone(), Value::Null]);

    scene.api.patch("/v1/tenants/acme", json!({"retention": "1s"})).await.expect(200);
    until("all to move", async || scene.listed(MESSAGES, "id").await.is_empty()).await;
    let archived = async || {
        let page = api.get(&format!("/v1/archive?tenant_key=acme&{ALL_TIME}")).await;
        column(page.expect(200).list("data"), "tags")
    };
    assert_eq!(archived().await, [caio.clone(), bia, Value::Null]);
    redact("customer/bia").await;
    assert_eq!(archived().await, [caio, Value::Null, Value::Null]);

    // The last release's files have no column for tags. One of this file's two events has the item "failed".
    let older =
        concat!(env!("CARGO_MANIFEST_DIR"), "/upgrade/dumps/V12/archive/tenant=86cc19e6-51f1-4c7c-bb37-61433367f7d6");
    assert!(std::process::Command::new("cp").args(["-r", older]).arg(folder.path()).status().unwrap().success());
    let search = json!({"all_tenants": true, "q": "failed", "dry_run": true});
    assert_eq!(api.post("/v1/redactions", search).await.expect(200)["matched"], 1);
    assert_eq!(api.get(&format!("/v1/archive?{ALL_TIME}")).await.expect(200).list("data").len(), 5);
}
