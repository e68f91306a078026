//! Endpoints that move in from another sender, with the secrets that their receivers hold.

use carteiro_testkit::{Receiver, Request, Scene};
use reqwest::header::HeaderMap;
use serde_json::json;
use standardwebhooks::Webhook;

const BASE64: &str = "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";

/// Which of the request's signatures the library accepts.
fn accepted(request: &Request, library: &Webhook) -> Vec<bool> {
    let mut headers: HeaderMap =
        request.headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    let verify = |signature: &str| {
        headers.insert("webhook-signature", signature.parse().unwrap());
        library.verify(&request.body, &headers).is_ok()
    };
    request.header("webhook-signature").unwrap().split(' ').map(verify).collect()
}

#[tokio::test]
async fn a_pasted_secret_signs_as_the_clean_one() {
    let clean = format!("whsec_{BASE64}");
    let scene = Scene::with(&[], json!({"secret": format!(" {clean}\r\n")}), Receiver::start(200).await).await;
    scene.publish().await;
    assert_eq!(scene.endpoint.secret, clean);
    assert_eq!(accepted(&scene.receiver.requests()[0], &Webhook::new(&clean).unwrap()), [true]);
}

#[tokio::test]
async fn a_base64_secret_with_no_prefix_signs_as_its_bytes_and_then_decoded() {
    let scene = Scene::with(&[], json!({"secret": BASE64}), Receiver::start(200).await).await;
    scene.publish().await;
    let request = &scene.receiver.requests()[0];
    assert_eq!(accepted(request, &Webhook::from_bytes(BASE64.into()).unwrap()), [true, false]);
    assert_eq!(accepted(request, &Webhook::new(BASE64).unwrap()), [false, true]);
}

#[tokio::test]
async fn a_secret_in_base64url_signs_as_its_bytes_and_then_decoded() {
    let secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2La-a_wAA";
    let scene = Scene::with(&[], json!({"secret": secret}), Receiver::start(200).await).await;
    scene.publish().await;
    let request = &scene.receiver.requests()[0];
    assert_eq!(accepted(request, &Webhook::from_bytes(secret.into()).unwrap()), [true, false]);
    assert_eq!(accepted(request, &Webhook::new("MfKQ9r8GKYqrTwjUPD8ILPZIo2La+a/wAA==").unwrap()), [false, true]);
}

#[tokio::test]
async fn a_short_secret_must_be_asked_for() {
    let fields = json!({"secret": "8 chars!", "allow_short_secret": true});
    let scene = Scene::with(&[], fields, Receiver::start(200).await).await;
    scene.publish().await;
    assert_eq!(accepted(&scene.receiver.requests()[0], &Webhook::from_bytes("8 chars!".into()).unwrap()), [true]);
    let (api, path) = (&scene.api, &scene.endpoint.path);
    api.patch(path, json!({"secret": "8 chars?"})).await.expect_error(400, "allow_short_secret");
    api.patch(path, json!({"secret": "7 chars\n", "allow_short_secret": true})).await.expect_error(400, "8 to 1024");
}

#[tokio::test]
async fn an_endpoint_created_disabled_holds_its_webhooks_until_it_is_enabled() {
    let scene = Scene::with(&[], json!({"disabled": true}), Receiver::start(200).await).await;
    let key = scene.publish().await;
    assert_eq!((&scene.api.webhook(&key).await["status"], scene.receiver.count()), (&json!("on_queue"), 0));
    scene.api.patch(&scene.endpoint.path, json!({"disabled": false})).await.expect(200);
    scene.api.wait_for_status(&key, "sent").await;
}

#[tokio::test]
async fn a_member_cannot_read_a_credential_in_a_templates_headers() {
    let headers = json!({"Authorization": "Bearer hidden", "X-Api-Key": "hidden", "X-Kind": "{{ event_type }}"});
    let scene = Scene::with(&[], json!({"template": {"headers": headers}}), Receiver::start(200).await).await;
    let (member, webhook) = (scene.api.as_role("member", &scene.tenant).await, scene.publish().await);
    assert_eq!(scene.receiver.requests()[0].header("x-api-key"), Some("hidden"));

    let of_webhook = ["attempts", "receipt"].map(|part| format!("/v1/webhooks/{webhook}/{part}"));
    for path in of_webhook.iter().chain([&scene.endpoint.path]) {
        let shown = member.get(path).await.expect(200).to_string().to_lowercase();
        assert!(!shown.contains("hidden") && shown.contains("x-kind"), "{shown}");
    }
    assert_eq!(scene.api.get(&scene.endpoint.path).await.expect(200)["template"]["headers"], headers);
}
