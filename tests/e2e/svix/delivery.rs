//! What a receiver gets on Svix's profile.

use carteiro_testkit::{Fields, Receiver, Reply, column, until};
use chrono::Utc;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;

use super::{APP, MAIN, Scene};

#[tokio::test]
async fn the_body_is_the_payloads_own_bytes_and_both_sets_of_headers_have_the_messages_id() {
    let scene = Scene::start().await;
    let payload = r#"{ "z":1.10, "n":"\u0000", "big":12345678901234567890123 }"#;
    let created = scene.svix.post_raw("/app/acme/msg", format!(r#"{{"eventType":"a","payload":{payload}}}"#)).await;
    scene.receiver.wait_for(1).await;
    scene.api.publish("acme", json!({})).await.expect(201);
    let requests = scene.receiver.wait_for(2).await;
    assert_eq!([requests[0].text(), requests[1].text()], [payload, r#"{"order":1}"#]);
    assert!(created.text.contains(payload) && scene.svix.get(&format!("{MAIN}/msg")).await.text.contains(payload));
    assert_eq!(scene.listed("/app/acme/msg", "id").await, [requests[1].event_id(), requests[0].event_id()]);
    for name in ["id", "timestamp", "signature"] {
        let [svix, standard] =
            ["svix", "webhook"].map(|prefix| requests[0].header(&format!("{prefix}-{name}")).unwrap());
        assert_eq!(svix, standard);
    }
}

#[tokio::test]
async fn a_message_goes_by_type_and_channel_and_never_to_a_disabled_endpoint() {
    let scene = Scene::start().await;
    scene.svix.post("/event-type", json!({"name": "other", "description": ""})).await.expect(201);
    scene.endpoint("typed", json!({"filterTypes": ["other"]})).await;
    scene.endpoint("tuned", json!({"channels": ["a", "b"]})).await;
    scene.endpoint("off", json!({"disabled": true})).await;
    let example = scene.svix.post("/app/acme/endpoint/typed/send-example", json!({"eventType": "svix.ping"})).await;
    for (id, reached) in [
        (scene.publish(json!({})).await, &["main"][..]),
        (scene.publish(json!({"eventType": "other", "channels": ["b"]})).await, &["tuned", "typed", "main"]),
        (example.expect(200).text("id").to_owned(), &["typed"]),
    ] {
        assert_eq!(scene.listed(&format!("{APP}/msg/{id}/endpoint"), "uid").await, reached);
    }
}

#[tokio::test]
async fn recovery_makes_one_attempt_for_each_message_that_failed_since() {
    let scene = Scene::start().await;
    scene.publish(json!({})).await;
    scene.receiver.wait_for(1).await;
    scene.receiver.answer(500);
    let (exhausted, retrying) = (scene.publish(json!({})).await, scene.publish(json!({})).await);
    let attempts = format!("{APP}/attempt/endpoint/main?status=2");
    until("two failures", async || scene.listed(&attempts, "id").await.len() >= 2).await;
    // The schedule takes 27 hours. This puts one at its end, and the other's next attempt an hour away.
    let skip = "UPDATE carteiro.webhooks SET step = 7 WHERE id = (SELECT min(webhook_id) FROM carteiro.queue);
                UPDATE carteiro.queue SET due_at = now() + interval '1 hour'";
    scene.stack.sql().await.batch_execute(skip).await.unwrap();
    scene.svix.post(&format!("{APP}/msg/{exhausted}/endpoint/main/resend"), Value::Null).await.expect(202);
    let statuses = async || scene.listed(&format!("{MAIN}/msg"), "statusText").await;
    until("one to be given up", async || statuses().await == ["sending", "fail", "success"]).await;

    let before = scene.listed(&attempts, "id").await.len();
    let since = json!({"since": Utc::now() - chrono::TimeDelta::hours(1)});
    scene.svix.post(&format!("{MAIN}/recover"), since.clone()).await.expect(202);
    until("two more failures", async || scene.listed(&attempts, "id").await.len() >= before + 2).await;
    assert_eq!(statuses().await, ["sending", "fail", "success"]);
    let stats = scene.svix.get(&format!("{MAIN}/stats")).await.expect(200);
    assert_eq!(stats, json!({"success": 1, "pending": 0, "sending": 1, "fail": 1, "canceled": 0}));

    scene.receiver.answer(200);
    scene.svix.post(&format!("{MAIN}/recover"), since).await.expect(202);
    until("all to be sent", async || statuses().await == ["success"; 3]).await;
    let sent = scene.svix.get(&format!("{APP}/attempt/endpoint/main?status_code_class=200")).await.expect(200);
    assert_eq!(column(sent.list("data"), "triggerType"), [1, 1, 0]);
    assert!(column(sent.list("data"), "msgId").contains(&retrying.into()));
}

#[tokio::test]
async fn an_expunged_payload_is_gone_and_is_never_sent_again() {
    let scene = Scene::start().await;
    scene.publish(json!({"eventId": "inv-1", "payload": {"cpf": "a private value"}})).await;
    scene.receiver.wait_for(1).await;
    scene.svix.delete("/app/acme/msg/inv-1/content").await.expect(204);
    assert_eq!(scene.listed("/app/acme/msg", "payload").await, [json!({"expired": true})]);
    let refusal = scene.svix.post("/app/acme/msg/inv-1/endpoint/main/resend", Value::Null).await.expect(400);
    assert_eq!(refusal["code"], "missing_payload");
    assert!(!scene.stack.dump().await.contains(&hex::encode("a private value")));
    scene.svix.post("/app/acme/msg", super::message(json!({"eventId": "inv-1"}))).await.expect(409);
}

#[tokio::test]
async fn a_custom_header_keeps_its_letter_case_on_the_wire() {
    let (scene, listener) = (Scene::start().await, TcpListener::bind("127.0.0.1:0").await.unwrap());
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let headers = json!({"X-API-Token": "1", "partnerID": "2", "x-plain": "3", "Content-Type": "application/json"});
    scene.svix.patch(MAIN, json!({"url": url, "headers": headers})).await.expect(200);
    scene.publish(json!({})).await;

    let (mut lines, mut head) = (BufReader::new(listener.accept().await.unwrap().0).lines(), Vec::new());
    while let Some(line) = lines.next_line().await.unwrap().filter(|line| !line.is_empty()) {
        head.push(line);
    }
    for start in ["X-API-Token: 1", "partnerID: 2", "x-plain: 3", "Content-Type: application/json", "svix-id: msg_"] {
        assert_eq!(head.iter().filter(|line| line.starts_with(start)).count(), 1, "{start} in {head:?}");
    }
}

#[tokio::test]
async fn retry_after_at_most_doubles_a_gap_which_is_a_minute_after_a_429() {
    let scene = Scene::start().await;
    let sql = scene.stack.sql().await;
    let wait = "SELECT extract(epoch FROM due_at - started_at)::float8
                FROM carteiro.queue JOIN carteiro.attempts USING (webhook_id) WHERE url = $1";
    for (asked, expected) in [("1", 60.0), ("90", 90.0), ("86400", 120.0)] {
        let receiver = Receiver::with(move |_| Reply::status(429).header("retry-after", asked)).await;
        let url = format!("{}/{asked}", receiver.url());
        scene.svix.patch(MAIN, json!({"url": url})).await.expect(200);
        scene.publish(json!({})).await;
        until("the attempt", async || sql.execute(wait, &[&url]).await.unwrap() > 0).await;
        let seconds: f64 = sql.query_one(wait, &[&url]).await.unwrap().get(0);
        assert!((expected - 1.0..expected + 29.0).contains(&seconds), "{asked}: {seconds}");
    }
    assert_eq!(scene.api.get("/v1/profiles/svix").await.expect(200)["honor_retry_after"], true);
}
