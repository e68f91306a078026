//! A pause holds the feed.

use carteiro_testkit::{Fields, Receiver, Scene, column, until};
use serde_json::{Value, json};

use super::Reader;
use crate::incidents::{pause, run_job};

async fn publish(scene: &Scene, types: &[&str]) {
    for event_type in types {
        scene.publish_with(json!({"event_type": event_type})).await;
    }
}

/// The types of the reader's next page, and its `held_by`.
async fn next(reader: &mut Reader, more: &[(&str, &str)]) -> Value {
    let page = reader.api.query("/v1/feed", &[&[("after", &*reader.cursor)], more].concat()).await.expect(200);
    reader.cursor = page.text("cursor").to_owned();
    json!([column(page.list("data"), "event_type"), page["held_by"]])
}

#[tokio::test]
async fn a_page_ends_before_the_first_paused_event_that_its_reader_selects() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let (api, mut reader) = (&scene.api, Reader::of(&scene).await);
    pause(api, json!({"tenant_key": api.tenant().await})).await;
    let lift = pause(api, json!({"event_type": "pix.*"})).await;
    publish(&scene, &["a", "pix.wrong", "b", "pix.right", "a"]).await;

    assert_eq!(next(&mut reader, &[]).await, json!([["a"], "paused"]));
    assert_eq!(next(&mut reader, &[]).await, json!([[], "paused"]));
    assert_eq!(next(&mut Reader::of(&scene).await, &[("event_type", "a")]).await, json!([["a", "a"], null]));

    run_job(api, "/v1/cancellations", json!({"all_tenants": true, "event_type": "pix.wrong", "withdraw": true})).await;
    assert_eq!(next(&mut reader, &[]).await, json!([["b"], "paused"]));

    let asked = std::time::Instant::now();
    assert_eq!(next(&mut reader, &[("wait", "1")]).await, json!([[], "paused"]));
    assert!(asked.elapsed().as_secs() >= 1, "a held reader would ask without a break");
    let (page, lifted) = tokio::join!(next(&mut reader, &[("wait", "30")]), api.delete(&lift));
    assert_eq!((page, lifted.status), (json!([["pix.right", "a"], null]), 204));
}

#[tokio::test]
async fn retention_keeps_all_that_waits_in_a_held_feed() {
    let scene = Scene::with(&[("retention", "1s")], json!({"event_types": ["none"]}), Receiver::start(200).await).await;
    let (api, other) = (&scene.api, scene.api.tenant().await);
    let lift = pause(api, json!({"event_type": "pix.in", "tenant_key": scene.tenant})).await;
    for (tenant, name) in
        [(&scene.tenant, "before"), (&scene.tenant, "pix.in"), (&scene.tenant, "after"), (&other, "pix.in")]
    {
        api.publish(tenant, json!({"event_type": name})).await.expect(201);
    }
    let kept =
        async |tenant| column(api.query("/v1/events", &[("tenant_key", tenant)]).await.json.list("data"), "event_type");

    until("retention to pass them", async || kept(&other).await.is_empty()).await;
    assert_eq!(kept(&scene.tenant).await, ["after", "pix.in"]);

    api.delete(&lift).await.expect(204);
    until("retention to go on", async || kept(&scene.tenant).await.is_empty()).await;
}

#[tokio::test]
async fn forward_says_that_it_is_held_and_goes_on_afterwards() {
    let (scene, laptop) = (Scene::start(Receiver::start(200).await).await, Receiver::start(200).await);
    let lift = pause(&scene.api, json!({})).await;
    let forward = scene.api.command(&["forward", &laptop.url(), "--tenant", &scene.tenant]).spawn();
    forward.wait_for_log("Forwarding to").await;

    publish(&scene, &["a"]).await;
    forward.wait_for_log("The feed is held").await;
    assert_eq!(laptop.count(), 0);

    scene.api.delete(&lift).await.expect(204);
    laptop.wait_for(1).await;
}
