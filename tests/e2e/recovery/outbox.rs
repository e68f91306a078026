use std::collections::BTreeSet;

use carteiro_testkit::{Command, Fields, Receiver, Scene, Stack, until};
use serde_json::json;

const INSERT: &str = "INSERT INTO carteiro_outbox (tenant_key, event_type, event_data)";

/// The platform's own database with the outbox installed, and the command that relays it.
async fn platform(scene: &Scene) -> (Stack, Command) {
    let platform = Stack::new().await;
    let source = platform.database_url();
    for _ in 0..2 {
        Command::new(&["outbox", "install", "--source", &source]).run().await.expect(0);
    }
    (platform, scene.stack.command(&["outbox", "relay", "--source", &source]))
}

async fn rows(platform: &Stack, condition: &str) -> i64 {
    let count = format!("SELECT count(*) FROM carteiro_outbox WHERE {condition}");
    platform.sql().await.query_one(&count, &[]).await.unwrap().get(0)
}

async fn total(scene: &Scene, list: &str) -> serde_json::Value {
    scene.api.get(list).await.expect(200)["pagination"]["total_rows"].take()
}

#[tokio::test]
async fn a_row_becomes_an_event_when_it_commits_and_never_if_it_rolls_back() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let (platform, relay) = platform(&scene).await;
    let _relay = relay.start().await;
    let (slow, quick) = (platform.sql().await, platform.sql().await);
    let data = r#"{"z":1.50, "a":"\u0000\u00e7"}"#;
    let insert = |event_type: &str| format!("{INSERT} VALUES ('{}', '{event_type}', '{data}')", scene.tenant);

    slow.batch_execute(&format!("BEGIN; {}", insert("slow"))).await.unwrap();
    quick.batch_execute(&format!("BEGIN; {}; ROLLBACK; {}", insert("undone"), insert("quick"))).await.unwrap();
    let first = scene.receiver.wait_for(1).await.remove(0);
    assert!(first.text().starts_with(r#"{"event_type":"quick""#) && first.text().contains(data), "{first:?}");
    slow.batch_execute("COMMIT").await.unwrap();
    assert_eq!(scene.receiver.wait_for(2).await[1].json()["event_type"], "slow");

    let (id, tenant) = (uuid::Uuid::new_v4().to_string(), &scene.tenant);
    let full = format!(
        "INSERT INTO carteiro_outbox (tenant_key, event_type, event_data, event_id, event_datetime, item_id)
         VALUES ('{tenant}', 'full', '{{}}', '{id}', '2026-05-05T10:22:01-03:00', 'item-1')"
    );
    quick.batch_execute(&format!("{full}; {full}")).await.unwrap();
    assert_eq!(scene.receiver.wait_for(3).await[2].json()["event_datetime"], "2026-05-05T13:22:01Z");
    until("an empty outbox", async || rows(&platform, "true").await == 0).await;
    assert_eq!(scene.api.webhooks(&[("item_id", "item-1")]).await[0].text("event_id"), id);
    assert_eq!(total(&scene, "/v1/events").await, 3);
}

#[tokio::test]
async fn a_bad_row_keeps_its_reason_blocks_no_other_and_is_tried_again_once_cleared() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let (platform, relay) = platform(&scene).await;
    let (sql, tenant) = (platform.sql().await, &scene.tenant);
    let taken = scene.publish_with(json!({})).await;
    let values = format!(
        "{INSERT} VALUES ('later', 'unknown', '{{}}'), ('{tenant}', 'number', '1'), ('{tenant}', '', '{{}}'),
            ('{tenant}', 'huge', json_build_object('x', repeat('x', 1100000))), ('{tenant}', 'good', '{{}}');
         INSERT INTO carteiro_outbox (tenant_key, event_type, event_data, event_id)
            VALUES ('{tenant}', 'taken', '{{}}', '{}');
         INSERT INTO carteiro_outbox (tenant_key, event_type, event_data, event_datetime)
            VALUES ('{tenant}', 'endless', '{{}}', 'infinity')",
        taken.text("event_id")
    );
    sql.batch_execute(&values).await.unwrap();

    let _relay = relay.start().await;

    until("every row to be judged", async || rows(&platform, "error IS NULL").await == 0).await;
    assert_eq!(scene.receiver.wait_for(2).await[1].json()["event_type"], "good");
    let causes = [("unknown", "tenant"), ("number", "object"), ("", "event_type"), ("huge", "MiB")];
    for (event_type, cause) in causes.into_iter().chain([("taken", "event_id"), ("endless", "event_datetime")]) {
        let row = sql.query_one("SELECT error FROM carteiro_outbox WHERE event_type = $1", &[&event_type]).await;
        let error: String = row.unwrap().get(0);
        assert!(error.to_lowercase().contains(&cause.to_lowercase()), "{event_type}: {error}");
    }

    scene.api.patch(&format!("/v1/tenants/{tenant}"), json!({"alias": "later"})).await.expect(200);
    sql.batch_execute("UPDATE carteiro_outbox SET error = NULL WHERE event_type = 'unknown'").await.unwrap();
    assert_eq!(scene.receiver.wait_for(3).await[2].json()["event_type"], "unknown");
}

