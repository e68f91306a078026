//! Work that must not be done: counted in statements and rows, and not in time.

use carteiro_testkit::{Process, Proxy, Receiver, Reply, Scene, Stack, Statement, until};
use serde_json::json;

use super::{Customer, lone_api, wait_for_metric};

/// Part of the last statement of each refresh of the gauges.
const GAUGES: &str = "AS oldest_mail";

async fn watched(role: &str) -> (Stack, Proxy, Process) {
    let stack = Stack::new().await;
    stack.migrate().await;
    let postgres = Proxy::noting_statements(&stack.database_url()).await;
    let process = stack.command(&[role]).set("database_url", postgres.url()).start().await;
    (stack, postgres, process)
}

fn count(statements: &[Statement], text: &str) -> usize {
    statements.iter().filter(|statement| statement.sql.contains(text)).count()
}

/// If this fails, a feature has added a round trip to every publish.
#[tokio::test]
async fn a_publish_is_two_statements() {
    let ((_stack, postgres, api), receiver) = tokio::join!(watched("api"), Receiver::start(200));
    let customer = Customer::with(&api, &receiver, json!({})).await;
    customer.publish().await;

    // A commit that a busy machine holds up is followed by another look at the endpoint, so the fewest count.
    let mut fewest: Option<Vec<Statement>> = None;
    for _ in 0..10 {
        postgres.take_statements();
        customer.publish().await;
        // These two run in the background. `make bench` shows that a publish waits for neither.
        let mut statements = postgres.take_statements();
        statements.retain(|it| it.application != "carteiro-locks" && !it.sql.contains("carteiro.tallies"));
        fewest = fewest.into_iter().chain([statements]).min_by_key(Vec::len);
    }

    let statements = fewest.unwrap();
    let writes = ["INSERT INTO carteiro.events", "INSERT INTO carteiro.attempts"].map(|text| count(&statements, text));
    assert_eq!((writes, statements.len()), ([1, 1], 2), "{statements:#?}");
    assert_eq!(receiver.count(), 11);
}

#[tokio::test]
async fn a_body_that_finds_no_room_is_not_claimed_over_and_over() {
    let ((stack, api), receiver) = tokio::join!(lone_api(), Receiver::start(Reply::hang()));
    Customer::new(&api, &receiver, &[]).await.queue(14).await;
    stack.sql().await.batch_execute("UPDATE carteiro.queue SET size = 1000000").await.unwrap();
    let postgres = Proxy::noting_statements(&stack.database_url()).await;
    let _worker = stack.command(&["worker"]).set("database_url", postgres.url()).start().await;
    receiver.wait_for(12).await;
    postgres.take_statements();

    let mut seen = Vec::new();
    until("a few seconds of heartbeats", async || {
        seen.extend(postgres.take_statements());
        count(&seen, "pg_advisory_unlock") >= 8
    })
    .await;

    assert!(count(&seen, "replay_room") <= 2, "{} claims", count(&seen, "replay_room"));
    assert_eq!(receiver.count(), 12);
}

#[tokio::test]
async fn retention_does_not_write_to_the_unfinished_rows_that_it_passes_over() {
    let scene = Scene::with(&[("retention", "1s")], json!({}), Receiver::script([500, 200]).await).await;
    let (waiting, sql) = (scene.publish().await, scene.stack.sql().await);
    let last_locker = async || {
        let locker = format!("SELECT xmax::text FROM carteiro.webhooks WHERE webhook_key = '{waiting}'");
        sql.query_one(&locker, &[]).await.unwrap().get::<_, String>(0)
    };
    let (before, sent) = (last_locker().await, format!("/v1/webhooks/{}", scene.publish().await));

    until("a later event to be deleted", async || scene.api.get(&sent).await.status == 404).await;

    assert_eq!(last_locker().await, before);
}

/// A session reports what it has read when it ends, at the latest.
async fn queue_entries_read(stack: &Stack) -> i64 {
    let sql = stack.sql().await;
    let end = "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity
               WHERE datname = current_database() AND application_name IN ('carteiro-delivery', 'carteiro-chores')";
    sql.batch_execute(end).await.unwrap();
    let read = "SELECT sum(idx_tup_read)::bigint FROM pg_stat_user_indexes WHERE relname = 'queue'";
    sql.query_one(read, &[]).await.unwrap().get(0)
}

