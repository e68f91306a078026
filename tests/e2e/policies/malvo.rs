//! Malvo's delivery policy, rule by rule.

use carteiro_testkit::{Fields, Gate, Receiver, Reply, Scene, column, until};
use chrono::Utc;
use serde_json::{Value, json};

use crate::schedule::{assert_due_in, outwait};

async fn scene(receiver: Receiver) -> Scene {
    Scene::with(&[], json!({"profile": "malvo"}), receiver).await
}

#[tokio::test]
async fn a_2xx_counts_only_within_five_seconds() {
    let scene = scene(Receiver::script([Reply::hang(), 299.into()]).await).await;
    let key = scene.publish().await;
    scene.api.wait_for_status(&key, "sent").await;

    let attempts = scene.api.attempts(&key).await;
    assert_eq!(column(&attempts, "outcome"), ["timeout", "success"]);
    assert!(attempts[0]["duration_ms"].as_u64().unwrap() >= 4_900, "{}", attempts[0]);
    assert_eq!(scene.api.get("/v1/profiles/malvo").await.expect(200)["timeout_seconds"], 5);
}

#[tokio::test]
async fn a_redirect_is_not_followed_and_every_kind_of_failure_starts_the_retries() {
    let elsewhere = Receiver::start(200).await;
    let scene = scene(Receiver::start(200).await).await;
    for failure in [Reply::status(307).header("location", &elsewhere.url()), 404.into(), 500.into(), Reply::raw("")] {
        let first = scene.receiver.count();
        scene.receiver.answer_with(move |request| if request.index == first { failure.clone() } else { 200.into() });
        let key = scene.publish().await;
        assert_eq!(scene.api.wait_for_status(&key, "sent").await["number_of_attempts"], 1);
    }
    assert_eq!(elsewhere.connections(), 0);
}

#[tokio::test]
async fn there_are_nine_attempts_in_three_phases_over_three_hours() {
    let scene = scene(Receiver::start(500).await).await;
    let mut since = Utc::now();
    let key = scene.publish().await;

    for (failures, gap) in [(3, 3600), (6, 2 * 3600)] {
        let webhook = scene.api.wait_for_webhook(&key, |webhook| webhook["number_of_attempts"] == failures).await;
        assert_due_in(&webhook, gap, since);
        since = Utc::now();
        // Stands in for the hours of waiting. The worker may not have let go of its last attempt yet.
        until("the resend", async || scene.api.resend(&key).await.status == 202).await;
    }

    let webhook = scene.api.wait_for_status(&key, "failed").await;
    assert_eq!((&webhook["total_attempts"], &webhook["failure_reason"]), (&json!(9), &json!("exhausted")));
    outwait(&scene, 1).await;
    assert_eq!(scene.receiver.count(), 9);
}

#[tokio::test]
async fn login_succeeded_gets_three_immediate_attempts_and_no_more() {
    let scene = scene(Receiver::start(500).await).await;
    let webhook = scene.publish_with(json!({"event_type": "item/login_succeeded"})).await;

    let webhook = scene.api.wait_for_status(webhook.text("webhook_key"), "failed").await;
    assert_eq!((&webhook["failure_reason"], &webhook["next_attempt_at"]), (&json!("exhausted"), &Value::Null));
    assert_eq!(scene.receiver.count(), 3);
    let profile = scene.api.get("/v1/profiles/malvo").await.expect(200);
    let rule = json!({"gaps_seconds": [0, 0], "expires_after_seconds": 300});
    assert_eq!(profile["overrides"]["item/login_succeeded"], rule);
}

#[tokio::test]
async fn one_event_id_serves_every_retry_every_endpoint_and_a_manual_redelivery() {
    let scene = scene(Receiver::script([500, 200]).await).await;
    let errors_only = Receiver::start(200).await;
    let fields = json!({"profile": "malvo", "event_types": ["item/error"]});
    scene.api.endpoint(&scene.tenant, &errors_only.url(), fields).await;

    let event = scene.api.publish(&scene.tenant, json!({"event_type": "item/error"})).await.expect(201);
    for webhook in event.list("webhooks") {
        let key = webhook.text("webhook_key");
        scene.api.wait_for_status(key, "sent").await;
        until("the redelivery", async || scene.api.redeliver(key).await.status == 200).await;
    }

    let requests = [scene.receiver.requests(), errors_only.requests()].concat();
    assert_eq!(requests.len(), 5);
    uuid::Uuid::parse_str(event.text("event_id")).unwrap();
    for request in requests {
        assert_eq!(request.json()["eventId"], event["event_id"]);
        assert_eq!(request.event_id(), event["event_id"]);
    }
}

#[tokio::test]
async fn a_later_event_does_not_wait_for_an_earlier_one() {
    let gate = Gate::closed();
    let receiver = Receiver::script([Reply::status(200).behind(&gate), 200.into()]).await;
    let scene = Scene::with(&[], json!({"profile": {"envelope": "flat"}}), receiver).await;
    let earlier = scene.publish_async().await;
    scene.receiver.wait_for(1).await;

    assert_eq!(scene.publish_with(json!({})).await["status"], "sent");
    assert_eq!(scene.api.webhook(&earlier).await["status"], "on_queue");
    gate.open();
    scene.api.wait_for_status(&earlier, "sent").await;
}

#[tokio::test]
async fn the_history_shows_the_exact_body_and_headers_that_were_sent() {
    let scene = scene(Receiver::start(202).await).await;
    let key = scene.publish().await;
    let request = &scene.receiver.requests()[0];

    let webhook = scene.api.get(&format!("/v1/webhooks/{key}")).await;
    assert!(webhook.text.contains(request.text()), "{}", webhook.text);
    assert_eq!(webhook.json["last_http_status"], 202);
    let recorded = &scene.api.attempts(&key).await[0]["request_headers"];
    for (name, value) in recorded.as_object().unwrap() {
        assert_eq!(request.header(name), value.as_str(), "{name}");
    }
    for (name, _) in request.headers.iter().filter(|(name, _)| !["host", "content-length"].contains(&name.as_str())) {
        assert!(recorded[name].is_string(), "{name} was sent, but is not in {recorded}");
    }
}
