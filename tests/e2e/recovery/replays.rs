use carteiro_testkit::{Api, Fields, Gate, Receiver, Reply, Scene, until};
use serde_json::{Value, json};

async fn replay(scene: &Scene, mut request: Value) -> Value {
    request["tenant_key"] = json!(scene.tenant);
    let status = if request["dry_run"] == true { 200 } else { 202 };
    scene.api.post("/v1/replays", request).await.expect(status)["matched"].take()
}

#[tokio::test]
async fn a_replay_starts_the_schedule_again_and_a_dry_run_changes_nothing() {
    let scene = Scene::with_gaps(&[3600], Receiver::script([200, 500]).await).await;
    let (sent, pending, failed) = (scene.publish().await, scene.publish().await, scene.publish().await);
    scene.api.resend(&failed).await.expect(202);
    let before = scene.api.webhooks(&[]).await;

    assert_eq!(replay(&scene, json!({"dry_run": true})).await, 2);
    assert_eq!(replay(&scene, json!({"dry_run": true, "status": "sent"})).await, 1);
    assert_eq!(replay(&scene, json!({"dry_run": true, "event_type": "another"})).await, 0);
    assert_eq!(scene.api.webhooks(&[]).await, before);

    assert_eq!(replay(&scene, json!({})).await, 2);
    for (key, failures) in [(&pending, 2), (&failed, 3)] {
        let webhook = scene.api.wait_for_webhook(key, |webhook| webhook["number_of_attempts"] == failures).await;
        assert_eq!((webhook.text("status"), &webhook["failure_reason"]), ("pending_shipment", &Value::Null));
        assert_eq!(scene.api.attempts(key).await.last().unwrap()["trigger"], "replay");
    }

    scene.receiver.answer(200);
    assert_eq!(replay(&scene, json!({"webhook_keys": [sent.to_uppercase()]})).await, 1);
    scene.api.wait_for_webhook(&sent, |webhook| webhook["total_attempts"] == 2 && webhook["status"] == "sent").await;
    let requests = scene.receiver.requests();
    assert_eq!(
        (requests.len(), &requests[6].body, requests[6].event_id()),
        (7, &requests[0].body, requests[0].event_id())
    );
}

#[tokio::test]
async fn a_replay_skips_the_cancelled_the_expired_the_deleted_and_those_in_an_attempt() {
    let overrides = json!({"brief": {"gaps_seconds": [2], "expires_after_seconds": 1}});
    let profile = json!({"profile": {"gaps_seconds": [3600], "overrides": overrides}});
    let scene = Scene::with(&[], profile, Receiver::start(500).await).await;
    let expired = scene.publish_with(json!({"event_type": "brief"})).await;
    let cancelled = scene.publish().await;
    scene.api.cancel(&cancelled).await.expect(200);
    let doomed = scene.api.endpoint(&scene.tenant, &scene.receiver.url(), json!({})).await;
    scene.api.publish(&scene.tenant, json!({})).await.expect(201);
    scene.api.delete(&doomed.path).await.expect(204);
    assert_eq!(scene.api.wait_for_status(expired.text("webhook_key"), "failed").await["failure_reason"], "expired");
    let (gate, arrived) = (Gate::closed(), scene.receiver.count());
    scene.receiver.answer(Reply::status(200).behind(&gate));
    scene.publish_async().await;
    scene.receiver.wait_for(arrived + 1).await;
    let all = scene.api.webhooks(&[]).await;
    let keys: Vec<_> = all.iter().map(|webhook| webhook.text("webhook_key")).collect();

    assert_eq!(keys.len(), 5);
    assert_eq!(replay(&scene, json!({"webhook_keys": keys, "dry_run": true})).await, 1);
    assert_eq!(replay(&scene, json!({"webhook_keys": keys})).await, 1);

    gate.open();
    until("both to be sent", async || scene.api.webhooks(&[("status", "sent")]).await.len() == 2).await;
    assert_eq!((scene.api.webhooks(&[("status", "failed")]).await.len(), scene.receiver.count()), (3, arrived + 2));
}

#[tokio::test]
async fn a_replay_needs_an_admin_and_stays_within_one_tenant() {
    let scene = Scene::start(Receiver::start(500).await).await;
    let (api, key, stranger) = (&scene.api, scene.publish().await, scene.api.tenant().await);
    let before = api.webhook(&key).await;

    api.post("/v1/replays", json!({})).await.expect_error(400, "tenant_key");
    api.as_role("member", &scene.tenant).await.post("/v1/replays", json!({})).await.expect(403);
    let outsider = api.as_role("admin", &stranger).await;
    assert_eq!(
        outsider.post("/v1/replays", json!({"tenant_key": scene.tenant})).await.expect(400)["code"],
        "OWB0000005"
    );
    let by_key = outsider.post("/v1/replays", json!({"webhook_keys": [key]})).await;
    assert!(by_key.json["matched"] == 0 || by_key.json["code"] == "OWB0000005", "{by_key:?}");
    let admin = api.as_role("admin", &scene.tenant).await;
    let too_many: Vec<_> = (0..1001).map(|_| uuid::Uuid::new_v4()).collect();
    admin.post("/v1/replays", json!({"webhook_keys": too_many})).await.expect_error(400, "webhook_keys");
    admin.post("/v1/replays", json!({"dryrun": true})).await.expect_error(400, "dryrun");
    let none = admin.post("/v1/replays", json!({"webhook_keys": []})).await;
    assert!(none.status == 400 || none.json["matched"] == 0, "no keys must not mean all: {none:?}");

    assert_eq!(api.webhook(&key).await, before);
}

#[tokio::test]
async fn a_fresh_event_overtakes_a_replayed_backlog_whose_attempts_hang() {
    let scene = Scene::with_gaps(&[], Receiver::start(500).await).await;
    let events = vec![Api::event(&scene.tenant, json!({})); 600];
    scene.api.post("/v1/events/batch", json!({"events": events})).await.expect(202);
    until("all to fail", async || replay(&scene, json!({"dry_run": true})).await == 600).await;
    let gate = Gate::closed();
    let held = Reply::status(200).behind(&gate);
    scene.receiver.answer_with(move |request| if request.text().contains("fresh") { 200.into() } else { held.clone() });

    assert_eq!(replay(&scene, json!({})).await, 600);
    scene.receiver.wait_for(610).await;
    let fresh = scene.api.asynchronous().publish(&scene.tenant, json!({"event_type": "fresh"})).await.expect(202);

    scene.api.wait_for_status(fresh["webhooks"][0].text("webhook_key"), "sent").await;
    assert_eq!(scene.api.webhooks(&[("status", "sent")]).await.len(), 1);
    gate.open();
    until("the backlog", async || scene.api.webhooks(&[("status", "on_queue")]).await.is_empty()).await;
    assert_eq!(scene.receiver.count(), 1201);
}
