use carteiro_testkit::{Fields, Receiver, Scene};
use serde_json::{Value, json};

#[tokio::test]
async fn the_audit_trail_says_who_changed_or_resent_what_and_holds_no_secret() {
    let scene = Scene::start(Receiver::start(500).await).await;
    let (api, tenant, webhook) = (&scene.api, &scene.tenant, scene.publish().await);
    let key = api.post("/v1/keys", json!({"role": "admin", "tenant_key": tenant, "name": "Ana"})).await.expect(201);
    let ana = api.with_key(key.text("key"));
    let trail = async || ana.get("/v1/audit").await.expect(200).list("data").to_vec();
    let before = trail().await.len();

    ana.resend(&webhook).await.expect(202);
    ana.redeliver(&webhook).await.expect(200);
    ana.cancel(&webhook).await.expect(200);
    ana.resend(&webhook).await.expect(409);
    ana.post("/v1/replays", json!({"dry_run": true})).await.expect(200);
    ana.post("/v1/replays", json!({})).await.expect(202);
    ana.patch(&scene.endpoint.path, json!({"headers": {"X-Token": "t0ken-value"}})).await.expect(200);
    let rotated = ana.post(&format!("{}/rotate-secret", scene.endpoint.path), json!({})).await.expect(200);
    ana.delete(&scene.endpoint.path).await.expect(204);

    let entries: Vec<_> = trail().await.iter().rev().map(Value::to_string).collect();
    let endpoint = &scene.endpoint.key;
    let expected = [("resen", &webhook), ("redeliver", &webhook), ("cancel", &webhook), ("replay", tenant)];
    let expected = expected.into_iter().chain([("update", endpoint), ("rotate", endpoint), ("delete", endpoint)]);
    assert_eq!(entries.len() - before, 7, "a refusal or a dry run changes nothing: {entries:#?}");
    for (entry, (action, object)) in entries[before..].iter().zip(expected) {
        assert!([action, object, key.text("key_id")].iter().all(|part| entry.contains(part)), "{action}: {entry}");
    }
    for secret in ["t0ken-value", rotated.text("secret"), &scene.endpoint.secret, key.text("key")] {
        assert!(!entries.concat().contains(secret), "{secret}");
    }
    api.as_role("member", tenant).await.get("/v1/audit").await.expect(403);
    let stranger = api.as_role("admin", &api.tenant().await).await;
    assert!(!stranger.get("/v1/audit").await.expect(200).to_string().contains(tenant));
}

#[tokio::test]
async fn carteiro_tenant_makes_an_operator_that_tenants_admin_and_raises_nobody() {
    let scene = Scene::start(Receiver::start(500).await).await;
    let (api, webhook, other) = (&scene.api, scene.publish().await, scene.api.tenant().await);
    let (ours, theirs) =
        (api.with_header("carteiro-tenant", &scene.tenant), api.with_header("carteiro-tenant", &other));

    assert_eq!((ours.webhooks(&[]).await.len(), theirs.webhooks(&[]).await.len()), (1, 0));
    assert_eq!(theirs.resend(&webhook).await.expect(400)["code"], "OWB0000005");
    theirs.get(&scene.endpoint.path).await.expect(404);
    let created = theirs.post("/v1/endpoints", json!({"url": scene.receiver.url()})).await.expect(201);
    assert_eq!(created["tenant_key"], other);
    ours.post("/v1/keys", json!({"role": "member", "tenant_key": scene.tenant})).await.expect(403);
    ours.publish(&scene.tenant, json!({})).await.expect(403);
    api.with_header("carteiro-tenant", "nobody").get("/v1/webhooks").await.expect(404);
    let empty = api.with_header("carteiro-tenant", "").get("/v1/webhooks").await;
    assert!(matches!(empty.status, 400 | 404), "a gateway's empty header must not mean the operator: {empty:?}");

    let member = api.as_role("member", &other).await;
    for tenant in [&other, &scene.tenant] {
        let raised = member.with_header("carteiro-tenant", tenant).post("/v1/replays", json!({})).await;
        assert!(matches!(raised.status, 400 | 403), "{raised:?}");
    }
}

#[tokio::test]
async fn tenants_read_the_egress_addresses_and_the_catalogue_that_the_operator_writes() {
    let settings = [("egress_addresses", "203.0.113.7,203.0.113.8")];
    let scene = Scene::with(&settings, json!({}), Receiver::start(200).await).await;
    let (api, owner) = (&scene.api, scene.api.as_role("owner", &scene.tenant).await);
    let entry = json!({"name": "item/created", "description": "New.", "example": {"itemId": "a"}, "recommended_action": "Fetch."});

    assert_eq!(owner.get("/v1/egress-addresses").await.expect(200)["data"], json!(["203.0.113.7", "203.0.113.8"]));
    owner.post("/v1/event-types", entry.clone()).await.expect(403);
    api.post("/v1/event-types", entry.clone()).await.expect(201);
    api.post("/v1/event-types", entry.clone()).await.expect(409);

    let path = "/v1/event-types/item%2Fcreated";
    let read = owner.get(path).await.expect(200);
    assert!(entry.as_object().unwrap().iter().all(|(name, value)| read[name] == *value), "{read}");
    assert!(owner.get("/v1/event-types").await.expect(200).list("data").contains(&read));
    owner.delete(path).await.expect(403);
    api.delete(path).await.expect(204);
    owner.get(path).await.expect(404);
}
