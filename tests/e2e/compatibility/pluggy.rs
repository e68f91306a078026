use base64::prelude::*;
use carteiro_testkit::{Answer, Api, Fields, OPERATOR_KEY, Receiver, Scene, column};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{clients, node, run};

const AUTH: &str = "/compat/pluggy/auth";
const WEBHOOKS: &str = "/compat/pluggy/webhooks";

/// Its own endpoint wants nothing that these tests publish.
async fn scene() -> Scene {
    Scene::with(&[], json!({"event_types": ["other"]}), Receiver::start(200).await).await
}

async fn application(scene: &Scene) -> Value {
    scene.api.post("/v1/applications", json!({"tenant_key": scene.tenant, "name": "App"})).await.expect(201)
}

async fn token(scene: &Scene, application: &Value) -> String {
    let credentials = json!({"clientId": application["client_id"], "clientSecret": application["client_secret"]});
    Api::new(&scene.api.url).post(AUTH, credentials).await.expect(200).text("apiKey").to_owned()
}

fn with_token(scene: &Scene, token: &str) -> Api {
    Api::new(&scene.api.url).with_header("x-api-key", token)
}

#[track_caller]
fn assert_refused(answer: Answer, status: u16, cause: &str) {
    let error = answer.expect(status);
    assert_eq!(error.as_object().unwrap().keys().collect::<Vec<_>>(), ["code", "codeDescription", "message"]);
    assert!(error["code"] == status && error.text("message").contains(cause), "{error}");
}

#[tokio::test]
async fn pluggys_own_sdk_manages_endpoints_that_get_malvos_webhooks() {
    let scene = scene().await;
    let application = application(&scene).await;
    let mut sdk = node(clients().join("pluggy.mjs"));
    sdk.env("PLUGGY_API_URL", format!("{}/compat/pluggy", scene.api.url));
    let id =
        run(sdk.args([application.text("client_id"), application.text("client_secret"), &scene.receiver.url()])).await;
    let rotated =
        scene.api.post(&format!("/v1/endpoints/{id}/rotate-secret"), json!({"overlap_seconds": 0})).await.expect(200);

    let event =
        json!({"event_type": "item/updated", "client_id": application["client_id"], "event_data": {"itemId": "i"}});
    let webhook = scene.publish_with(event).await;

    let request = &scene.receiver.requests()[0];
    assert_eq!(request.json(), json!({"event": "item/updated", "eventId": webhook["event_id"], "itemId": "i"}));
    assert_eq!(request.header("x-token"), Some("new"));
    let time = request.header("webhook-timestamp").unwrap();
    let signature = hex::encode(hmac(rotated.text("secret").as_bytes(), &format!("{time}.{}", request.text())));
    assert_eq!(request.header("malvo-signature").unwrap(), format!("t={time},v1={signature}"));
}

#[tokio::test]
async fn an_application_reaches_only_its_own_endpoints() {
    let scene = scene().await;
    let own = with_token(&scene, &token(&scene, &application(&scene).await).await);
    let other = with_token(&scene, &token(&scene, &application(&scene).await).await);
    let created =
        own.post(WEBHOOKS, json!({"url": scene.receiver.url(), "event": "all", "unknown": 1})).await.expect(201);

    for id in [created.text("id"), &scene.endpoint.key, "no-uuid"] {
        let path = format!("{WEBHOOKS}/{id}");
        assert_refused(other.get(&path).await, 404, "not found");
        assert_refused(other.patch(&path, json!({"enabled": false})).await, 404, "not found");
        assert_refused(other.delete(&path).await, 404, "not found");
    }
    assert_eq!(other.get(WEBHOOKS).await.expect(200)["total"], 0);
    assert_eq!(own.get(WEBHOOKS).await.expect(200)["results"], json!([created]));
    assert_eq!(own.delete(&format!("{WEBHOOKS}/{}", created.text("id"))).await.expect(200), json!({}));
}