#[tokio::test]
async fn under_a_held_snapshot_neither_the_sweep_nor_a_patch_walks_the_finished_webhooks() {
    let ((stack, postgres, server), receiver) = tokio::join!(watched("serve"), Receiver::start(200));
    let (customer, backup, sql) = (Customer::new(&server, &receiver, &[]).await, stack.sql().await, stack.sql().await);
    backup.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1").await.unwrap();
    customer.wait_until_sent(&customer.queue(300).await).await;
    for _ in 0..60 {
        sql.batch_execute("SELECT pg_current_xact_id()").await.unwrap();
    }

    until("a patch, a sweep and the gauges to read few entries", async || {
        let (before, mut seen) = (queue_entries_read(&stack).await, Vec::new());
        postgres.take_statements();
        customer.api.patch(&customer.endpoint.path, json!({"description": "again"})).await.expect(200);
        until("a claim and some passes", async || {
            seen.extend(postgres.take_statements());
            count(&seen, "replay_room") > 0 && count(&seen, GAUGES) > 1
        })
        .await;
        queue_entries_read(&stack).await - before < 300
    })
    .await;

    requeue_unannounced(&stack).await;
    receiver.wait_for(301).await;
}

/// Makes the oldest webhook due now, with no wake-up.
async fn requeue_unannounced(stack: &Stack) {
    let sql = stack.sql().await;
    sql.batch_execute(
        "WITH one AS (UPDATE carteiro.webhooks SET state = 'unfinished' WHERE id = (SELECT min(id) FROM carteiro.webhooks) RETURNING *)
         INSERT INTO carteiro.queue SELECT id, now(), carteiro.lock_key(webhook_key), endpoint_id, 11 FROM one",
    )
    .await
    .unwrap();
}

/// Copies the one endpoint. Each copy is failing, and has a retry in the queue for tomorrow.
async fn add_failing_endpoints(stack: &Stack, count: usize) {
    let add = format!(
        "SET session_replication_role = replica;
         WITH copies AS (
             INSERT INTO carteiro.endpoints (endpoint_key, tenant_id, url, event_types, profile, secrets, failing_since, outage_announced)
             SELECT gen_random_uuid(), tenant_id, url, '{{none}}', profile, secrets, now(), true
             FROM carteiro.endpoints, generate_series(1, {count}) RETURNING id)
         INSERT INTO carteiro.queue SELECT id, now() + interval '1 day', id, id, 11 FROM copies"
    );
    stack.sql().await.batch_execute(&add).await.unwrap();
}

#[tokio::test]
async fn the_sweep_finds_what_is_due_without_reading_the_retries_that_are_not() {
    let ((stack, postgres, server), receiver) = tokio::join!(watched("serve"), Receiver::start(200));
    Customer::new(&server, &receiver, &[]).await.publish().await;
    add_failing_endpoints(&stack, 3000).await;
    wait_for_metric(&server, "carteiro_failing_endpoints", &[], 3000.0).await;

    let (before, mut seen) = (queue_entries_read(&stack).await, Vec::new());
    postgres.take_statements();
    until("some passes", async || {
        seen.extend(postgres.take_statements());
        count(&seen, GAUGES) > 1
    })
    .await;
    let read = queue_entries_read(&stack).await - before;

    assert!(read < 3000, "{read} entries were read");
    requeue_unannounced(&stack).await;
    receiver.wait_for(2).await;
}

#[tokio::test]
async fn among_many_endpoints_a_large_held_backlog_is_counted_and_hides_nothing_from_the_sweep() {
    let ((stack, api), receiver) = tokio::join!(lone_api(), Receiver::start(200));
    Customer::new(&api, &receiver, &[]).await.publish().await;
    add_failing_endpoints(&stack, 300).await;
    let hold = "WITH held AS (UPDATE carteiro.endpoints SET disabled_at = now() WHERE id = (SELECT max(id) FROM carteiro.endpoints) RETURNING id)
                INSERT INTO carteiro.queue SELECT -n, now() - interval '1 day', -n, id, 11 FROM held, generate_series(1, 6000) n";
    stack.sql().await.batch_execute(hold).await.unwrap();

    let worker = stack.worker().await;

    wait_for_metric(&worker, "carteiro_held_webhooks", &[("reason", "disabled")], 6000.0).await;
    requeue_unannounced(&stack).await;
    receiver.wait_for(2).await;
    stack.sql().await.batch_execute("DELETE FROM carteiro.queue WHERE webhook_id < -10").await.unwrap();
    wait_for_metric(&worker, "carteiro_held_webhooks", &[("reason", "disabled")], 10.0).await;
}
