//! What is a copy, and what is not.

use carteiro_testkit::{Receiver, Scene, Stack, until};
use serde_json::json;

use super::postgres::OwnPostgres;
use super::{Backup, finish, is_held, position};

#[tokio::test]
async fn a_database_made_from_a_template_is_held_and_its_source_is_not() {
    let (source, copy) = tokio::join!(Stack::new(), Stack::new());
    source.migrate().await;
    let sql = source.sql().await;
    sql.batch_execute(&format!("DROP DATABASE {}", copy.name())).await.unwrap();
    sql.batch_execute(&format!("CREATE DATABASE {} TEMPLATE {}", copy.name(), source.name())).await.unwrap();

    assert_eq!((is_held(&source).await, is_held(&copy).await), (false, true));
}

#[tokio::test]
async fn a_dump_is_noticed_in_a_fresh_cluster_that_gives_the_same_object_ids() {
    let (first, second, source) = tokio::join!(OwnPostgres::start(), OwnPostgres::start(), Stack::new());
    source.migrate().await;
    Backup::of(&source).await.restore_into(&first.stack).await;
    finish(&first.stack).await;

    Backup::of(&first.stack).await.restore_into(&second.stack).await;

    let ids = "SELECT oid, 'carteiro.origin'::regclass::oid FROM pg_database WHERE datname = current_database()";
    let ids = async |stack: &Stack| {
        let row = stack.sql().await.query_one(ids, &[]).await.unwrap();
        (row.get::<_, u32>(0), row.get::<_, u32>(1))
    };
    assert_eq!(ids(&first.stack).await, ids(&second.stack).await);
    assert_eq!((is_held(&first.stack).await, is_held(&second.stack).await), (false, true));
}

#[tokio::test]
async fn a_restart_a_failover_and_pg_upgrade_are_no_copy_and_only_the_failover_begins_an_epoch() {
    let (postgres, receiver) = tokio::join!(OwnPostgres::start(), Receiver::start(200));
    let server = postgres.stack.serve().await;
    let tenant = server.api().tenant().await;
    server.api().endpoint(&tenant, &receiver.url(), json!({"ordered": true})).await;
    let publish = async || {
        let event_id = uuid::Uuid::new_v4().to_string();
        let event = json!({"event_id": event_id});
        until("Postgres", async || server.api().publish(&tenant, event.clone()).await.status < 300).await;
        position(&receiver.wait_for_request(|request| request.event_id() == event_id).await)
    };
    let (epoch, _) = publish().await;

    postgres.restart().await;
    assert_eq!(publish().await, (epoch, 2));

    postgres.make_lagging_replica().await;
    assert_eq!(publish().await, (epoch, 3));
    postgres.lose_primary().await;
    postgres.stack.sql().await.batch_execute("SELECT pg_promote()").await.unwrap();
    let (later, number) = publish().await;
    assert!(later > epoch && number == 3, "{later} after {epoch}, number {number}");

    postgres.stack.sql().await.batch_execute("VACUUM (FULL, FREEZE) carteiro.origin").await.unwrap();
    postgres.pg_upgrade().await;
    assert_eq!(publish().await, (later, 4));
}

#[tokio::test]
async fn an_expected_copy_carries_on_but_not_a_copy_of_that_nor_one_a_day_late() {
    let scene = Scene::start(Receiver::start(200).await).await;
    scene.stack.command(&["restore", "expect"]).run().await.expect(0);

    let moved = Backup::of(&scene.stack).await.restored().await;
    let published = moved.api().await.api().publish(&scene.tenant, json!({})).await.expect(201);
    assert_eq!(published["webhooks"][0]["status"], "sent");

    let copy_of_the_copy = Backup::of(&moved).await.restored().await;
    let refused = copy_of_the_copy.command(&["restore", "expect"]).run().await.expect(1);
    assert!(refused.stderr.contains("held copy") && is_held(&copy_of_the_copy).await, "{refused:?}");

    let a_day_passes = "UPDATE carteiro.origin SET expected_until = expected_until - interval '1 day'";
    scene.stack.sql().await.batch_execute(a_day_passes).await.unwrap();
    assert!(is_held(&Backup::of(&scene.stack).await.restored().await).await);
}