#[tokio::test]
async fn an_event_has_at_most_five_webhooks_however_they_come_about() {
    let scene = scene().await;
    let client = with_token(&scene, &token(&scene, &application(&scene).await).await);
    let create = |event: &str| client.post(WEBHOOKS, json!({"url": scene.receiver.url(), "event": event}));

    let answers = futures_util::future::join_all((0..8).map(|_| create("item/error"))).await;
    let (created, refused): (Vec<_>, Vec<_>) = answers.into_iter().partition(|answer| answer.status == 201);
    assert_eq!(created.len(), 5);
    refused.into_iter().for_each(|answer| assert_refused(answer, 400, "at most 5"));

    let path = |webhook: &Value| format!("{WEBHOOKS}/{}", webhook.text("id"));
    let sixth = create("item/created").await.expect(201);
    assert_refused(client.patch(&path(&sixth), json!({"event": "item/error"})).await, 400, "at most 5");
    client.patch(&path(&created[0].json), json!({"event": "item/error"})).await.expect(200);
    assert_eq!(column(client.get(WEBHOOKS).await.expect(200).list("results"), "event")[5], "item/created");
}

#[tokio::test]
async fn a_token_lasts_two_hours_and_no_longer_than_its_application() {
    let scene = scene().await;
    let application = application(&scene).await;
    let token = token(&scene, &application).await;
    let [header, claims, _] = token.split('.').collect::<Vec<_>>()[..] else { panic!("no JWT: {token}") };
    let claims: Value = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(claims).unwrap()).unwrap();
    let issued = claims["iat"].as_i64().unwrap();
    assert_eq!(claims["exp"], issued + 7200);

    // The test holds the operator key, and so can make the token that the server would have made two hours ago.
    let key = Sha256::digest(format!("pluggy tokens\n{OPERATOR_KEY}"));
    let ending_at = |exp: i64, key: &[u8]| {
        let signed = format!(
            "{header}.{}",
            BASE64_URL_SAFE_NO_PAD.encode(json!({"sub": claims["sub"], "exp": exp}).to_string())
        );
        with_token(&scene, &format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(hmac(key, &signed))))
    };
    ending_at(issued + 7200, &key).get(WEBHOOKS).await.expect(200);
    assert_refused(ending_at(issued - 1, &key).get(WEBHOOKS).await, 401, "expired");
    assert_refused(ending_at(issued + 7200, b"another key").get(WEBHOOKS).await, 401, "X-API-KEY");

    assert_refused(scene.api.get(WEBHOOKS).await, 401, "X-API-KEY");
    scene.api.with_key(&token).get("/v1/endpoints").await.expect(401);
    scene.api.delete(&format!("/v1/applications/{}", application.text("client_id"))).await.expect(204);
    assert_refused(with_token(&scene, &token).get(WEBHOOKS).await, 401, "X-API-KEY");
}

#[tokio::test]
async fn every_refusal_has_pluggys_shape() {
    let scene = scene().await;
    let application = application(&scene).await;
    let client = with_token(&scene, &token(&scene, &application).await);

    assert_refused(
        client.post(AUTH, json!({"clientId": application["client_id"], "clientSecret": "x"})).await,
        401,
        "clientSecret",
    );
    assert_refused(client.post(AUTH, json!({"clientId": "x"})).await, 400, "clientSecret");
    assert_refused(client.post_raw(WEBHOOKS, "{").await, 400, "JSON");
    assert_refused(client.post(WEBHOOKS, json!({"url": "no URL", "event": "all"})).await, 400, "url");
    assert_refused(client.post(WEBHOOKS, json!({"url": scene.receiver.url(), "event": ""})).await, 400, "event");
    assert_refused(client.get("/compat/pluggy/items").await, 404, "route");
    assert_refused(client.put(WEBHOOKS).await, 405, "method");
}

fn hmac(key: &[u8], text: &str) -> Vec<u8> {
    Hmac::<Sha256>::new_from_slice(key).unwrap().chain_update(text).finalize().into_bytes().to_vec()
}
