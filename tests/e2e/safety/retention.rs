use carteiro_testkit::{Api, Fields, Process, Receiver, Scene, until};
use serde_json::json;

/// An id holds the millisecond of its row's creation, so it moves with `created_at`.
const AGE_BY_TWO_DAYS: &str = "DO $$
    DECLARE age interval = '48 hours'; shift bigint = (48 * 3600000)::bigint << 20;
    BEGIN
        UPDATE carteiro.events SET id = id - shift, created_at = created_at - age;
        UPDATE carteiro.webhooks SET id = id - shift, event = event - shift, created_at = created_at - age;
        UPDATE carteiro.queue SET webhook_id = webhook_id - shift;
        UPDATE carteiro.attempts SET webhook_id = webhook_id - shift;
    END $$";

#[tokio::test]
async fn retention_deletes_old_finished_events_and_spares_the_young_and_the_unfinished() {
    let receiver = Receiver::with(|request| if request.target.ends_with("down") { 500 } else { 200 }.into()).await;
    let scene = Scene::with(&[], json!({"event_types": ["sent", "mixed", "young"]}), receiver).await;
    let (api, tenant, url) = (&scene.api, &scene.tenant, scene.receiver.url());
    let slow = api.profile(json!({"gaps_seconds": [3600]})).await;
    api.endpoint(tenant, &format!("{url}/down"), json!({"event_types": ["mixed", "cancelled"], "profile": slow})).await;
    let disabled = api.endpoint(tenant, &url, json!({"event_types": ["held"]})).await;
    api.patch(&disabled.path, json!({"disabled": true})).await.expect(200);
    let event =
        |event_type: &str| json!({"event_type": event_type, "event_data": {"mark": format!("{event_type}-data")}});
    for event_type in ["mixed", "sent", "held"] {
        api.publish(tenant, event(event_type)).await.expect(201);
    }
    api.cancel(scene.publish_with(event("cancelled")).await.text("webhook_key")).await.expect(200);
    for _ in 0..2 {
        api.post("/v1/events/batch", json!({"events": vec![Api::event(tenant, event("unwanted")); 800]}))
            .await
            .expect(202);
    }
    let fanned = api.tenant().await;
    for _ in 0..30 {
        let endpoint = api.endpoint(&fanned, &url, json!({})).await;
        api.patch(&endpoint.path, json!({"disabled": true})).await.expect(200);
    }
    api.post("/v1/events/batch", json!({"events": vec![Api::event(&fanned, event("held")); 100]})).await.expect(202);
    scene.stack.sql().await.batch_execute(AGE_BY_TWO_DAYS).await.unwrap();
    let mut backdated = event("young");
    backdated["event_datetime"] = json!("2001-01-01T00:00:00Z");
    api.publish(tenant, backdated).await.expect(201);
    scene.server.stop().await;

    let command = scene.server.command().set("retention", "1d");
    let (server, second) = tokio::join!(command.clone().start(), command.start());

    let api = server.api();
    let left = async || api.get("/v1/events").await.expect(200);
    until("the old events to go", async || left().await.list("data").len() <= 2).await;
    assert_eq!(
        left().await.list("data").iter().map(|it| it.text("event_type")).collect::<Vec<_>>(),
        ["young", "mixed"]
    );
    assert_eq!(api.webhooks(&[]).await.len(), 3);
    assert_eq!(api.webhooks(&[("status", "pending_shipment")]).await.len(), 1);
    let attempts = scene.stack.sql().await.query_one("SELECT count(*) FROM carteiro.attempts", &[]).await.unwrap();
    assert_eq!(attempts.get::<_, i64>(0), 3);
    let failed = async |process: &Process| {
        process.metrics().await.sum("carteiro_webhooks_finished_total", &[("status", "failed")])
    };
    until("the held ones to count as failed", async || failed(&server).await + failed(&second).await == 3001.0).await;
}
