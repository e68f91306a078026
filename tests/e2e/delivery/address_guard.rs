//! The address guard, on loopback: the one range that a test can safely aim at.

use carteiro_testkit::{Fields, Receiver, Scene, Stack, column};
use serde_json::json;

#[tokio::test]
async fn a_literal_loopback_address_is_refused_however_it_is_spelled() {
    let (stack, receiver) = (Stack::new().await, Receiver::start(200).await);
    let server = stack.command(&["serve"]).unset("allow_networks").start().await;
    let (api, port) = (server.api(), receiver.address().port());
    let tenant = api.tenant().await;

    for host in ["127.0.0.1", "127.1", "2130706433", "0x7f000001", "0177.0.0.1", "[::ffff:127.0.0.1]"] {
        let endpoint = json!({"tenant_key": tenant, "url": format!("http://{host}:{port}/hook")});
        api.post("/v1/endpoints", endpoint).await.expect_error(400, "url");
    }
    assert_eq!(receiver.connections(), 0);
}

#[tokio::test]
async fn the_address_is_checked_again_at_every_connection() {
    let scene = Scene::with_gaps(&[0], Receiver::start(200).await).await;
    let by_name = scene.receiver.url().replace("127.0.0.1", "localhost");
    let profile = scene.api.profile(json!({"gaps_seconds": [0]})).await;
    scene.api.endpoint(&scene.tenant, &by_name, json!({"profile": profile})).await;
    scene.server.stop().await.expect(0);

    let strict = scene.server.command().unset("allow_networks").start().await;
    let api = strict.api();
    let event = api.publish(&scene.tenant, json!({})).await.expect(201);

    assert_eq!(event.list("webhooks").len(), 2);
    for webhook in event.list("webhooks") {
        let key = webhook.text("webhook_key");
        assert_eq!(api.wait_for_status(key, "failed").await["number_of_attempts"], 2);
        assert_eq!(column(&api.attempts(key).await, "outcome"), ["blocked", "blocked"]);
    }
    assert_eq!(scene.receiver.connections(), 0);
}

#[tokio::test]
async fn plain_http_is_refused_unless_the_settings_allow_it() {
    let (stack, receiver) = (Stack::new().await, Receiver::start(200).await);
    let server = stack.command(&["serve"]).unset("allow_http").start().await;
    let api = server.api();
    let tenant = api.tenant().await;

    api.post("/v1/endpoints", json!({"tenant_key": tenant, "url": receiver.url()})).await.expect_error(400, "https");
    let endpoint = api.endpoint(&tenant, &receiver.url().replace("http:", "https:"), json!({})).await;
    api.patch(&endpoint.path, json!({"url": receiver.url()})).await.expect_error(400, "https");
}

#[tokio::test]
async fn the_usual_proxy_variables_do_not_divert_an_attempt() {
    let (stack, receiver, proxy) = (Stack::new().await, Receiver::start(200).await, Receiver::start(200).await);
    let proxy_url = format!("http://{}", proxy.address());
    let server = stack.command(&["serve"]).env("http_proxy", &proxy_url).env("ALL_PROXY", &proxy_url).start().await;
    let api = server.api();
    let tenant = api.tenant().await;
    api.endpoint(&tenant, &receiver.url(), json!({})).await;

    api.publish(&tenant, json!({})).await.expect(201);
    assert_eq!((receiver.count(), proxy.connections()), (1, 0));
}
