//! Tenants, applications and keys.

use carteiro_testkit::{Fields, Receiver, Scene, column, until};
use serde_json::json;

#[tokio::test]
async fn a_tenant_is_created_read_changed_and_deleted() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let api = &scene.api;
    let tenant = api.post("/v1/tenants", json!({"name": "Açaí <b>", "alias": "acai"})).await.expect(201);
    assert_eq!((tenant.text("name"), tenant.text("profile")), ("Açaí <b>", "qitech"));
    let path = format!("/v1/tenants/{}", tenant.text("tenant_key"));

    assert_eq!(api.get(&path).await.expect(200), tenant);
    assert_eq!(api.get("/v1/tenants/acai").await.expect(200), tenant);
    assert_eq!(api.get("/v1/tenants").await.expect(200).list("data").len(), 2);
    api.post("/v1/tenants", json!({"name": "Twin", "alias": "acai"})).await.expect_error(409, "alias");
    api.post("/v1/tenants", json!({"name": "Twin", "tenant_key": scene.tenant})).await.expect_error(409, "tenant_key");
    let key = uuid::Uuid::new_v4();
    let by_alias = json!({"name": "Old id", "alias": key.simple().to_string().to_uppercase()});
    api.post("/v1/tenants", by_alias).await.expect(201);
    api.post("/v1/tenants", json!({"name": "Twin", "tenant_key": key})).await.expect_error(409, "tenant_key");
    let changed = api.patch(&path, json!({"name": "Açaí SA"})).await.expect(200);
    assert_eq!((changed.text("name"), changed.text("alias")), ("Açaí SA", "acai"));

    api.delete(&path).await.expect(204);
    api.get(&path).await.expect_error(404, "");
    api.publish("acai", json!({})).await.expect_error(404, "");
}

#[tokio::test]
async fn an_application_shows_its_secret_once_and_cannot_go_while_it_has_endpoints() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let owner = scene.api.as_role("owner", &scene.tenant).await;
    let application = owner.post("/v1/applications", json!({"name": "Mobile"})).await.expect(201);
    let path = format!("/v1/applications/{}", application.text("client_id"));

    for read in [owner.get(&path).await, owner.get("/v1/applications").await] {
        assert!(
            read.text.contains("Mobile") && !read.text.contains(application.text("client_secret")),
            "{}",
            read.text
        );
    }
    let fields = json!({"client_id": application["client_id"]});
    let endpoint = owner.endpoint(&scene.tenant, &scene.receiver.url(), fields).await;
    owner.delete(&path).await.expect_error(409, "endpoint");
    owner.delete(&endpoint.path).await.expect(204);
    owner.delete(&path).await.expect(204);
    owner.get(&path).await.expect_error(404, "");
}

#[tokio::test]
async fn a_key_is_shown_once_and_stops_working_on_every_replica_when_revoked() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let replica = scene.stack.api().await;
    let key = json!({"role": "member", "tenant_key": scene.tenant, "name": "Support"});
    let key = scene.api.post("/v1/keys", key).await.expect(201);
    let path = format!("/v1/keys/{}", key.text("key_id"));
    let clients = [scene.api.with_key(key.text("key")), replica.api().with_key(key.text("key"))];

    for read in [scene.api.get(&path).await, scene.api.get("/v1/keys").await] {
        assert!(read.text.contains("Support") && !read.text.contains(key.text("key")), "{}", read.text);
    }
    for client in &clients {
        client.get("/v1/webhooks").await.expect(200);
    }
    scene.api.delete(&path).await.expect(204);
    for client in &clients {
        until("the key to stop working", async || client.get("/v1/webhooks").await.status == 401).await;
    }
}

#[tokio::test]
async fn every_list_has_the_same_shape_and_pages() {
    let scene = Scene::start(Receiver::start(200).await).await;
    for _ in 0..2 {
        let tenant = scene.api.tenant().await;
        scene.api.as_role("member", &tenant).await;
        scene.api.post("/v1/applications", json!({"tenant_key": tenant, "name": "App"})).await.expect(201);
        scene.api.endpoint(&tenant, &scene.receiver.url(), json!({})).await;
        scene.publish().await;
    }

    for (collection, key) in [
        ("tenants", "tenant_key"),
        ("applications", "client_id"),
        ("keys", "key_id"),
        ("profiles", "name"),
        ("endpoints", "endpoint_key"),
        ("events", "event_id"),
    ] {
        let all = scene.api.get(&format!("/v1/{collection}")).await.expect(200);
        let second = scene.api.get(&format!("/v1/{collection}?page=2&page_size=1")).await.expect(200);
        assert_eq!(column(second.list("data"), key), [all["data"][1].text(key)], "{collection}");
        assert_eq!(second["pagination"]["total_rows"], all.list("data").len(), "{collection}");
    }
}
