//! Checks of due times that hold however slow the machine is, for the topics that need them.

use carteiro_testkit::{Fields, Receiver, Scene};
use chrono::{DateTime, NaiveDateTime, TimeDelta, Utc};
use serde_json::{Value, json};

/// A webhook's `created_at` or `next_attempt_at`, which must be whole seconds with no zone.
#[track_caller]
pub fn time_of(webhook: &Value, field: &str) -> DateTime<Utc> {
    NaiveDateTime::parse_from_str(webhook.text(field), "%Y-%m-%dT%H:%M:%S").unwrap().and_utc()
}

/// The webhook's last attempt failed between `since` and now, so the next is due `gap` seconds after that.
#[track_caller]
pub fn assert_due_in(webhook: &Value, gap: i64, since: DateTime<Utc>) {
    assert_eq!(webhook["status"], "pending_shipment", "{webhook}");
    let failed_at = time_of(webhook, "next_attempt_at") - TimeDelta::seconds(gap);
    let rounding = TimeDelta::seconds(1);
    assert!(
        since - rounding <= failed_at && failed_at <= Utc::now() + rounding,
        "not {gap} s after {since}: {webhook}"
    );
}

/// Lets the workers catch up, so that a test can then say that something was *not* sent: an event for another tenant
/// fails, and is retried `gap` seconds later.
pub async fn outwait(scene: &Scene, gap: u32) {
    let receiver = Receiver::script([500, 200]).await;
    let profile = scene.api.profile(json!({"gaps_seconds": [gap]})).await;
    let tenant = scene.api.tenant().await;
    scene.api.endpoint(&tenant, &receiver.url(), json!({"profile": profile})).await;
    let event = scene.api.publish(&tenant, Value::Null).await.expect(201);
    scene.api.wait_for_status(event["webhooks"][0].text("webhook_key"), "sent").await;
}
