//! Who may do what, and that a tenant never reaches another's data.

use carteiro_testkit::{Api, Fields, OPERATOR_KEY, Receiver, Scene};
use reqwest::Method;
use serde_json::{Value, json};

#[tokio::test]
async fn a_request_without_a_valid_key_is_401() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let anonymous = Api::new(&scene.api.url);
    let (shorter, longer) = (format!("Bearer {}", &OPERATOR_KEY[1..]), format!("Bearer {OPERATOR_KEY}0"));
    let wrong = ["Bearer", "Bearer nonsense", "Basic b3A6b3A=", "Bearer çç", &shorter, &longer];

    for api in wrong.map(|value| anonymous.with_header("authorization", value)).iter().chain([&anonymous]) {
        api.get("/v1/webhooks").await.expect_error(401, "");
        api.publish(&scene.tenant, json!({})).await.expect_error(401, "");
    }
    assert_eq!(scene.receiver.count(), 0);
    anonymous.with_header("authorization", &format!("bearer {OPERATOR_KEY}")).get("/v1/webhooks").await.expect(200);
}

/// Each request, on fresh objects, with the roles beside `operator` that may make it.
async fn requests(scene: &Scene) -> Vec<(Method, String, Value, &'static [&'static str])> {
    const MEMBERS: &[&str] = &["member", "admin", "owner"];
    const ADMINS: &[&str] = &["admin", "owner"];
    let (tenant, url) = (&scene.tenant, scene.receiver.url());
    let webhook = format!("/v1/webhooks/{}", scene.publish().await);
    let unused = json!({"tenant_key": tenant, "url": url, "event_types": ["unused"]});
    let endpoint = scene.api.endpoint(tenant, &url, unused.clone()).await.path;
    let event = Api::event(tenant, json!({}));
    let profile = json!({"name": uuid::Uuid::new_v4().to_string(), "timeout_seconds": 1, "gaps_seconds": []});
    vec![
        (Method::POST, "/v1/events".into(), event.clone(), &["publisher"]),
        (Method::POST, "/v1/events/batch".into(), json!({"events": [event]}), &["publisher"]),
        (Method::GET, "/v1/webhooks".into(), Value::Null, MEMBERS),
        (Method::GET, "/v1/events".into(), Value::Null, MEMBERS),
        (Method::GET, webhook.clone(), Value::Null, MEMBERS),
        (Method::GET, format!("{webhook}/attempts"), Value::Null, MEMBERS),
        (Method::PUT, format!("{webhook}/resend"), Value::Null, MEMBERS),
        (Method::POST, format!("{webhook}/redeliver"), Value::Null, MEMBERS),
        (Method::POST, format!("{webhook}/cancel"), Value::Null, ADMINS),
        (Method::GET, endpoint.clone(), Value::Null, MEMBERS),
        (Method::POST, "/v1/endpoints".into(), unused, ADMINS),
        (Method::PATCH, endpoint.clone(), json!({"disabled": true}), ADMINS),
        (Method::DELETE, endpoint, Value::Null, ADMINS),
        (Method::POST, "/v1/applications".into(), json!({"tenant_key": tenant, "name": "App"}), &["owner"]),
        (Method::POST, "/v1/keys".into(), json!({"tenant_key": tenant, "role": "member"}), &["owner"]),
        (Method::POST, "/v1/keys".into(), json!({"role": "publisher"}), &[]),
        (Method::POST, "/v1/keys".into(), json!({"role": "operator"}), &[]),
        (Method::POST, "/v1/profiles".into(), profile, &[]),
        (Method::POST, "/v1/tenants".into(), json!({"name": "New"}), &[]),
        (Method::PATCH, format!("/v1/tenants/{tenant}"), json!({"name": "Renamed"}), &[]),
    ]
}

