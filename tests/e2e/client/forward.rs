use carteiro_testkit::{Api, ClosedPort, Fields, Process, Receiver, Scene, until};
use serde_json::{Value, json};

use super::listen::{listen, printed};
use crate::delivery::signing::{PRIVATE_KEY, PUBLIC_KEY, manuals_profiles};

const DATA: &str = r#"{"z":1.50, "a":"\u00e7"}"#;

async fn forward(api: &Api, arguments: &[&str]) -> Process {
    let process = api.command(&[&["forward"], arguments].concat()).spawn();
    process.wait_for_log("Forwarding to").await;
    process
}

async fn publish(scene: &Scene, event_type: &str) -> String {
    let event = format!(r#"{{"tenant_key":"{}","event_type":"{event_type}","event_data":{DATA}}}"#, scene.tenant);
    scene.api.post_raw("/v1/events", event).await.expect(201).text("event_id").to_owned()
}

#[tokio::test]
async fn forward_posts_each_new_event_as_the_tenants_endpoint_gets_it() {
    let scene = Scene::with(&[], json!({"profile": "malvo"}), Receiver::start(200).await).await;
    scene.api.patch(&format!("/v1/tenants/{}", scene.tenant), json!({"profile": "malvo"})).await.expect(200);
    let (laptop, member) = (Receiver::script([500, 200]).await, scene.api.as_role("member", &scene.tenant).await);
    publish(&scene, "earlier").await;
    let process = forward(&member, &[&laptop.url(), "--secret", &scene.endpoint.secret, "--json"]).await;

    let ids = [publish(&scene, "refused").await, publish(&scene, "accepted").await];

    let (forwarded, real) = (laptop.wait_for(2).await, scene.receiver.requests());
    let verifier = standardwebhooks::Webhook::new(&scene.endpoint.secret).unwrap();
    for ((request, real), id) in forwarded.iter().zip(&real[1..]).zip(&ids) {
        assert_eq!((request.event_id(), request.text()), (id.as_str(), real.text()));
        let headers = request.headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        verifier.verify(&request.body, &headers.collect()).unwrap();
        assert!(request.header("malvo-signature").is_some() && request.header("authorization").is_none());
    }
    until("both lines", async || process.stdout().lines().count() == 2).await;
    let printed = process.stop().await.expect(0).stdout;
    let statuses = printed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["http_status"].take());
    assert_eq!(statuses.collect::<Vec<_>>(), [500, 200]);
}

#[tokio::test]
async fn forward_under_the_svix_profile_sends_svixs_headers_with_the_messages_id() {
    let scene = Scene::with(&[], json!({"profile": "svix"}), Receiver::start(200).await).await;
    let (laptop, member) = (Receiver::start(200).await, scene.api.as_role("member", &scene.tenant).await);
    let _process = forward(&member, &[&laptop.url(), "--secret", &scene.endpoint.secret, "--profile", "svix"]).await;

    publish(&scene, "paid").await;

    let (forwarded, real) = (laptop.wait_for(1).await, scene.receiver.wait_for(1).await);
    let (request, id) = (&forwarded[0], real[0].event_id());
    assert_eq!((request.header("svix-id"), request.event_id(), request.text()), (Some(id), id, real[0].text()));
    assert_eq!(request.header("svix-signature"), request.header("webhook-signature"));
    let headers = request.headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
    let verifier = standardwebhooks::Webhook::new(&scene.endpoint.secret).unwrap();
    verifier.verify(&request.body, &headers.collect()).unwrap();
}

#[tokio::test]
async fn forward_signs_as_another_senders_profile_or_with_a_private_key() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let (api, secret) = (&scene.api, scene.endpoint.secret.as_str());
    api.post("/v1/profiles", manuals_profiles().remove(0)).await.expect(201);
    for (profile, signs, verifies, expected) in [
        ("stripe", secret, secret, json!({"webhook-signature": "valid", "stripe-signature": "valid"})),
        ("standard", PRIVATE_KEY, PUBLIC_KEY, json!({"webhook-signature": "valid"})),
    ] {
        let (receiver, url) = listen(&["--secret", verifies, "--json"]).await;
        let _process = forward(api, &[&url, "--tenant", &scene.tenant, "--profile", profile, "--secret", signs]).await;
        publish(&scene, "paid").await;
        assert_eq!(printed(&receiver, 0).await["signatures"], expected);
    }
    let under_jwt = ["forward", &scene.receiver.url(), "--tenant", &scene.tenant, "--signing", "ed25519"];
    assert!(api.command(&under_jwt).run().await.expect(2).stderr.contains("--profile"));
}

#[tokio::test]
async fn forward_loses_nothing_while_it_or_the_developers_server_is_down() {
    let (scene, port) = (Scene::start(Receiver::start(200).await).await, ClosedPort::reserve());
    let url = port.url();
    assert!(scene.api.command(&["forward", &url]).run().await.expect(2).stderr.contains("--tenant"));
    assert!(scene.api.command(&["forward", "localhost:3000"]).run().await.expect(2).stderr.contains("http://"));
    let arguments = [&url, "--tenant", &scene.tenant, "--type", "wanted"];
    let first = forward(&scene.api, &arguments).await;
    let early = publish(&scene, "wanted").await;
    first.wait_for_log("Waiting for").await;
    let said = first.stop().await.expect(0).stderr;
    assert!(said.contains("Signing with whsec_"), "{said}");

    publish(&scene, "other").await;
    let late = publish(&scene, "wanted").await;
    let cursor = said.trim().rsplit_once("--after ").unwrap().1;
    let second = forward(&scene.api, &[&arguments[..], &["--after", cursor]].concat()).await;
    second.wait_for_log("Waiting for").await;

    let requests = port.open(200).wait_for(2).await;
    assert_eq!(requests.iter().map(|request| request.event_id()).collect::<Vec<_>>(), [early, late]);
}
