//! Creating a message once, however often it is asked for.

use carteiro_testkit::{Fields, until};
use futures_util::future::join_all;
use serde_json::json;

use super::{MAIN, Scene, message};

const MESSAGES: &str = "/app/acme/msg";

#[tokio::test]
async fn a_repeated_request_gets_the_first_answer_and_a_repeated_event_id_a_conflict() {
    let scene = Scene::start().await;
    for (key, fields) in [("one", json!({"channels": ["a"]})), ("two", json!({"eventId": "inv-1"}))] {
        let svix = scene.svix.with_header("idempotency-key", key);
        let answers = join_all((0..4).map(|_| svix.post(MESSAGES, message(fields.clone())))).await;
        assert!(answers.iter().all(|answer| answer.status == 202 && answer.text == answers[0].text), "{answers:?}");
    }
    let taken = message(json!({"eventId": "inv-1"}));
    scene.svix.with_header("idempotency-key", "three").post(MESSAGES, taken.clone()).await.expect(409);
    scene.svix.post(MESSAGES, taken).await.expect(409);
    assert_eq!(scene.listed(MESSAGES, "eventId").await, [json!("inv-1"), json!(null)]);

    let age = "UPDATE carteiro.events SET event_datetime = event_datetime - interval '25 hours'";
    scene.stack.sql().await.batch_execute(age).await.unwrap();
    for _ in 0..2 {
        scene.svix.with_header("idempotency-key", "one").post(MESSAGES, message(json!({}))).await.expect(202);
    }
    assert_eq!(scene.listed(MESSAGES, "id").await.len(), 3);
}

#[tokio::test]
async fn a_message_can_create_its_application_and_has_an_id_of_its_own_in_each() {
    let scene = Scene::start().await;
    let fields = json!({"eventId": "inv-1", "application": {"name": "New", "uid": "new"}});
    scene.svix.post("/app/new/msg", message(json!({}))).await.expect(404);
    scene.svix.post("/app/wrong/msg", message(fields.clone())).await.expect(422);
    let created = scene.svix.post("/app/new/msg", message(fields.clone())).await.expect(202);
    assert_eq!(scene.svix.get(&format!("/app/new/msg/{}", created.text("id"))).await.expect(200), created);
    assert_ne!(created.text("id")[12..], scene.publish(fields).await[12..]);
}

#[tokio::test]
async fn a_payload_is_removed_after_a_retention_period_of_under_90_days() {
    let scene = Scene::start().await;
    scene.svix.post(MESSAGES, message(json!({"payloadRetentionPeriod": 0}))).await.expect(422);
    let mut ids = Vec::new();
    for fields in [
        json!({"payloadRetentionPeriod": 5, "eventId": "inv-1"}),
        json!({"payloadRetentionPeriod": 90, "payloadRetentionHours": 12}),
        json!({"payloadRetentionPeriod": 6}),
        json!({"payloadRetentionPeriod": 90}),
        json!({}),
    ] {
        ids.push(scene.publish(fields).await);
    }
    scene.receiver.wait_for(ids.len()).await;
    let payload = async |id: &str| scene.svix.get(&format!("{MESSAGES}/{id}")).await.expect(200)["payload"].take();
    let (sql, expired) = (scene.stack.sql().await, json!({"expired": true}));

    for (days_pass, gone) in [(5, 2), (100, 3)] {
        let age = format!("UPDATE carteiro.events SET redact_at = redact_at - interval '{days_pass} days'");
        sql.batch_execute(&age).await.unwrap();
        until("the payloads to go", async || payload(&ids[gone - 1]).await == expired).await;
        for (place, id) in ids.iter().enumerate() {
            assert_eq!(payload(id).await, if place < gone { expired.clone() } else { json!({"invoice": 1}) });
        }
    }
    scene.svix.post(MESSAGES, message(json!({"eventId": "inv-1"}))).await.expect(409);
}

#[tokio::test]
async fn a_payload_that_has_yet_to_expire_does_not_move_to_the_archive() {
    let (scene, folder) = (Scene::start().await, tempfile::tempdir().unwrap());
    let url = format!("file://{}", folder.path().display());
    let worker = scene.stack.command(&["worker"]).set("archive_url", url).set("archive_interval", "1s");
    let _worker = worker.start().await;
    let sql = scene.stack.sql().await;
    until("the archive", async || sql.execute("TABLE carteiro.archive", &[]).await.unwrap() == 1).await;
    scene.publish(json!({"payloadRetentionPeriod": 5})).await;
    scene.publish(json!({})).await;
    scene.receiver.wait_for(2).await;
    let left = async || sql.query("SELECT redact_at IS NOT NULL FROM carteiro.events", &[]).await.unwrap();

    scene.api.patch("/v1/tenants/acme", json!({"retention": "1s"})).await.expect(200);

    until("the later event to move", async || left().await.len() < 2).await;
    assert!(left().await[0].get::<_, bool>(0));
    sql.batch_execute("UPDATE carteiro.events SET redact_at = now()").await.unwrap();
    until("the redacted event to move", async || left().await.is_empty()).await;
}

#[tokio::test]
async fn a_withdrawn_message_is_marked_and_its_delivery_is_canceled() {
    let scene = Scene::start().await;
    scene.api.post("/v1/pauses", json!({"reason": "A wrong amount"})).await.expect(201);
    let wrong = scene.publish(json!({"eventType": "invoice.wrong"})).await;
    scene.publish(json!({})).await;
    let withdrawal = json!({"tenant_key": "acme", "event_type": "invoice.wrong", "withdraw": true});
    scene.api.post("/v1/cancellations", withdrawal).await.expect(202);
    let at_main = async |query: &str, member| scene.listed(&format!("{MAIN}/msg?{query}"), member).await;
    until("the cancellation", async || at_main("", "statusText").await == ["pending", "fail"]).await;

    assert_eq!(scene.listed(MESSAGES, "withdrawn").await, [json!(null), json!(true)]);
    assert_eq!(scene.svix.get(&format!("{MESSAGES}/{wrong}")).await.expect(200)["withdrawn"], true);
    assert_eq!(at_main("expanded_statuses=true", "statusText").await, ["pending", "canceled"]);
    for (query, count) in [("status=2", 1), ("status=2&expanded_statuses=true", 0), ("status=4", 1)] {
        assert_eq!(at_main(query, "id").await, vec![wrong.as_str(); count], "{query}");
    }
    scene.svix.post(&format!("{MESSAGES}/{wrong}/endpoint/main/resend"), json!(null)).await.expect(409);
}
