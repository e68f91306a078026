//! `max_in_flight` and `rate_limit` across three processes.

use std::time::Duration;

use carteiro_testkit::{Gate, Process, Receiver, Reply, Request, Scene, Stack};
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{Customer, key_in};

async fn three_processes() -> [Process; 3] {
    let stack = Stack::new().await;
    tokio::join!(stack.serve(), stack.serve(), stack.serve()).into()
}

/// Each process gets ten synchronous publishes at once, and ten more in a batch. Gives the requests that followed.
async fn flood(receiver: &Receiver, limit: Value) -> Vec<Request> {
    let fleet = three_processes().await;
    let customer = Customer::with(&fleet[0], receiver, limit).await;
    let publish = async |process: &Process| {
        let (api, batch) = (process.api(), json!({"events": vec![customer.event(); 10]}));
        let events = join_all((0..10).map(|_| api.post("/v1/events", customer.event()))).await;
        let mut events: Vec<_> = events.into_iter().map(|answer| answer.expect(201)).collect();
        events.extend_from_slice(api.post("/v1/events/batch", batch).await.expect(202)["data"].as_array().unwrap());
        events.iter().map(key_in).collect::<Vec<_>>()
    };
    for key in join_all(fleet.iter().map(publish)).await.concat() {
        let webhook = customer.api.wait_for_status(&key, "sent").await;
        assert_eq!([&webhook["total_attempts"], &webhook["number_of_attempts"]], [1, 0], "waiting is no failure");
    }
    assert_eq!(receiver.count(), 60);
    receiver.requests()
}

#[tokio::test]
async fn max_in_flight_holds_across_three_processes() {
    let receiver = Receiver::start(Reply::status(200).after(Duration::from_millis(100))).await;
    let requests = flood(&receiver, json!({"max_in_flight": 3})).await;
    let under_way_at =
        |moment| requests.iter().filter(|request| (request.arrived..request.ended.unwrap()).contains(&moment)).count();
    assert_eq!(requests.iter().map(|request| under_way_at(request.arrived)).max(), Some(3));
}

#[tokio::test]
async fn rate_limit_holds_across_three_processes() {
    let receiver = Receiver::start(200).await;
    let start = std::time::Instant::now();
    let requests = flood(&receiver, json!({"rate_limit": 5})).await;
    // A busy machine can delay a request, and so bunch it with the next, but never bring one forward.
    for (earlier, request) in requests.iter().enumerate() {
        let waited = request.arrived - start;
        assert!(waited >= Duration::from_millis(200) * earlier as u32, "request {earlier} came after {waited:?}");
    }
    let span = requests[59].arrived - requests[0].arrived;
    assert!(span > Duration::from_secs(9), "60 requests at 5 a second took {span:?}");
}

#[tokio::test]
async fn a_manual_attempt_at_a_full_endpoint_gets_429_and_counts_nothing() {
    let (fleet, gate) = (three_processes().await, Gate::closed());
    let receiver = Receiver::start(Reply::status(200).behind(&gate)).await;
    let profile = fleet[0].api().profile(json!({})).await;
    let customer = Customer::with(&fleet[0], &receiver, json!({"max_in_flight": 1, "profile": profile})).await;
    let mut keys = customer.queue(1).await;
    receiver.wait_for(1).await;
    keys.push(customer.publish().await);

    let refusal = fleet[1].api().resend(&keys[1]).await;

    assert!(refusal.header("retry-after").is_some(), "{refusal:?}");
    refusal.expect_error(429, "");
    let webhook = customer.api.webhook(&keys[1]).await;
    assert_eq!([&webhook["status"], &webhook["total_attempts"]], [&json!("on_queue"), &json!(0)]);
    gate.open();
    customer.wait_until_sent(&keys).await;
    assert_eq!(receiver.count(), 2);
}

#[tokio::test]
async fn a_manual_attempt_waits_for_its_turn_under_a_rate_limit() {
    let scene = Scene::with(&[], json!({"rate_limit": 1}), Receiver::script([500, 200]).await).await;
    let start = std::time::Instant::now();
    let key = scene.publish().await;
    scene.api.wait_for_status(&key, "pending_shipment").await;
    scene.api.resend(&key).await.expect(202);
    assert!(scene.receiver.requests()[1].arrived - start >= Duration::from_secs(1));
}
