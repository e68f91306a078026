//! How long an application's credentials last.

use carteiro_testkit::{Answer, Api, Fields, Receiver, Scene};
use serde_json::{Value, json};

async fn sign_in(api: &Api, application: &Value) -> Answer {
    let credentials = json!({"clientId": application["client_id"], "clientSecret": application["client_secret"]});
    api.post("/compat/pluggy/auth", credentials).await
}

async fn signed_in(api: &Api, application: &Value) -> Api {
    Api::new(&api.url).with_header("x-api-key", sign_in(api, application).await.expect(200).text("apiKey"))
}

/// Gives the key, and an application that it made.
async fn made_by(scene: &Scene, expires_at: Option<&str>) -> (Value, Value) {
    let key = json!({"role": "owner", "tenant_key": scene.tenant, "expires_at": expires_at});
    let key = scene.api.post("/v1/keys", key).await.expect(201);
    let application = scene.api.with_key(key.text("key")).post("/v1/applications", json!({"name": "App"})).await;
    (key, application.expect(201))
}

#[tokio::test]
async fn an_applications_credentials_expire_with_the_key_that_made_it_and_its_endpoints_go_on() {
    let scene = Scene::with(&[], json!({"event_types": ["other"]}), Receiver::start(200).await).await;
    let (key, application) = made_by(&scene, Some("2199-01-01")).await;
    assert_eq!(application["expires_at"], key["expires_at"]);
    let token = signed_in(&scene.api, &application).await;
    token.post("/compat/pluggy/webhooks", json!({"url": scene.receiver.url(), "event": "all"})).await.expect(201);

    let expire = "UPDATE carteiro.applications SET expires_at = now() - interval '1 minute'";
    scene.stack.sql().await.batch_execute(expire).await.unwrap();

    sign_in(&scene.api, &application).await.expect(401);
    token.get("/compat/pluggy/webhooks").await.expect(401);
    assert_eq!(scene.publish_with(json!({"client_id": application["client_id"]})).await["status"], "sent");

    let rotate = format!("/v1/applications/{}/rotate-secret", application.text("client_id"));
    let renewed = scene.api.post(&rotate, Value::Null).await.expect(200);
    assert_eq!(renewed["expires_at"], Value::Null);
    assert_eq!(signed_in(&scene.api, &renewed).await.get("/compat/pluggy/webhooks").await.expect(200)["total"], 1);
    sign_in(&scene.api, &application).await.expect(401);
    token.get("/compat/pluggy/webhooks").await.expect(401);
}

#[tokio::test]
async fn revoking_a_key_ends_its_applications_credentials_only_if_it_was_to_expire() {
    let scene = Scene::start(Receiver::start(200).await).await;
    for (expires_at, status) in [(Some("2199-01-01"), 401), (None, 200)] {
        let (key, application) = made_by(&scene, expires_at).await;
        scene.api.delete(&format!("/v1/keys/{}", key.text("key_id"))).await.expect(204);
        sign_in(&scene.api, &application).await.expect(status);
    }
}
