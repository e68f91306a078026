//! Every signature, checked as a receiver would check it.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use carteiro_testkit::{Receiver, Request, Scene};
use hmac::{Hmac, KeyInit, Mac};
use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use standardwebhooks::Webhook;

fn hmac(secret: &str, message: &str) -> Vec<u8> {
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).unwrap();
    mac.chain_update(message).finalize().into_bytes().to_vec()
}

fn headers(request: &Request) -> HeaderMap {
    request.headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
}

/// Gives the secret of a new endpoint with these fields, and the request that it got.
async fn deliver(scene: &Scene, fields: Value) -> (String, Request) {
    let tenant = scene.api.tenant().await;
    let endpoint = scene.api.endpoint(&tenant, &scene.receiver.url(), fields).await;
    scene.api.publish(&tenant, json!({"event_data": {"nome": "Conceição"}})).await.expect(201);
    (endpoint.secret, scene.receiver.requests().pop().unwrap())
}

#[tokio::test]
async fn the_standard_webhooks_library_verifies_every_profiles_requests() {
    let scene = Scene::start(Receiver::start(200).await).await;
    for profile in ["qitech", "malvo", "standard"] {
        let (secret, request) = deliver(&scene, json!({"profile": profile})).await;
        assert!(secret.starts_with("whsec_"));
        let verifier = Webhook::new(&secret).unwrap();
        verifier.verify(&request.body, &headers(&request)).unwrap();
        assert!(verifier.verify(b"{}", &headers(&request)).is_err());
        assert!(Webhook::new(&scene.endpoint.secret).unwrap().verify(&request.body, &headers(&request)).is_err());
        assert_eq!(request.header("signature").is_some(), profile == "qitech");
        assert_eq!(request.header("malvo-signature").is_some(), profile == "malvo");
    }
}

#[tokio::test]
async fn a_retry_is_signed_afresh() {
    let scene = Scene::with_gaps(&[1], Receiver::script([500, 200]).await).await;
    scene.publish().await;
    let requests = scene.receiver.wait_for(2).await;
    assert_ne!(requests[0].header("webhook-signature"), requests[1].header("webhook-signature"));
    Webhook::new(&scene.endpoint.secret).unwrap().verify(&requests[1].body, &headers(&requests[1])).unwrap();
}

#[tokio::test]
async fn a_secret_that_is_not_whsec_and_base64_is_its_own_key() {
    let scene = Scene::start(Receiver::start(200).await).await;
    for secret in ["an older sender's segredo ç", "whsec_this is not base64!", "YWJjZGVmZ2hpamtsbW5vcA=="] {
        let (kept, request) = deliver(&scene, json!({"secret": secret})).await;
        assert_eq!(kept, secret);
        Webhook::from_bytes(secret.into()).unwrap().verify(&request.body, &headers(&request)).unwrap();
    }
}

#[tokio::test]
async fn the_malvo_signature_covers_the_time_and_the_body() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let (secret, request) = deliver(&scene, json!({"profile": "malvo"})).await;
    let time = request.header("webhook-timestamp").unwrap();
    let digest = hex::encode(hmac(&secret, &format!("{time}.{}", request.text())));
    assert_eq!(request.header("malvo-signature").unwrap(), format!("t={time},v1={digest}"));
}

#[tokio::test]
async fn the_jwt_is_hs256_and_names_the_event_and_its_body() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let (secret, request) = deliver(&scene, json!({})).await;

    let (signed, signature) = request.header("signature").unwrap().rsplit_once('.').unwrap();
    assert_eq!(URL_SAFE_NO_PAD.decode(signature).unwrap(), hmac(&secret, signed));
    let decode = |part| serde_json::from_slice::<Value>(&URL_SAFE_NO_PAD.decode(part).unwrap()).unwrap();
    let (header, claims) = signed.split_once('.').unwrap();
    assert_eq!(decode(header)["alg"], "HS256");
    let time: i64 = request.header("webhook-timestamp").unwrap().parse().unwrap();
    let digest = hex::encode(Sha256::digest(&request.body));
    assert_eq!(decode(claims), json!({"iat": time, "jti": request.event_id(), "body_sha256": digest}));
}

#[tokio::test]
async fn the_hmac_signature_has_the_profiles_header_prefix_and_encoding() {
    let scene = Scene::start(Receiver::start(200).await).await;
    for (prefix, encoding) in [("sha256=", "hex"), ("", "base64")] {
        let hmac_fields = json!({"header": "X-Hub-Signature-256", "prefix": prefix, "encoding": encoding});
        let profile = scene.api.profile(json!({"signature": "hmac", "hmac": hmac_fields})).await;
        let (secret, request) = deliver(&scene, json!({"profile": profile})).await;
        let digest = hmac(&secret, request.text());
        let digest = if encoding == "hex" { hex::encode(digest) } else { STANDARD.encode(digest) };
        assert_eq!(request.header("x-hub-signature-256").unwrap(), format!("{prefix}{digest}"));
    }
}