#[tokio::test]
async fn a_fault_in_carteiros_database_is_not_blamed_on_the_row() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let (platform, relay) = platform(&scene).await;
    let carteiro = scene.stack.sql().await;
    let fault = "CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''our own fault''; END';
                 CREATE TRIGGER fail BEFORE INSERT ON carteiro.events FOR EACH ROW EXECUTE FUNCTION fail()";
    carteiro.batch_execute(fault).await.unwrap();

    let insert = format!("{INSERT} VALUES ('{}', 'order.paid', '{{}}')", scene.tenant);
    platform.sql().await.batch_execute(&insert).await.unwrap();

    assert!(relay.clone().run().await.stderr.contains("our own fault"));
    assert_eq!(rows(&platform, "error IS NULL").await, 1);
    carteiro.batch_execute("DROP TRIGGER fail ON carteiro.events").await.unwrap();
    let _relay = relay.start().await;
    scene.receiver.wait_for(1).await;
}

#[tokio::test]
async fn two_relays_record_each_row_once_though_killed_between_recording_and_deleting() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let (platform, relay) = platform(&scene).await;
    let sql = platform.sql().await;
    // While this session holds the lock, a relay that has recorded its rows cannot delete them.
    let trap = format!(
        "CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(7); RETURN OLD; END';
         CREATE TRIGGER pause BEFORE DELETE ON carteiro_outbox FOR EACH ROW EXECUTE FUNCTION pause();
         SELECT pg_advisory_lock(7);
         {INSERT} SELECT '{}', 'order.paid', json_build_object('n', n) FROM generate_series(1, 1200) AS n",
        scene.tenant
    );
    sql.batch_execute(&trap).await.unwrap();

    let doomed = [relay.clone().start().await, relay.clone().start().await];
    scene.receiver.wait_for(1).await;
    for relay in &doomed {
        relay.kill().await;
    }
    sql.batch_execute("SELECT pg_advisory_unlock(7)").await.unwrap();
    assert_eq!(rows(&platform, "true").await, 1200);
    let _relays = tokio::join!(relay.clone().start(), relay.start());

    until("an empty outbox", async || rows(&platform, "true").await == 0).await;
    assert_eq!(total(&scene, "/v1/events").await, 1200);
    let requests = scene.receiver.wait_for(1200).await;
    let numbers: BTreeSet<_> = requests.iter().map(|it| it.json()["event_data"]["n"].as_u64().unwrap()).collect();
    assert_eq!(numbers, (1..=1200).collect());
}

#[tokio::test]
async fn a_table_without_channels_keeps_working_and_install_adds_them() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let (platform, relay) = platform(&scene).await;
    let (sql, tenant, _relay) = (platform.sql().await, &scene.tenant, relay.start().await);
    let old = format!("ALTER TABLE carteiro_outbox DROP COLUMN channels; {INSERT} VALUES ('{tenant}', 'old', '{{}}')");
    sql.batch_execute(&old).await.unwrap();
    scene.receiver.wait_for(1).await;

    Command::new(&["outbox", "install", "--source", &platform.database_url()]).run().await.expect(0);
    scene.api.patch(&scene.endpoint.path, json!({"channels": ["sp"]})).await.expect(200);
    let values = format!(
        "INSERT INTO carteiro_outbox (tenant_key, event_type, event_data, channels)
         VALUES ('{tenant}', 'bad', '{{}}', '{{sp,NULL}}'), ('{tenant}', 'new', '{{}}', '{{rj,sp}}')"
    );
    sql.batch_execute(&values).await.unwrap();
    assert_eq!(scene.receiver.wait_for(2).await[1].json()["event_type"], "new");
    until("the bad row's reason", async || rows(&platform, "error LIKE 'channels%'").await == 1).await;
}

#[tokio::test]
async fn row_level_security_that_hides_rows_stops_the_relay_and_is_named() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let (platform, _) = platform(&scene).await;
    let (sql, role) = (platform.sql().await, platform.name());
    let hide = format!(
        "CREATE ROLE {role} LOGIN PASSWORD 'relay'; GRANT ALL ON carteiro_outbox TO {role};
         ALTER TABLE carteiro_outbox ENABLE ROW LEVEL SECURITY; {INSERT} VALUES ('{}', 'order.paid', '{{}}')",
        scene.tenant
    );
    sql.batch_execute(&hide).await.unwrap();
    let mut source = reqwest::Url::parse(&platform.database_url()).unwrap();
    source.set_username(role).and(source.set_password(Some("relay"))).unwrap();
    let relay = scene.stack.command(&["outbox", "relay", "--source", source.as_str()]);

    let refusal = relay.clone().run().await.expect(1).stderr;
    assert!(refusal.contains("row-level security") && refusal.contains("BYPASSRLS"), "{refusal}");

    sql.batch_execute(&format!("ALTER ROLE {role} BYPASSRLS")).await.unwrap();
    let relay = relay.start().await;
    scene.receiver.wait_for(1).await;
    relay.stop().await;
    sql.batch_execute(&format!("DROP OWNED BY {role}; DROP ROLE {role}")).await.unwrap();
}
