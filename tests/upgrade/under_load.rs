//! A rolling upgrade of a fleet that never stops working.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashSet};
use std::sync::Mutex;
use std::time::Duration;

use carteiro_testkit::{Api, Fields, Process, Receiver, Reply, Stack, until};
use futures_util::future::join_all;
use serde_json::json;

/// A backup, which also stands in for a slow writer, so that any change to these tables has to wait.
const HOLD_THE_TABLES: &str = "
    BEGIN ISOLATION LEVEL REPEATABLE READ;
    LOCK carteiro.migrations, carteiro.tenants, carteiro.endpoints, carteiro.events, carteiro.webhooks, carteiro.queue,
         carteiro.attempts
    IN ROW EXCLUSIVE MODE;
    SELECT count(*) FROM carteiro.webhooks";

struct Load {
    tenant: String,
    acknowledged: RefCell<Vec<String>>,
}

impl Load {
    /// Publishes to each of `replicas`, both with and without waiting for the attempt, for as long as `step` takes.
    async fn during<T>(&self, replicas: &[&Process], step: impl Future<Output = T>) -> T {
        let done = Cell::new(false);
        let publish = async |api: Api| {
            while !done.get() {
                let answer = api.publish(&self.tenant, json!({})).await;
                assert!([201, 202].contains(&answer.status), "{answer:?}");
                self.acknowledged.borrow_mut().push(answer.json.text("event_id").to_owned());
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        let publishers = replicas.iter().flat_map(|replica| [replica.api(), replica.api().asynchronous()]);
        let step = async {
            let outcome = step.await;
            done.set(true);
            outcome
        };
        tokio::join!(step, join_all(publishers.map(publish))).0
    }
}

async fn each_makes_more_attempts(processes: &[&Process]) {
    for process in processes {
        let attempts = async || process.metrics().await.sum("carteiro_attempts_total", &[]);
        let before = attempts().await;
        until("a process to make attempts", async || attempts().await >= before + 10.0).await;
    }
}

#[tokio::test]
async fn a_fleet_is_upgraded_under_load_with_nothing_lost_repeated_or_aborted() {
    // Every event is refused once, so that retries pass between the releases too.
    let seen = Mutex::new(HashSet::new());
    let script = move |request: &carteiro_testkit::Request| {
        let is_first = seen.lock().unwrap().insert(request.event_id().to_owned());
        Reply::status(if is_first { 500 } else { 200 }).after(Duration::from_millis(50))
    };
    let (stack, receiver) = tokio::join!(Stack::new(), Receiver::with(script));
    let released = |role| stack.command(&[role]).released();
    released("migrate").run().await.expect(0);
    let (old_api, old_worker) = tokio::join!(released("api").start(), released("worker").start());
    let api = old_api.api();
    let (tenant, profile) = (api.tenant().await, api.profile(json!({"gaps_seconds": [1]})).await);
    api.endpoint(&tenant, &receiver.url(), json!({"profile": profile})).await;
    let (load, backup) = (Load { tenant, acknowledged: RefCell::default() }, stack.sql().await);

    let migration = async {
        each_makes_more_attempts(&[&old_api, &old_worker]).await;
        backup.batch_execute(HOLD_THE_TABLES).await.unwrap();
        let migrate = stack.command(&["migrate"]).spawn();
        migrate.wait_for_log("waiting to migrate").await;
        // The released `serve` migrates as it starts, and must not be stuck behind a migration that waits.
        released("migrate").run().await.expect(0);
        each_makes_more_attempts(&[&old_api, &old_worker]).await;
        backup.batch_execute("COMMIT").await.unwrap();
        assert!(migrate.wait().await.expect(0).stdout.contains("Applied V13"));
        tokio::join!(stack.api(), stack.worker())
    };
    let (new_api, new_worker) = load.during(&[&old_api], migration).await;
    load.during(&[&old_api, &new_api], each_makes_more_attempts(&[&old_api, &old_worker, &new_api, &new_worker])).await;
    let departure = async {
        for stopped in <[_; 2]>::from(tokio::join!(old_api.stop(), old_worker.stop())) {
            assert!(!stopped.expect(0).stderr.contains("lost the lock session"));
        }
        each_makes_more_attempts(&[&new_api, &new_worker]).await;
    };
    load.during(&[&new_api], departure).await;

    let acknowledged = load.acknowledged.take();
    let sent = async || new_api.api().get("/v1/webhooks?status=sent&page_size=1").await.expect(200);
    until("every webhook to be sent", async || sent().await["pagination"]["total_rows"] == acknowledged.len()).await;
    let mut requests = BTreeMap::<String, usize>::new();
    for request in receiver.requests() {
        assert!(!request.abandoned, "{request:?}");
        *requests.entry(request.event_id().to_owned()).or_default() += 1;
    }
    assert_eq!(requests, acknowledged.into_iter().map(|event| (event, 2)).collect());
}
