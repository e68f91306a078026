use carteiro_testkit::{Fields, Gate, Receiver, Reply, Scene, Stack};
use serde_json::json;

/// Which of these a backup would hold, as text or as bytes.
async fn in_backup<'a>(stack: &Stack, marks: &[&'a str]) -> Vec<&'a str> {
    let dump = stack.dump().await;
    marks.iter().copied().filter(|mark| dump.contains(mark) || dump.contains(&hex::encode(mark))).collect()
}

async fn echo() -> Receiver {
    Receiver::with(|request| Reply::status(500).body(request.body.clone())).await
}

#[tokio::test]
async fn an_erased_event_leaves_nothing_even_if_an_attempt_was_under_way() {
    let scene = Scene::start(echo().await).await;
    let erased = scene.publish_with(json!({"event_data": {"cpf": "cpf-of-maria", "itemId": "item-of-maria"}})).await;
    let kept = scene.publish_with(json!({"event_data": {"cpf": "cpf-of-rui"}})).await;
    let marks = ["cpf-of-maria", "item-of-maria", "cpf-of-rui"];
    assert_eq!(in_backup(&scene.stack, &marks).await, marks);
    let (key, path) = (erased.text("webhook_key"), format!("/v1/events/{}", erased.text("event_id")));
    scene.api.as_role("owner", &scene.tenant).await.delete(&path).await.expect(403);
    let (gate, path) = (Gate::closed(), format!("{path}?tenant_key={}", scene.tenant));
    scene.receiver.answer(Reply::status(500).body("cpf-of-maria").behind(&gate));

    let (resent, ()) = tokio::join!(scene.api.resend(key), async {
        scene.receiver.wait_for(3).await;
        scene.api.delete(&path).await.expect(204);
        gate.open();
    });

    assert!(matches!(resent.status, 202 | 404), "{resent:?}");
    assert_eq!(in_backup(&scene.stack, &marks).await, ["cpf-of-rui"]);
    scene.api.get(&path).await.expect(404);
    scene.api.get(&format!("/v1/webhooks/{key}")).await.expect(404);
    assert_eq!(scene.api.attempts(kept.text("webhook_key")).await.len(), 1);
}

#[tokio::test]
async fn an_erased_tenant_leaves_nothing_and_its_neighbour_loses_nothing() {
    let scene = Scene::start(echo().await).await;
    let api = &scene.api;
    let neighbours = scene.publish_with(json!({"event_data": {"cpf": "cpf-of-rui"}})).await;
    let tenant = api.post("/v1/tenants", json!({"name": "name-of-maria", "alias": "alias-of-maria"})).await.expect(201);
    let tenant = tenant.text("tenant_key");
    let key = api.post("/v1/keys", json!({"role": "owner", "tenant_key": tenant, "name": "key-of-maria"})).await;
    let owner = api.with_key(key.expect(201).text("key"));
    owner.post("/v1/applications", json!({"name": "app-of-maria"})).await.expect(201);
    owner.post("/v1/dashboard-links", json!({"role": "admin", "user": "user-maria"})).await.expect(201);
    let url = format!("{}/url-of-maria", scene.receiver.url());
    let deleted = owner.endpoint(tenant, &url, json!({})).await;
    owner.endpoint(tenant, &url, json!({"description": "note-of-maria"})).await;
    api.publish(tenant, json!({"event_data": {"cpf": "cpf-of-maria"}})).await.expect(201);
    owner.delete(&deleted.path).await.expect(204);
    assert_eq!(in_backup(&scene.stack, &["maria"]).await, ["maria"]);

    owner.delete(&format!("/v1/tenants/{tenant}")).await.expect(403);
    api.delete(&format!("/v1/tenants/{tenant}")).await.expect(204);

    assert_eq!(in_backup(&scene.stack, &["maria", "cpf-of-rui"]).await, ["cpf-of-rui"]);
    api.publish(tenant, json!({})).await.expect(404);
    assert_eq!(api.webhook(neighbours.text("webhook_key")).await["status"], "pending_shipment");
}
