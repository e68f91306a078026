//! Wake-ups through Postgres, in a fleet where some processes or all have no `amqp_url`. No worker here has a sweep,
//! which would cover for a lost wake-up.

use carteiro_testkit::{Command, Process, Proxy, Receiver, Stack, until};
use serde_json::json;

use super::{Customer, assert_not_early};

/// Longer than a worker keeps a timer of its own.
const LONG_GAP: u32 = 11;

fn worker(stack: &Stack) -> Command {
    stack.command(&["worker"]).set("sweep_interval", "0s")
}

async fn wakeups(worker: &Process, source: &str) -> f64 {
    worker.metrics().await.sum("carteiro_wakeups_total", &[("source", source)])
}

/// Says something that is no wake-up until the worker has heard it, and so is known to listen.
async fn wait_until_it_listens(stack: &Stack, worker: &Process) {
    let (sql, heard) = (stack.sql().await, || worker.logs().matches("no wake-up").count());
    let before = heard();
    until("the worker to listen", async || {
        sql.batch_execute("NOTIFY carteiro_wake_ups, 'nonsense'").await.unwrap();
        heard() > before
    })
    .await;
}

/// Looking ahead cannot find a webhook that has been due for long, so only a notification gets this one sent.
async fn expect_a_lifted_pause_to_wake(stack: &Stack, api: &Process) {
    let receiver = Receiver::start(200).await;
    let customer = Customer::new(api, &receiver, &[]).await;
    let pause = json!({"tenant_key": customer.tenant, "reason": "A drill"});
    let pause = customer.api.post("/v1/pauses", pause).await.expect(201);
    let keys = customer.queue(1).await;
    stack.sql().await.batch_execute("UPDATE carteiro.queue SET due_at = now() - interval '1 hour'").await.unwrap();

    customer.api.delete(&format!("/v1/pauses/{}", pause["pause_key"].as_str().unwrap())).await;

    customer.wait_until_sent(&keys).await;
}

#[tokio::test]
async fn queued_webhooks_reach_several_workers_and_each_is_sent_once() {
    let (stack, receiver) = tokio::join!(Stack::without_broker(), Receiver::start(200));
    stack.migrate().await;
    let api = stack.api().await;
    let customer = Customer::new(&api, &receiver, &[]).await;
    let before_any_worker = customer.queue(5).await;

    let workers = tokio::join!(worker(&stack).start(), worker(&stack).start());
    customer.wait_until_sent(&before_any_worker).await;
    customer.wait_until_sent(&customer.queue(50).await).await;

    assert_eq!(receiver.count(), 55);
    for worker in [&workers.0, &workers.1] {
        until("each worker to hear", async || wakeups(worker, "postgres").await > 0.0).await;
        assert_eq!(wakeups(worker, "broker").await, 0.0);
        // At 0 it would raise an alert, and at 1 it would be untrue.
        assert!(!worker.metrics().await.text.contains("carteiro_broker_connected"));
    }
}

#[tokio::test]
async fn a_retry_keeps_its_time_though_every_process_that_knew_of_it_is_gone() {
    let (stack, receiver) = tokio::join!(Stack::without_broker(), Receiver::script([500, 200]));
    let first = stack.serve().await;
    Customer::new(&first, &receiver, &[LONG_GAP]).await.publish().await;
    first.kill().await;

    let _worker = worker(&stack).start().await;

    let [failed, retry] = &receiver.wait_for(2).await[..] else { panic!("{:?}", receiver.requests()) };
    assert_not_early(failed, retry, LONG_GAP);
}

#[tokio::test]
async fn a_worker_listens_again_after_it_loses_postgres() {
    let stack = Stack::without_broker().await;
    stack.migrate().await;
    let postgres = Proxy::to(&stack.database_url()).await;
    let (api, worker) = tokio::join!(stack.api(), worker(&stack).set("database_url", postgres.url()).start());
    wait_until_it_listens(&stack, &worker).await;

    postgres.cut();
    worker.wait_for_log("lost the lock session").await;

    wait_until_it_listens(&stack, &worker).await;
    expect_a_lifted_pause_to_wake(&stack, &api).await;
}

#[tokio::test]
async fn a_fleet_in_which_only_some_processes_have_rabbitmq_loses_no_wakeup() {
    let only = async |has_rabbitmq: &str| {
        let (stack, receiver) = tokio::join!(Stack::new(), Receiver::script([500, 200]));
        stack.migrate().await;
        let (api, worker) = match has_rabbitmq {
            "api" => (stack.command(&["api"]), worker(&stack).unset("amqp_url")),
            _ => (stack.command(&["api"]).unset("amqp_url"), worker(&stack)),
        };
        let (api, worker) = tokio::join!(api.start(), worker.start());
        wait_until_it_listens(&stack, &worker).await;
        let customer = Customer::new(&api, &receiver, &[LONG_GAP]).await;

        customer.wait_until_sent(&[customer.publish().await]).await;
        customer.wait_until_sent(&customer.queue(1).await).await;

        let requests = receiver.requests();
        assert_not_early(&requests[0], &requests[1], LONG_GAP);
    };
    tokio::join!(only("api"), only("worker"));
}

#[tokio::test]
async fn neither_a_publish_nor_a_delivery_waits_for_the_lock_that_notifications_take() {
    let (stack, receiver) = tokio::join!(Stack::without_broker(), Receiver::start(200));
    stack.migrate().await;
    // A notification that never ends stands for one behind that lock, which would hold up other tests too.
    let stall = "ALTER FUNCTION pg_notify RENAME TO unused; SELECT pg_advisory_lock(1, 1);
                 CREATE FUNCTION pg_catalog.pg_notify(text, text) RETURNS void RETURN pg_advisory_xact_lock(1, 1)";
    let sql = stack.sql().await;
    sql.batch_execute(stall).await.unwrap();
    let (api, _worker) = tokio::join!(stack.api(), worker(&stack).start());
    let customer = Customer::new(&api, &receiver, &[]).await;

    customer.wait_until_sent(&customer.queue(1).await).await;
    api.wait_for_log("cannot send wake-ups through Postgres").await;
    customer.wait_until_sent(&customer.queue(1).await).await;

    let doctor = stack.command(&["doctor"]).run().await.expect(1).stdout;
    assert!(doctor.contains("FAULT wake-ups"), "{doctor}");
}

#[tokio::test]
async fn doctor_says_that_wakeups_go_through_postgres() {
    let stack = Stack::without_broker().await;
    stack.migrate().await;

    let doctor = stack.command(&["doctor"]).run().await.expect(0).stdout;

    assert!(doctor.contains("go through Postgres") && !doctor.contains("RabbitMQ"), "{doctor}");
}
