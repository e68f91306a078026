//! QI Tech's delivery policy, rule by rule. It is the default profile.

use carteiro_testkit::{ClosedPort, Fields, Gate, Receiver, Reply, Scene, column};
use chrono::Utc;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::schedule::{assert_due_in, time_of};

const GAPS: [i64; 7] = [60, 5 * 60, 15 * 60, 3600, 3 * 3600, 6 * 3600, 12 * 3600];

#[track_caller]
fn assert_error(error: &Value, title: &str, code: &str, description: &str, translation: &str) {
    assert_eq!(*error, json!({"title": title, "code": code, "description": description, "translation": translation}));
}

#[tokio::test]
async fn an_event_is_recorded_before_it_is_delivered_and_the_first_attempt_is_synchronous() {
    let gate = Gate::closed();
    let scene = Scene::start(Receiver::start(Reply::status(200).behind(&gate)).await).await;

    let (webhook, during) = tokio::join!(scene.publish_with(json!({})), async {
        let request = &scene.receiver.wait_for(1).await[0];
        let during = scene.api.webhooks(&[("event_id", request.event_id())]).await;
        gate.open();
        during
    });

    assert_eq!(column(&during, "status"), ["on_queue"]);
    assert_eq!(webhook["webhook_key"], during[0]["webhook_key"]);
    assert_eq!((&webhook["status"], &webhook["profile"]), (&json!("sent"), &json!("qitech")));
    assert_eq!(webhook["next_attempt_at"], Value::Null);
}

#[tokio::test]
async fn any_3xx_4xx_or_5xx_is_a_failure() {
    let scene = Scene::start(Receiver::start(200).await).await;
    for status in [300, 302, 304, 400, 404, 410, 429, 500, 503] {
        scene.receiver.answer(Reply::status(status).header("retry-after", "9000"));
        let since = Utc::now();
        let webhook = scene.publish_with(json!({})).await;
        assert_due_in(&webhook, GAPS[0], since);
        assert_eq!((&webhook["number_of_attempts"], &webhook["last_http_status"]), (&json!(1), &json!(status)));
    }
}

#[tokio::test]
async fn a_refused_connection_is_a_failure() {
    let (scene, closed) = (Scene::start(Receiver::start(200).await).await, ClosedPort::reserve());
    scene.api.patch(&scene.endpoint.path, json!({"url": closed.url()})).await.expect(200);
    let since = Utc::now();
    let webhook = scene.publish_with(json!({})).await;
    assert_due_in(&webhook, GAPS[0], since);
    assert_eq!((&webhook["number_of_attempts"], &webhook["last_http_status"]), (&json!(1), &Value::Null));
}

#[tokio::test]
async fn an_event_that_was_processed_but_not_answered_in_time_is_sent_again() {
    let scene = Scene::start(Receiver::script([Reply::hang(), Reply::raw(""), 200.into()]).await).await;
    let key = scene.publish().await;
    scene.api.resend(&key).await.expect(202);
    scene.api.resend(&key).await.expect(202);

    let attempts = scene.api.attempts(&key).await;
    assert_eq!(column(&attempts, "outcome"), ["timeout", "network", "success"]);
    assert!(attempts[0]["duration_ms"].as_u64().unwrap() >= 9_900, "{}", attempts[0]);
    assert_eq!(scene.api.webhook(&key).await["number_of_attempts"], 2);
}

#[tokio::test]
async fn each_failure_schedules_the_next_gap_and_the_eighth_marks_the_webhook_failed() {
    let scene = Scene::start(Receiver::start(500).await).await;
    let mut since = Utc::now();
    let key = scene.publish().await;

    for (failures, gap) in (1..).zip(GAPS) {
        let webhook = scene.api.webhook(&key).await;
        assert_eq!(webhook["number_of_attempts"], failures);
        assert_due_in(&webhook, gap, since);
        since = Utc::now();
        scene.api.resend(&key).await.expect(202);
    }

    let webhook = scene.api.webhook(&key).await;
    assert_eq!((&webhook["status"], &webhook["failure_reason"]), (&json!("failed"), &json!("exhausted")));
    assert_eq!((&webhook["number_of_attempts"], &webhook["next_attempt_at"]), (&json!(8), &Value::Null));
    let error = scene.api.resend(&key).await.expect(409);
    let description = "Webhook is failed and cannot be sent again.";
    assert_error(&error, "Conflict", "OWB0000007", description, "O webhook está failed e não pode ser reenviado.");
    assert_eq!(scene.receiver.count(), 8);
}

#[tokio::test]
async fn the_body_is_identical_on_every_attempt_and_dated_when_the_event_was_born() {
    let scene = Scene::with_gaps(&[2], Receiver::script([500, 200]).await).await;
    let key = scene.publish().await;
    let webhook = scene.api.wait_for_status(&key, "sent").await;

    let requests = scene.receiver.requests();
    assert_eq!(requests[0].body, requests[1].body);
    assert_ne!(requests[0].header("webhook-timestamp"), requests[1].header("webhook-timestamp"));
    assert_eq!(webhook["webhook_data"], requests[1].json());
    let born: chrono::DateTime<Utc> = requests[1].json().text("event_datetime").parse().unwrap();
    assert!(born <= time_of(&webhook, "created_at") + chrono::TimeDelta::seconds(1));
}

