//! A process, or a publisher, stops in the middle of an attempt.

use carteiro_testkit::{Gate, Receiver, Reply, until};
use serde_json::json;

use super::{Customer, lone_api, wait_for_metric, wait_for_readiness};

#[tokio::test]
async fn only_the_attempts_that_a_killed_worker_had_under_way_are_repeated() {
    let ((stack, api), receiver) = tokio::join!(lone_api(), Receiver::start(200));
    let (customer, doomed) = tokio::join!(Customer::new(&api, &receiver, &[]), stack.worker());
    customer.wait_until_sent(&customer.queue(5).await).await;
    receiver.answer(Reply::hang());
    let under_way = customer.queue(3).await;
    receiver.wait_for(8).await;
    receiver.answer(200);
    let _heir = stack.worker().await;

    doomed.kill().await;

    customer.wait_until_sent(&under_way).await;
    let requests = receiver.requests();
    assert_eq!(requests.len(), 11);
    for repeat in &requests[8..] {
        let first = requests[5..8].iter().find(|first| first.event_id() == repeat.event_id()).unwrap();
        assert!(first.abandoned && first.body == repeat.body);
    }
    assert_eq!(customer.api.webhook(&under_way[0]).await["number_of_attempts"], 0);
}

#[tokio::test]
async fn a_worker_sends_what_an_api_was_killed_sending() {
    let ((stack, api), receiver) = tokio::join!(lone_api(), Receiver::script([Reply::hang(), 200.into()]));
    let (customer, survivor) = tokio::join!(Customer::new(&api, &receiver, &[]), stack.serve());
    let publish = customer.begin_publish();
    let key = customer.key_of(&receiver.wait_for(1).await[0]).await;

    api.kill().await;

    assert!(publish.await.unwrap().is_err());
    survivor.api().wait_for_status(&key, "sent").await;
    let [first, second] = &receiver.requests()[..] else { panic!("{:?}", receiver.requests()) };
    assert_eq!(first.event_id(), second.event_id());
    assert!(survivor.metrics().await.sum("carteiro_wakeups_total", &[("source", "sweep")]) >= 1.0);
}

#[tokio::test]
async fn another_worker_takes_over_from_a_frozen_one_which_then_overwrites_nothing() {
    let (stack, api) = lone_api().await;
    let gate = Gate::closed();
    let receiver = Receiver::script([Reply::status(500).behind(&gate), 200.into()]).await;
    let (customer, frozen) = tokio::join!(Customer::new(&api, &receiver, &[1]), stack.worker());
    let key = &customer.queue(1).await[0];
    receiver.wait_for(1).await;

    frozen.freeze().await;
    gate.open();
    let heir = stack.worker().await;
    customer.api.wait_for_status(key, "sent").await;
    heir.stop().await.expect(0);
    frozen.signal("CONT");

    until("the stale attempt to be logged", async || customer.api.attempts(key).await.len() == 2).await;
    customer.wait_until_sent(&customer.queue(1).await).await;
    let webhook = customer.api.webhook(key).await;
    assert_eq!([&webhook["status"], &webhook["last_http_status"]], [&json!("sent"), &json!(200)]);
    assert_eq!([&webhook["number_of_attempts"], &webhook["next_attempt_at"]], [&json!(0), &json!(null)]);
    assert_eq!(receiver.count(), 3);
}

#[tokio::test]
async fn sigterm_drops_readiness_and_lets_attempts_finish_and_be_recorded() {
    let (stack, api) = lone_api().await;
    let gate = Gate::closed();
    let receiver = Receiver::start(Reply::status(200).behind(&gate)).await;
    let (customer, worker) = tokio::join!(Customer::new(&api, &receiver, &[]), stack.worker());
    let mut keys = customer.queue(2).await;
    let publish = customer.begin_publish();
    receiver.wait_for(3).await;

    for process in [&api, &worker] {
        process.signal("TERM");
        wait_for_readiness(process, 503).await;
    }
    gate.open();

    keys.push(super::key_in(&publish.await.unwrap().unwrap().expect(201)));
    api.wait().await.expect(0);
    worker.wait().await.expect(0);
    // With no worker left, nothing could have been sent again since.
    let witness = stack.api().await;
    for key in &keys {
        let webhook = witness.api().webhook(key).await;
        assert_eq!([&webhook["status"], &webhook["total_attempts"]], [&json!("sent"), &json!(1)]);
    }
    assert_eq!(receiver.count(), 3);
}

#[tokio::test]
async fn a_stopping_worker_hands_its_backlog_to_another_without_the_sweep() {
    let (stack, api) = lone_api().await;
    let gate = Gate::closed();
    let receiver = Receiver::start(Reply::status(200).behind(&gate)).await;
    let worker = stack.command(&["worker"]).set("sweep_interval", "0s");
    let leaving = worker.clone().start().await;
    tokio::join!(api.wait_for_broker(), leaving.wait_for_broker());
    let customer = Customer::with(&api, &receiver, json!({"max_in_flight": 1})).await;
    let keys = customer.queue(4).await;
    receiver.wait_for(1).await;
    let staying = worker.start().await;
    staying.wait_for_broker().await;

    leaving.signal("TERM");
    wait_for_readiness(&leaving, 503).await;
    gate.open();

    leaving.wait().await.expect(0);
    customer.wait_until_sent(&keys).await;
    assert_eq!(receiver.count(), 4);
}

#[tokio::test]
async fn a_publisher_that_hangs_up_cancels_nothing_and_leaves_no_lock() {
    let (stack, api) = lone_api().await;
    let gate = Gate::closed();
    let receiver = Receiver::script([Reply::status(500).behind(&gate), 200.into()]).await;
    let (customer, other) = tokio::join!(Customer::new(&api, &receiver, &[3600]), stack.api());
    let publish = customer.begin_publish();
    let request = &receiver.wait_for(1).await[0];

    publish.abort();
    assert!(publish.await.unwrap_err().is_cancelled());

    let key = customer.key_of(request).await;
    assert_eq!(other.api().resend(&key).await.expect(409)["code"], "OWB0000008");
    gate.open();
    let webhook = customer.api.wait_for_status(&key, "pending_shipment").await;
    assert_eq!(webhook["last_http_status"], 500);
    assert!(!receiver.requests()[0].abandoned);
    wait_for_metric(&api, "carteiro_in_flight", &[], 0.0).await;
    until("another process to get the lock", async || other.api().resend(&key).await.status == 202).await;
    assert_eq!(customer.api.webhook(&key).await["status"], "sent");
}
