use carteiro_testkit::{Fields, Receiver, Scene, column, until};
use serde_json::{Value, json};

use super::{count, pause, publish_many};

async fn wait_until_held(scene: &Scene, how_many: f64) {
    let gauges = async || {
        let metrics = scene.server.metrics().await;
        (metrics.sum("carteiro_held_webhooks", &[("reason", "paused")]), metrics.sum("carteiro_due_webhooks", &[]))
    };
    until("the gauges to show them held", async || gauges().await == (how_many, 0.0)).await;
}

#[tokio::test]
async fn a_pause_holds_every_kind_of_attempt_on_every_replica_until_it_is_lifted() {
    let scene = Scene::with(&[("sweep_interval", "0s")], json!({}), Receiver::start(200).await).await;
    let replica = scene.stack.api().await;
    tokio::join!(replica.wait_for_broker(), scene.server.wait_for_broker());
    for fields in [json!({}), json!({"tenant_key": scene.tenant}), json!({"event_type": "order.*"})] {
        let sent = scene.publish().await;
        let (before, lift) = (scene.receiver.count(), pause(&replica.api(), fields).await);

        let held = scene.publish_with(json!({})).await;
        assert_eq!(json!([held["status"], held["held_by"]]), json!(["on_queue", "paused"]));
        assert_eq!(
            column(&scene.api.webhooks(&[("status", "on_queue"), ("tenant_key", &scene.tenant)]).await, "held_by"),
            ["paused"]
        );
        scene.api.resend(held.text("webhook_key")).await.expect_error(409, "paused");
        scene.api.redeliver(&sent).await.expect_error(409, "paused");
        wait_until_held(&scene, 1.0).await;
        assert_eq!(scene.receiver.count(), before);

        replica.api().delete(&lift).await.expect(204);
        assert_eq!(scene.api.wait_for_status(held.text("webhook_key"), "sent").await["held_by"], Value::Null);
        assert_eq!(scene.publish_with(json!({})).await["status"], "sent");
    }
}

#[tokio::test]
async fn a_paused_type_leaves_the_claims_way_and_comes_back_when_its_last_pause_is_lifted() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let api = &scene.api;
    let by_prefix = pause(api, json!({"event_type": "pix.*"})).await;
    let by_name = pause(api, json!({"event_type": "pix.in", "tenant_key": scene.tenant})).await;
    publish_many(api, &scene.tenant, 300, json!({"event_type": "pix.in"})).await;
    let other = publish_many(api, &scene.tenant, 1, json!({"event_type": "pix.out"})).await.remove(0);

    api.wait_for_status(&scene.publish_async().await, "sent").await;
    wait_until_held(&scene, 301.0).await;
    api.delete(&by_prefix).await.expect(204);
    api.wait_for_status(&other, "sent").await;
    wait_until_held(&scene, 300.0).await;
    assert_eq!(scene.receiver.count(), 2);

    let owner = api.as_role("owner", &scene.tenant).await;
    let seen = owner.get("/v1/pauses").await.expect(200);
    assert_eq!(json!([seen["data"][0]["event_type"], seen["data"][0]["reason"]]), json!(["pix.in", null]));
    let trail = owner.get("/v1/audit").await.text;
    assert!(trail.contains("pause.create") && !trail.contains("a test"), "{trail}");
    api.delete(&by_name).await.expect(204);
    until("all to be sent", async || count(api, &[("status", "sent")]).await == 302).await;
}

#[tokio::test]
async fn retention_never_expires_a_paused_webhook_even_of_a_disabled_endpoint() {
    let scene = Scene::with(&[("retention", "1s")], json!({"disabled": true}), Receiver::start(200).await).await;
    pause(&scene.api, json!({"event_type": "order.paid"})).await;
    let paused = scene.publish().await;
    let other = scene.api.tenant().await;
    scene.api.endpoint(&other, &scene.receiver.url(), json!({"disabled": true})).await;
    let only_disabled =
        scene.api.publish(&other, json!({"event_type": "other"})).await.expect(201)["webhooks"][0].take();
    let path = format!("/v1/webhooks/{}", only_disabled.text("webhook_key"));
    until("retention", async || scene.api.get(&path).await.status == 404).await;
    assert_eq!(scene.api.webhook(&paused).await["held_by"], "disabled");
}

#[tokio::test]
async fn a_pause_says_what_it_holds_and_what_was_probably_meant() {
    let scene = Scene::start(Receiver::start(500).await).await;
    let api = &scene.api;
    for event_type in ["invoice.paid", "invoice.voided", "pix.in"] {
        scene.publish_with(json!({"event_type": event_type})).await;
    }
    let begin = async |typed| api.post("/v1/pauses", json!({"reason": "r", "event_type": typed})).await.expect(201);

    for (typed, meant) in [
        ("invoice", json!(["invoice.*"])),
        ("Invoice.Paid", json!(["invoice.paid"])),
        ("invoice.paid, pix.in", json!(["invoice.paid", "pix.in"])),
    ] {
        let pause = begin(typed).await;
        assert_eq!(
            json!([pause["held_webhooks"], pause["matching_types"], pause["suggestions"]]),
            json!([0, [], meant])
        );
        assert!(pause.text("warning").contains("holds nothing"), "{pause}");
    }
    let pause = begin("invoice.*").await;
    assert_eq!(
        json!([pause["held_webhooks"], pause["matching_types"], pause["warning"]]),
        json!([2, ["invoice.paid", "invoice.voided"], null])
    );

    let said = async |typed| api.command(&["pause", "--reason", "r", "--type", typed]).run().await.expect(0).stderr;
    assert!(said("invoice").await.contains("Did you mean invoice.*?"));
    assert_eq!(said("pix.*").await, "It holds 1 webhook so far.\nIts types include pix.in.\n");
}