#[tokio::test]
async fn the_documented_example_is_reproduced_field_for_field() {
    const TENANT: &str = "6ba7b810-9dad-11d1-80b4-00c04fd430c8";
    const BODY: &str = concat!(
        r#"{"event_type":"commercial_paper.operation_status_change","event_datetime":"2026-05-05T13:22:01Z","#,
        r#""event_data":{"operation_key":"072a7cc4-1fbf-419b-8a41-f57bd86ee753","operation_status":"issued"}}"#
    );
    let Scene { api, receiver, server: _server, .. } = Scene::start(Receiver::start(500).await).await;
    api.post("/v1/tenants", json!({"name": "Issuer", "tenant_key": TENANT})).await.expect(201);
    api.endpoint(TENANT, &receiver.url(), json!({})).await;
    let member = api.as_role("member", TENANT).await;

    let published = Utc::now().timestamp();
    let event = api.post_raw("/v1/events", format!(r#"{{"tenant_key":"{TENANT}",{}"#, &BODY[1..])).await.expect(201);
    let key = event["webhooks"][0].text("webhook_key");
    let resent = Utc::now();
    member.resend(key).await.expect(202);

    let list = member.get("/v1/webhooks").await;
    assert!(list.text.contains(&format!(r#""webhook_data":{BODY}"#)), "{}", list.text);
    let [webhook] = list.json.list("data") else { panic!("{}", list.text) };
    assert_eq!(Uuid::parse_str(key).unwrap().get_version_num(), 4);
    assert_eq!((webhook.text("webhook_key"), key.len()), (key, 36));
    assert_eq!(webhook["tenant_key"], TENANT);
    assert_eq!(webhook["number_of_attempts"], 2);
    assert_due_in(webhook, 5 * 60, resent);
    assert!((published..=resent.timestamp()).contains(&time_of(webhook, "created_at").timestamp()));
    let pagination = json!({
        "current_page": 1, "next_page": null, "rows_per_page": 100, "total_pages": 1, "total_rows": 1, "next_cursor": null
    });
    assert_eq!(list.json["pagination"], pagination);
    assert_eq!(member.webhook(key).await, *webhook);
    assert_eq!(receiver.requests()[1].text(), BODY);
}

#[tokio::test]
async fn a_resend_answers_202_with_no_body_whatever_its_outcome_and_a_success_is_not_counted() {
    let scene = Scene::start(Receiver::script([500, 500, 200]).await).await;
    let key = scene.publish().await;

    for status in ["pending_shipment", "sent"] {
        let answer = scene.api.resend(&key).await;
        assert_eq!((answer.status, answer.text.as_str()), (202, ""));
        let webhook = scene.api.webhook(&key).await;
        assert_eq!((&webhook["status"], &webhook["number_of_attempts"]), (&json!(status), &json!(2)));
    }

    let error = scene.api.resend(&key).await.expect(409);
    let description = "Webhook is sent and cannot be sent again.";
    assert_error(&error, "Conflict", "OWB0000007", description, "O webhook está sent e não pode ser reenviado.");
    assert_eq!(scene.api.webhook(&key).await["total_attempts"], 3);
}

#[tokio::test]
async fn an_unknown_or_malformed_key_is_owb0000001() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let api = scene.api.as_role("admin", &scene.tenant).await;
    for key in [&Uuid::new_v4().to_string(), "not-a-uuid", "%00", "%ff"] {
        let path = format!("/v1/webhooks/{key}");
        let (one, attempts) = (api.get(&path).await, api.get(&format!("{path}/attempts")).await);
        for answer in [one, attempts, api.resend(key).await, api.redeliver(key).await, api.cancel(key).await] {
            let error = answer.expect(404);
            assert_error(&error, "Not Found", "OWB0000001", "Webhook not found.", "Webhook não encontrado.");
        }
    }
}

#[tokio::test]
async fn another_tenants_webhook_is_owb0000005() {
    let scene = Scene::start(Receiver::start(500).await).await;
    let key = scene.publish().await;
    let api = scene.api.as_role("owner", &scene.api.tenant().await).await;

    let path = format!("/v1/webhooks/{key}");
    let (one, attempts) = (api.get(&path).await, api.get(&format!("{path}/attempts")).await);
    let list = api.query("/v1/webhooks", &[("tenant_key", &scene.tenant)]).await;
    for answer in [one, attempts, list, api.resend(&key).await, api.redeliver(&key).await, api.cancel(&key).await] {
        let (description, translation) =
            ("You do not have access to this tenant.", "Você não tem acesso a este tenant.");
        assert_error(&answer.expect(400), "Bad Request", "OWB0000005", description, translation);
    }
    assert_eq!(scene.receiver.count(), 1);
    assert_eq!(scene.api.webhook(&key).await["failure_reason"], Value::Null);
}
