//! One endpoint's or tenant's trouble stays its own. How little delay it causes is for `make bench-fairness`.

use carteiro_testkit::{ENCRYPTION_KEY, Receiver, Reply, Request, Scene, until};
use futures_util::future::join_all;
use serde_json::json;

use super::{Customer, lone_api, wait_for_metric};

#[tokio::test]
async fn a_healthy_endpoint_gets_through_while_hanging_ones_have_more_due_than_there_are_slots() {
    let scene = Scene::with(&[("slots", "60")], json!({}), Receiver::start(200).await).await;
    let hanging = Receiver::start(Reply::hang()).await;
    for _ in 0..20 {
        Customer::new(&scene.server, &hanging, &[]).await.queue(70).await;
    }
    hanging.wait_for(20).await;

    let mut keys = vec![scene.publish().await];
    for _ in 0..10 {
        keys.push(scene.publish_async().await);
    }

    for key in keys {
        scene.api.wait_for_status(&key, "sent").await;
    }
    assert!(hanging.requests().iter().all(|request| request.ended.is_none()), "it had to wait for a timeout");
    assert!(hanging.count() <= 60, "{} attempts at once", hanging.count());
}

#[tokio::test]
async fn an_endpoint_that_times_out_is_narrowed_to_one_attempt_at_a_time_until_it_answers() {
    let scene = Scene::start(Receiver::start(Reply::hang()).await).await;
    let profile = scene.api.profile(json!({"timeout_seconds": 1, "gaps_seconds": [3600]})).await;
    let customer = Customer::with(&scene.server, &scene.receiver, json!({"profile": profile})).await;
    customer.queue(200).await;

    let alone = |requests: &[Request]| {
        let apart = |pair: &[Request]| (pair[1].arrived - pair[0].arrived).as_millis() > 800;
        requests.windows(2).rev().take(3).filter(|pair| apart(pair)).count() == 3
    };
    until("attempts to go one by one", async || alone(&scene.receiver.requests())).await;
    assert!(scene.receiver.count() < 150, "{} attempts were spent on it", scene.receiver.count());

    scene.receiver.answer(200);
    scene.receiver.wait_for(200).await;
}

#[tokio::test]
async fn a_secret_that_no_key_decrypts_holds_its_own_endpoint_and_no_other() {
    let (stack, api) = lone_api().await;
    let (held, healthy) = tokio::join!(Receiver::start(200), Receiver::start(200));
    let lost_key = "YS1rZXktdGhhdC1oYXMtYmVlbi1sb3N0LTAxMjM0NTY=";
    let former = stack.command(&["api"]).set("encryption_keys", lost_key).start().await;
    let mut customer = Customer::new(&former, &held, &[]).await;
    customer.api = api.api();
    api.api().endpoint(&customer.tenant, &healthy.url(), json!({})).await;
    let worker = stack.worker().await;

    customer.publish().await;
    customer.queue(2).await;

    healthy.wait_for(3).await;
    wait_for_metric(&worker, "carteiro_held_webhooks", &[("reason", "undecryptable")], 3.0).await;
    wait_for_metric(&worker, "carteiro_due_webhooks", &[], 0.0).await;
    let waiting = customer.api.webhooks(&[("endpoint_key", &customer.endpoint.key), ("status", "on_queue")]).await;
    assert_eq!(waiting.iter().map(|webhook| &webhook["total_attempts"]).collect::<Vec<_>>(), [0, 0, 0]);
    assert_eq!(held.count(), 0);

    let both_keys = format!("{},{lost_key}", ENCRYPTION_KEY);
    let _mended = worker.command().set("encryption_keys", both_keys).start().await;
    held.wait_for(3).await;
}

#[tokio::test]
async fn a_tenant_past_its_request_rate_gets_429_and_its_neighbour_does_not() {
    let scene = Scene::with(&[("tenant_rate_limit", "1")], json!({}), Receiver::start(200).await).await;
    let greedy = scene.api.as_role("member", &scene.tenant).await;
    let neighbour = scene.api.as_role("member", &scene.api.tenant().await).await;

    let answers = join_all((0..40).map(|_| greedy.get("/v1/endpoints"))).await;

    let (served, refused): (Vec<_>, Vec<_>) = answers.into_iter().partition(|answer| answer.status == 200);
    assert!(served.len() >= 5 && !refused.is_empty(), "{} were served", served.len());
    assert!(refused.iter().all(|answer| answer.status == 429 && answer.header("retry-after").is_some()));
    neighbour.get("/v1/endpoints").await.expect(200);
    scene.publish().await;
}
