//! A tenant with over 256 KiB of settings is read by its own publishers, and never by a group that others wait in.

use carteiro_testkit::{Api, Fields, Receiver, Scene, until};
use serde_json::json;
use tokio::task::JoinSet;

const UNKNOWN_CLIENT_ID: &str = "0b0f3c1e-52d6-4a55-9d0c-6a1f6c1f7a10";

/// The process has met it once. None of its endpoints wants an `order.paid`.
async fn large_tenant(scene: &Scene) -> String {
    let tenant = scene.api.tenant().await;
    let body = json!({"padding": "x".repeat(60_000)}).to_string();
    for n in 0..5 {
        let settings = json!({"event_types": ["none"], "template": {"body": body}});
        scene.api.endpoint(&tenant, &format!("{}/{n}", scene.receiver.url()), settings).await;
    }
    scene.api.publish(&tenant, json!({})).await.expect(201);
    tenant
}

/// Only the reading of a tenant needs the table of applications, so a lock on it stands in for a slow one.
#[tokio::test]
async fn reading_a_large_tenant_again_holds_up_no_neighbours_publish() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let (large, blocker, watcher) = (large_tenant(&scene).await, scene.stack.sql().await, scene.stack.sql().await);
    scene.publish().await;
    let waiting = "SELECT FROM pg_locks WHERE relation = 'carteiro.applications'::regclass AND NOT granted
                     AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
    let readings = async || watcher.execute(waiting, &[]).await.unwrap();
    let refused = Api::event(&large, json!({"client_id": UNKNOWN_CLIENT_ID}));
    let stale_batch = json!({"events": [Api::event(&large, json!({}))]});

    for (path, body) in [("/v1/events", refused), ("/v1/events/batch", stale_batch)] {
        // Makes the process's copy stale.
        scene.api.post("/v1/applications", json!({"tenant_key": large, "name": path})).await.expect(201);
        blocker.batch_execute("BEGIN; LOCK TABLE carteiro.applications").await.unwrap();
        let mut requests = JoinSet::new();
        for _ in 0..4 {
            let (api, body) = (scene.api.clone(), body.clone());
            requests.spawn(async move { api.post(path, body).await });
            until("a reading to wait", async || readings().await > 0).await;

            scene.publish_async().await;
            scene
                .api
                .post("/v1/events/batch", json!({"events": [Api::event(&scene.tenant, json!({}))]}))
                .await
                .expect(202);

            assert!(readings().await <= 1, "{path}");
        }
        blocker.batch_execute("COMMIT").await.unwrap();
        requests.join_all().await;
    }
}

#[tokio::test]
async fn a_large_tenants_changes_count_from_its_next_publish() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let (api, large) = (&scene.api, large_tenant(&scene).await);
    api.publish(&large, json!({"client_id": UNKNOWN_CLIENT_ID})).await.expect(404);

    let application = api.post("/v1/applications", json!({"tenant_key": large, "name": "App"})).await.expect(201);
    api.publish(&large, json!({"client_id": application["client_id"]})).await.expect(201);

    api.endpoint(&large, &format!("{}/first", scene.receiver.url()), json!({})).await;
    assert_eq!(api.publish(&large, json!({})).await.expect(201).list("webhooks").len(), 1);

    api.endpoint(&large, &format!("{}/second", scene.receiver.url()), json!({})).await;
    api.post("/v1/events/batch", json!({"events": [Api::event(&large, json!({}))]})).await.expect(202);
    assert_eq!(api.query("/v1/webhooks", &[("tenant_key", large.as_str())]).await.expect(200).list("data").len(), 3);
}
