//! Resend, redeliver and cancel.

use carteiro_testkit::{Fields, Receiver, Scene, Stack, column};
use chrono::Utc;
use serde_json::{Value, json};

use crate::schedule::{assert_due_in, outwait};

fn state(webhook: &Value) -> Value {
    json!(["status", "failure_reason", "number_of_attempts", "total_attempts"].map(|field| &webhook[field]))
}

/// A scene with no worker, so that a timer stays pending for as long as the test needs.
async fn api_alone(gaps: &[u32], receiver: Receiver) -> Scene {
    let stack = Stack::new().await;
    stack.migrate().await;
    let server = stack.api().await;
    server.wait_for_broker().await;
    let api = server.api();
    let (tenant, profile) = (api.tenant().await, api.profile(json!({"gaps_seconds": gaps})).await);
    let endpoint = api.endpoint(&tenant, &receiver.url(), json!({"profile": profile})).await;
    Scene { stack, server, api, tenant, endpoint, receiver }
}

#[tokio::test]
async fn a_resend_continues_the_series_and_the_old_timer_sends_nothing() {
    let scene = api_alone(&[2, 3600, 3600], Receiver::start(500).await).await;
    let key = scene.publish().await;
    let since = Utc::now();
    scene.api.resend(&key).await.expect(202);

    let _worker = scene.stack.worker().await;
    outwait(&scene, 2).await;

    let attempts = scene.api.attempts(&key).await;
    assert_eq!(column(&attempts, "number"), [1, 2]);
    assert_eq!(column(&attempts, "trigger"), ["first", "manual"]);
    assert_due_in(&scene.api.webhook(&key).await, 3600, since);
    assert_eq!(scene.receiver.count(), 2);
}

#[tokio::test]
async fn a_failed_resend_schedules_the_next_gap_and_a_worker_keeps_it() {
    let scene = Scene::with_gaps(&[3600, 1], Receiver::script([500, 500, 200]).await).await;
    let key = scene.publish().await;
    scene.api.resend(&key).await.expect(202);

    scene.api.wait_for_status(&key, "sent").await;
    let attempts = scene.api.attempts(&key).await;
    assert_eq!(column(&attempts, "number"), [1, 2, 3]);
    assert_eq!(column(&attempts, "trigger"), ["first", "manual", "retry"]);
}

#[tokio::test]
async fn a_webhook_whose_time_has_come_is_on_queue_and_can_be_resent() {
    let scene = api_alone(&[1], Receiver::script([500, 200]).await).await;
    let webhook = scene.publish_with(json!({})).await;
    let key = webhook.text("webhook_key");

    assert_eq!(scene.api.wait_for_status(key, "on_queue").await["next_attempt_at"], webhook["next_attempt_at"]);
    assert_eq!(scene.api.webhooks(&[("status", "on_queue")]).await.len(), 1);
    assert_eq!(scene.api.webhooks(&[("status", "pending_shipment")]).await.len(), 0);
    scene.api.resend(key).await.expect(202);
    assert_eq!(state(&scene.api.webhook(key).await), json!(["sent", null, 1, 2]));
}

#[tokio::test]
async fn a_redelivery_works_in_any_status_and_schedules_nothing_once_finished() {
    let scene = Scene::with_gaps(&[3600, 3600], Receiver::start(500).await).await;
    let key = scene.publish().await;

    for (number, status, expected) in [
        (2, 500, json!(["pending_shipment", null, 2, 2])),
        (3, 500, json!(["failed", "exhausted", 3, 3])),
        (4, 500, json!(["failed", "exhausted", 4, 4])),
        (5, 200, json!(["sent", null, 4, 5])),
        (6, 500, json!(["sent", null, 5, 6])),
        (7, 200, json!(["sent", null, 5, 7])),
    ] {
        scene.receiver.answer(status);
        let attempt = scene.api.redeliver(&key).await.expect(200);
        assert_eq!((&attempt["number"], &attempt["http_status"]), (&json!(number), &json!(status)));
        assert_eq!(scene.api.attempts(&key).await.last(), Some(&attempt));
        let webhook = scene.api.webhook(&key).await;
        assert_eq!(state(&webhook), expected);
        assert_eq!(webhook["next_attempt_at"].is_null(), number > 2);
    }
}

#[tokio::test]
async fn a_cancelled_webhook_is_failed_and_its_timer_sends_nothing() {
    let scene = api_alone(&[1], Receiver::start(500).await).await;
    let key = scene.publish().await;

    let webhook = scene.api.cancel(&key).await.expect(200);
    assert_eq!(state(&webhook), json!(["failed", "cancelled", 1, 1]));
    assert_eq!(webhook["next_attempt_at"], Value::Null);
    scene.api.cancel(&key).await.expect_error(409, "");
    let _worker = scene.stack.worker().await;
    outwait(&scene, 1).await;
    assert_eq!(scene.receiver.count(), 1);

    scene.receiver.answer(200);
    scene.api.redeliver(&key).await.expect(200);
    scene.api.cancel(&key).await.expect_error(409, "");
    assert_eq!(state(&scene.api.webhook(&key).await), json!(["sent", null, 1, 2]));
}
