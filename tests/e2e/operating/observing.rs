//! Probes, metrics, logs and the API reference.

use carteiro_testkit::{Api, Fields, Receiver, Scene, until};
use serde_json::Value;

#[tokio::test]
async fn every_long_running_command_has_probes_and_metrics_but_not_on_the_public_port() {
    let scene = Scene::start(Receiver::start(200).await).await;
    for process in [&scene.server, &scene.stack.api().await, &scene.stack.worker().await] {
        process.ops().get("/healthz").await.expect(200);
        process.ops().get("/readyz").await.expect(200);
        process.wait_for_broker().await;
    }
    scene.api.get("/metrics").await.expect(404);
}

#[tokio::test]
async fn the_metrics_count_what_happened_and_name_no_tenant() {
    let scene = Scene::start(Receiver::script([200, 500, 200, 500]).await).await;
    scene.publish().await;
    scene.api.resend(&scene.publish().await).await.expect(202);
    scene.api.cancel(&scene.publish().await).await.expect(200);

    let metrics = scene.server.metrics().await;
    for (name, labels, expected) in [
        ("carteiro_events_total", &[][..], 3.0),
        ("carteiro_attempts_total", &[("outcome", "success"), ("trigger", "first"), ("profile", "qitech")], 1.0),
        ("carteiro_attempts_total", &[("outcome", "http_status"), ("trigger", "first")], 2.0),
        ("carteiro_attempts_total", &[("outcome", "success"), ("trigger", "manual")], 1.0),
        ("carteiro_webhooks_finished_total", &[("status", "sent")], 2.0),
        ("carteiro_webhooks_finished_total", &[("status", "failed")], 1.0),
        ("carteiro_attempt_duration_seconds_count", &[], 4.0),
    ] {
        assert_eq!(metrics.sum(name, labels), expected, "{name} {labels:?}");
    }
    until("no attempt in flight", async || scene.server.metrics().await.sum("carteiro_in_flight", &[]) == 0.0).await;
    for private in [&scene.tenant, &scene.endpoint.key, "127.0.0.1", "order.paid"] {
        assert!(!metrics.text.contains(private), "{private} is in the metrics");
    }
}

#[tokio::test]
async fn each_log_line_is_a_json_object_whatever_users_type() {
    let scene = Scene::start(Receiver::start(500).await).await;
    scene.publish().await;
    scene.api.get("/v1/tenants/a%0Aforged%20line").await.expect(404);

    let output = scene.server.stop().await.expect(0);
    assert!(output.stderr.lines().count() >= 2);
    for line in output.stderr.lines() {
        let line: Value = serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"));
        assert!(!line.text("level").is_empty() && !line.text("timestamp").is_empty());
    }
}

#[tokio::test]
async fn the_openapi_document_and_the_reference_need_no_key_and_no_cdn() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let anonymous = Api::new(&scene.api.url);

    let document = anonymous.get("/openapi.json").await.expect(200);
    assert!(document.text("openapi").starts_with("3."));
    assert!(document["paths"]["/v1/webhooks/{webhook_key}/resend"]["put"].is_object());
    let reference = anonymous.get("/docs").await;
    assert!(reference.header("content-type").unwrap().starts_with("text/html"));
    assert!(reference.text.contains("/v1/events/batch"));
    for remote in ["src=\"http", "src=\"//", "stylesheet\" href=\"http", "@import"] {
        assert!(!reference.text.contains(remote), "the reference loads {remote}");
    }
}
