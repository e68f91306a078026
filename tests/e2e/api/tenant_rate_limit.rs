use std::time::Instant;

use carteiro_testkit::{Answer, Api, Receiver, Scene, eventually};
use futures_util::future::join_all;
use serde_json::json;

async fn scene(limit: &str) -> Scene {
    Scene::with(&[("tenant_rate_limit", limit)], json!({}), Receiver::start(200).await).await
}

/// The refusals among this many requests, shared out among the clients.
async fn refusals(clients: &[&Api], requests: usize) -> Vec<Answer> {
    let answers =
        join_all(clients.iter().cycle().take(requests).map(|client| client.get("/v1/egress-addresses"))).await;
    answers.into_iter().filter(|answer| answer.status != 200).collect()
}

#[tokio::test]
async fn a_tenants_keys_share_a_burst_of_five_times_the_limit_and_slow_nobody_else() {
    let scene = scene("2").await;
    let (member, owner) =
        (scene.api.as_role("member", &scene.tenant).await, scene.api.as_role("owner", &scene.tenant).await);
    let gateway = scene.api.with_header("carteiro-tenant", &scene.tenant);
    let neighbour = scene.api.as_role("member", &scene.api.tenant().await).await;

    let start = Instant::now();
    let refused = refusals(&[&member, &owner, &gateway], 90).await;
    let (passed, earned) = (90 - refused.len(), (start.elapsed().as_secs_f64() * 2.0).ceil() as usize);
    assert!((10..=10 + earned).contains(&passed), "{passed} passed, with {earned} earned meanwhile");
    assert_eq!(refused[0].header("retry-after"), Some("1"));
    refused[0].clone().expect_error(429, "2 requests a second");

    assert!(refusals(&[&neighbour], 10).await.is_empty());
    assert!(refusals(&[&scene.api], 40).await.is_empty());
    scene.publish().await;
    eventually("the limit to let a request through", async || refusals(&[&member], 1).await.is_empty().then_some(()))
        .await;
}

#[tokio::test]
async fn a_limit_of_zero_is_off() {
    let scene = scene("0").await;
    assert!(refusals(&[&scene.api.as_role("member", &scene.tenant).await], 40).await.is_empty());
}
