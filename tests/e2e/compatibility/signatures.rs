//! Receivers written for other senders, with those senders' own libraries where npm has them.

use carteiro_testkit::{Fields, Receiver, Request, Scene};
use serde_json::{Value, json};

use super::{clients, node, run};
use crate::delivery::signing::manuals_profiles;

/// For each scheme and secret, whether it accepts the request, and then whether it accepts it with another body.
async fn accepted(checks: &[(&str, &str, &Request)]) -> Vec<[bool; 2]> {
    let cases = checks.iter().flat_map(|(scheme, secret, request)| {
        let headers = Value::from_iter(request.headers.clone());
        [request.text(), "{}"].map(|body| json!({"scheme": scheme, "secret": secret, "headers": headers, "body": body}))
    });
    let printed = run(node(clients().join("signatures.mjs")).arg(Value::from_iter(cases).to_string())).await;
    serde_json::from_str::<Vec<bool>>(&printed).unwrap().chunks(2).map(|pair| [pair[0], pair[1]]).collect()
}

async fn deliver(scene: &Scene) -> Request {
    scene.publish_with(json!({"event_data": {"nome": "Conceição"}})).await;
    scene.receiver.requests().pop().unwrap()
}

async fn rotate(scene: &Scene) -> Value {
    scene.api.post(&format!("{}/rotate-secret", scene.endpoint.path), Value::Null).await.expect(200)
}

#[tokio::test]
async fn the_manuals_profiles_pass_their_senders_checks_also_during_a_rotation() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let new = rotate(&scene).await;
    let mut requests = Vec::new();
    for profile in manuals_profiles() {
        scene.api.post("/v1/profiles", profile.clone()).await.expect(201);
        scene.api.patch(&scene.endpoint.path, json!({"profile": profile["name"]})).await.expect(200);
        requests.push((profile.text("name").to_owned(), deliver(&scene).await));
    }

    let with = |secret| requests.iter().map(|(name, request)| (name.as_str(), secret, request)).collect::<Vec<_>>();
    assert_eq!(accepted(&with(scene.endpoint.secret.as_str())).await, [[true, false]; 4]);
    // Only Stripe's header has room for two signatures.
    assert_eq!(accepted(&with(new.text("secret"))).await, [[true, false], [false; 2], [false; 2], [false; 2]]);
}

#[tokio::test]
async fn an_independent_library_verifies_v1a_with_each_key_of_a_rotation() {
    let scene = Scene::with(&[], json!({"profile": "standard"}), Receiver::start(200).await).await;
    let old = scene.api.patch(&scene.endpoint.path, json!({"signing": "ed25519"})).await.expect(200);
    let before = deliver(&scene).await;
    let new = rotate(&scene).await;
    let during = deliver(&scene).await;

    let (old, new) = (old.text("public_key"), new.text("public_key"));
    let checks = [("v1a", old, &before), ("v1a", old, &during), ("v1a", new, &during), ("v1a", new, &before)];
    assert_eq!(accepted(&checks).await, [[true, false], [true, false], [true, false], [false, false]]);
}