#[tokio::test]
async fn each_role_may_do_what_its_row_says_and_no_more() {
    let scene = Scene::start(Receiver::start(500).await).await;
    for role in ["operator", "publisher", "member", "admin", "owner"] {
        let api = match role {
            "operator" | "publisher" => {
                scene.api.with_key(scene.api.post("/v1/keys", json!({"role": role})).await.expect(201).text("key"))
            }
            _ => scene.api.as_role(role, &scene.tenant).await,
        };
        for (method, path, body, allowed) in requests(&scene).await {
            let answer = api.call(method.clone(), &path, body).await;
            let expected = if role == "operator" || allowed.contains(&role) { 200..=204 } else { 403..=403 };
            assert!(expected.contains(&answer.status), "{role} {method} {path}: {} {}", answer.status, answer.text);
        }
        if role != "operator" {
            api.delete(&format!("/v1/tenants/{}", scene.tenant)).await.expect_error(403, "");
        }
    }
}

#[tokio::test]
async fn another_tenants_objects_are_404_and_in_no_list() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let (tenant, event_id) = (&scene.tenant, scene.publish_with(json!({})).await["event_id"].take());
    let application =
        scene.api.post("/v1/applications", json!({"tenant_key": tenant, "name": "App"})).await.expect(201);
    let key = scene.api.post("/v1/keys", json!({"tenant_key": tenant, "role": "member"})).await.expect(201);
    let (client_id, key_id, event_id) = (application.text("client_id"), key.text("key_id"), event_id.as_str().unwrap());
    let stranger = scene.api.as_role("owner", &scene.api.tenant().await).await;

    for path in [scene.endpoint.path.clone(), format!("/v1/applications/{client_id}"), format!("/v1/keys/{key_id}")] {
        stranger.get(&path).await.expect_error(404, "");
        stranger.delete(&path).await.expect_error(404, "");
        scene.api.get(&path).await.expect(200);
    }
    stranger.get(&format!("/v1/events/{event_id}")).await.expect_error(404, "");
    stranger.patch(&scene.endpoint.path, json!({"disabled": true})).await.expect_error(404, "");
    for action in ["test", "rotate-secret"] {
        stranger.post(&format!("{}/{action}", scene.endpoint.path), json!({})).await.expect_error(404, "");
    }
    let borrowed = stranger.post("/v1/endpoints", json!({"url": scene.receiver.url(), "client_id": client_id})).await;
    assert!([400, 404].contains(&borrowed.status), "{}", borrowed.text);

    for collection in ["webhooks", "events", "endpoints", "applications", "keys", "tenants"] {
        let list = stranger.get(&format!("/v1/{collection}")).await;
        assert!(list.status == 200 || collection == "tenants", "{collection}: {}", list.text);
        assert!(![tenant, event_id, key_id].iter().any(|id| list.text.contains(id)), "{collection}: {}", list.text);
    }
    for filter in [("event_id", event_id), ("endpoint_key", &scene.endpoint.key), ("q", "order")] {
        assert!(stranger.webhooks(&[filter]).await.is_empty(), "{filter:?}");
    }
    assert_eq!(scene.receiver.count(), 1);
}

#[tokio::test]
async fn a_tenants_key_that_names_another_tenant_is_owb0000005() {
    let scene = Scene::start(Receiver::start(200).await).await;
    scene.api.patch(&format!("/v1/tenants/{}", scene.tenant), json!({"alias": "acme"})).await.expect(200);
    let stranger = scene.api.as_role("owner", &scene.api.tenant().await).await;

    for tenant in [&scene.tenant, "acme"] {
        let mut answers = vec![
            stranger.post("/v1/endpoints", json!({"tenant_key": tenant, "url": scene.receiver.url()})).await,
            stranger.post("/v1/applications", json!({"tenant_key": tenant, "name": "App"})).await,
            stranger.post("/v1/keys", json!({"tenant_key": tenant, "role": "owner"})).await,
        ];
        for collection in ["webhooks", "events", "endpoints", "applications", "keys"] {
            answers.push(stranger.get(&format!("/v1/{collection}?tenant_key={tenant}")).await);
        }
        for answer in answers {
            assert_eq!(answer.expect(400)["code"], "OWB0000005");
        }
    }
}
