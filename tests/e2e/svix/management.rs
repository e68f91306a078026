//! Applications and endpoints: upserts, conflicts and errors.

use carteiro_testkit::Fields;
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::json;

use super::{APP, MAIN, Scene};

#[tokio::test]
async fn a_server_url_may_end_with_a_slash() {
    let scene = Scene::start().await;
    let mut svix = scene.api.clone();
    svix.url += "/compat/svix//api/v1";
    assert_eq!(svix.get(MAIN).await.expect(200)["uid"], "main");
    svix.post(&format!("{MAIN}/replay-missing"), json!({})).await.expect(501);
}

#[tokio::test]
async fn a_uid_is_unique_and_a_put_creates_what_is_missing() {
    let scene = Scene::start().await;
    let (svix, url) = (&scene.svix, scene.receiver.url());
    let racing = (0..4).map(|_| svix.post("/app/?get_if_exists=true", json!({"name": "New", "uid": "new"})));
    let mut statuses: Vec<_> = join_all(racing).await.iter().map(|answer| answer.status).collect();
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 200, 200, 201]);
    assert_eq!(svix.post("/app", json!({"name": "Again", "uid": "acme"})).await.expect(409)["code"], "conflict");
    svix.post("/app/acme/endpoint", json!({"url": url, "uid": "main"})).await.expect(409);
    for status in [201, 200] {
        svix.call(Method::PUT, "/app/put", json!({"name": "Put", "uid": "put"})).await.expect(status);
        svix.call(Method::PUT, "/app/put/endpoint/main", json!({"url": url, "uid": "main"})).await.expect(status);
    }
    svix.delete(MAIN).await.expect(204);
    scene.endpoint("main", json!({})).await;

    assert_eq!(scene.api.get("/v1/tenants/put").await.expect(200)["profile"], "svix");
    let tenant = scene.api.post("/v1/tenants", json!({"name": "Native", "alias": "native"})).await.expect(201);
    let app = svix.get("/app/native").await.expect(200);
    assert_eq!(svix.get(&format!("/app/{}", app.text("id"))).await.expect(200)["createdAt"], tenant["created_at"]);
}

#[tokio::test]
async fn changes_to_different_headers_at_once_all_hold() {
    let scene = Scene::start().await;
    let path = format!("{MAIN}/headers");
    let changes = (0..5).map(|number| scene.svix.patch(&path, json!({"headers": {format!("X-{number}"): "1"}})));
    assert!(join_all(changes).await.iter().all(|answer| answer.status == 204));
    assert_eq!(scene.svix.get(&path).await.expect(200)["headers"].as_object().unwrap().len(), 5);
}

#[tokio::test]
async fn a_refusal_has_svixs_shape_and_names_its_field() {
    let scene = Scene::start().await;
    let (svix, url) = (&scene.svix, scene.receiver.url());
    let (endpoints, messages) = ("/app/acme/endpoint", "/app/acme/msg");
    let message = super::message;
    for (path, body, field, cause) in [
        ("/app", json!({}), "name", "required"),
        ("/app", json!({"name": "a", "uid": "app_1"}), "uid", "app_"),
        ("/app", json!({"name": "a", "metadata": {"a": "\0"}}), "metadata", "NUL"),
        (endpoints, json!({"url": "ftp://example.com"}), "url", "https"),
        (endpoints, json!({"url": url, "filterTypes": ["unknown"]}), "filterTypes", "unknown"),
        (endpoints, json!({"url": url, "rateLimit": 0}), "rateLimit", "at least 1"),
        (endpoints, json!({"url": url, "secret": "whpk_c2VjcmV0"}), "secret", "public key"),
        (endpoints, json!({"url": url, "headers": {"Svix-Id": "a"}}), "headers", "svix-"),
        (messages, message(json!({"payload": [1]})), "payload", "object"),
        (messages, message(json!({"channels": []})), "channels", "from 1 to 10"),
        (
            messages,
            message(json!({"transformationsParams": {"rawPayload": "a"}})),
            "transformationsParams",
            "rawPayload",
        ),
        (&format!("{MAIN}/recover"), json!({"since": "2020-01-01T00:00:00Z"}), "since", "14 days"),
    ] {
        let refusal = &svix.post(path, body).await.expect(422)["detail"][0];
        assert!(refusal["loc"][1] == field && refusal.text("msg").contains(cause), "{refusal}");
    }
    assert_eq!(svix.get("/app?limit=251").await.expect(422)["detail"][0]["loc"], json!(["query", "limit"]));
    svix.post_raw("/app", "{").await.expect(422);
    for (method, path, status, code) in [
        (Method::GET, "/app/a%00b", 404, "not_found"),
        (Method::GET, "/nothing", 404, "not_found"),
        (Method::POST, APP, 405, "generic_error"),
        (Method::POST, "/app/acme/endpoint/main/replay-missing", 501, "not_implemented"),
        (Method::GET, "/operational-webhook/endpoint", 501, "not_implemented"),
    ] {
        assert_eq!(svix.call(method, path, json!(null)).await.expect(status)["code"], code);
    }
}
