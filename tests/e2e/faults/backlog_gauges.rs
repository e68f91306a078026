//! The gauges tell work that one more worker could take from work that no number of workers would speed up.

use carteiro_testkit::{Gate, Proxy, Receiver, Reply, until};
use serde_json::json;

use super::{Customer, lone_api, wait_for_metric};

const DUE: &str = "carteiro_due_webhooks";
const HELD: &str = "carteiro_held_webhooks";
const OLDEST: &str = "carteiro_oldest_due_seconds";

#[tokio::test]
async fn due_counts_what_waits_for_a_slot_but_not_what_is_in_an_attempt_or_in_the_future() {
    let ((stack, api), gate) = (lone_api().await, Gate::closed());
    let worker = stack.command(&["worker"]).set("slots", 16).start().await;
    let (slow, failing) = tokio::join!(Receiver::start(Reply::status(200).behind(&gate)), Receiver::start(500));
    Customer::new(&api, &failing, &[3600]).await.publish().await;
    Customer::new(&api, &slow, &[]).await.queue(40).await;

    until("the gauges to account for all forty", async || {
        let (metrics, under_way) = (worker.metrics().await, slow.count() as f64);
        let accounted =
            metrics.sum("carteiro_in_flight", &[]) == under_way && metrics.sum(DUE, &[]) == 40.0 - under_way;
        under_way > 0.0 && accounted && metrics.sum(OLDEST, &[]) >= 1.0
    })
    .await;
    wait_for_metric(&worker, "carteiro_failing_endpoints", &[], 1.0).await;
    assert_eq!(worker.metrics().await.sum(HELD, &[]), 0.0);

    gate.open();
    for gauge in [DUE, OLDEST, "carteiro_in_flight"] {
        wait_for_metric(&worker, gauge, &[], 0.0).await;
    }
}

#[tokio::test]
async fn webhooks_of_disabled_limited_and_timing_out_endpoints_are_held_and_not_due() {
    let ((stack, api), hanging) = tokio::join!(lone_api(), Receiver::start(Reply::hang()));
    let (patient, hasty) = (api.api().profile(json!({})).await, api.api().profile(json!({"timeout_seconds": 1})).await);
    let disabled = Customer::new(&api, &hanging, &[]).await;
    disabled.api.patch(&disabled.endpoint.path, json!({"disabled": true})).await.expect(200);
    disabled.queue(3).await;
    Customer::with(&api, &hanging, json!({"max_in_flight": 1, "profile": patient})).await.queue(5).await;
    Customer::with(&api, &hanging, json!({"profile": hasty})).await.queue(300).await;

    let worker = stack.worker().await;

    wait_for_metric(&worker, HELD, &[("reason", "disabled")], 3.0).await;
    wait_for_metric(&worker, HELD, &[("reason", "limited")], 4.0).await;
    until("the timeouts to show", async || worker.metrics().await.sum(HELD, &[("reason", "timing_out")]) > 0.0).await;
    let metrics = worker.metrics().await;
    assert_eq!([metrics.sum(DUE, &[]), metrics.sum(OLDEST, &[])], [0.0, 0.0]);
}

#[tokio::test]
async fn the_backlog_behind_a_gateway_that_fails_slowly_is_held_and_not_due() {
    let gateway = Reply::status(504).after(std::time::Duration::from_secs(1));
    let ((stack, api), gateway) = tokio::join!(lone_api(), Receiver::start(gateway));
    Customer::new(&api, &gateway, &[]).await.queue(1000).await;

    let worker = stack.command(&["worker"]).set("slots", 8).start().await;

    until("the failures to show", async || worker.metrics().await.sum(HELD, &[("reason", "timing_out")]) > 0.0).await;
    assert_eq!(worker.metrics().await.sum(DUE, &[]), 0.0);
}

#[tokio::test]
async fn a_worker_that_cannot_read_the_backlog_exports_none_until_it_can() {
    let (stack, _api) = lone_api().await;
    let postgres = Proxy::to(&stack.database_url()).await;
    let worker = stack.command(&["worker"]).set("database_url", postgres.url()).start().await;
    let exported = async || {
        let text = worker.ops().get("/metrics").await.text;
        [DUE, OLDEST, HELD, "carteiro_failing_endpoints"].map(|gauge| text.contains(gauge))
    };
    until("the gauges", async || exported().await == [true; 4]).await;

    postgres.refuse();
    until("the gauges to go", async || exported().await == [false; 4]).await;

    postgres.restore();
    until("the gauges to return", async || exported().await == [true; 4]).await;
}
