//! Changing, disabling and deleting an endpoint, with work queued for it.

use carteiro_testkit::{Fields, Gate, Receiver, Reply, Scene, column, until};
use serde_json::{Value, json};

use crate::schedule::outwait;

async fn set_disabled(scene: &Scene, disabled: bool) {
    let endpoint = scene.api.patch(&scene.endpoint.path, json!({"disabled": disabled})).await.expect(200);
    assert_eq!(endpoint["disabled"], disabled);
}

#[tokio::test]
async fn a_disabled_endpoints_webhooks_are_held_until_it_is_enabled() {
    let gate = Gate::closed();
    let scene = Scene::with_gaps(&[1], Receiver::script([Reply::status(500).behind(&gate), 200.into()]).await).await;
    let (retried, ()) = tokio::join!(scene.publish(), async {
        scene.receiver.wait_for(1).await;
        set_disabled(&scene, true).await;
        gate.open();
    });
    let keys = [retried, scene.publish().await, scene.publish_async().await];

    outwait(&scene, 2).await;
    assert_eq!(column(&scene.api.webhooks(&[("tenant_key", &scene.tenant)]).await, "status"), ["on_queue"; 3]);
    assert_eq!(scene.receiver.count(), 1);

    set_disabled(&scene, false).await;
    for (key, failures) in keys.iter().zip([1, 0, 0]) {
        assert_eq!(scene.api.wait_for_status(key, "sent").await["number_of_attempts"], failures);
    }
    assert_eq!(scene.receiver.count(), 4);
}

#[tokio::test]
async fn enabling_an_endpoint_wakes_a_worker_without_the_sweep() {
    let scene = Scene::with(&[("sweep_interval", "0s")], json!({}), Receiver::start(200).await).await;
    scene.server.wait_for_broker().await;
    set_disabled(&scene, true).await;
    let key = scene.publish().await;
    outwait(&scene, 1).await;
    set_disabled(&scene, false).await;
    scene.api.wait_for_status(&key, "sent").await;
}

#[tokio::test]
async fn only_a_manual_attempt_passes_a_disabled_endpoint() {
    let scene = Scene::start(Receiver::start(200).await).await;
    set_disabled(&scene, true).await;
    let key = scene.publish().await;
    assert_eq!(scene.receiver.count(), 0);

    until("the resend", async || scene.api.resend(&key).await.status == 202).await;
    assert_eq!(scene.api.webhook(&key).await["status"], "sent");
    assert_eq!(column(&scene.api.attempts(&key).await, "trigger"), ["manual"]);
}

#[tokio::test]
async fn deleting_an_endpoint_fails_its_unfinished_webhooks_and_keeps_its_history() {
    let scene = Scene::with_gaps(&[3600], Receiver::script([200, 500]).await).await;
    let (sent, pending) = (scene.publish().await, scene.publish().await);
    set_disabled(&scene, true).await;
    let held = scene.publish().await;

    scene.api.delete(&scene.endpoint.path).await.expect(204);

    for (key, attempts) in [(&pending, 1), (&held, 0)] {
        let webhook = scene.api.wait_for_status(key, "failed").await;
        assert_eq!(
            (&webhook["failure_reason"], &webhook["next_attempt_at"]),
            (&json!("endpoint_deleted"), &Value::Null)
        );
        assert_eq!(scene.api.attempts(key).await.len(), attempts);
    }
    assert_eq!(scene.api.webhook(&sent).await["status"], "sent");
    assert_eq!(scene.api.webhooks(&[("endpoint_key", &scene.endpoint.key)]).await.len(), 3);
    scene.api.redeliver(&sent).await.expect_error(409, "deleted");
    scene.api.get(&scene.endpoint.path).await.expect_error(404, "");
    scene.api.delete(&scene.endpoint.path).await.expect_error(404, "");
    assert_eq!(scene.api.get("/v1/endpoints").await.expect(200)["data"], json!([]));
    assert_eq!(scene.api.publish(&scene.tenant, json!({})).await.expect(201)["webhooks"], json!([]));
    assert_eq!(scene.receiver.count(), 2);
}

#[tokio::test]
async fn an_attempt_that_fails_after_its_endpoint_was_deleted_is_logged_and_not_retried() {
    let gate = Gate::closed();
    let scene = Scene::with_gaps(&[0], Receiver::start(Reply::status(500).behind(&gate)).await).await;
    let (key, ()) = tokio::join!(scene.publish(), async {
        scene.receiver.wait_for(1).await;
        scene.api.delete(&scene.endpoint.path).await.expect(204);
        gate.open();
    });

    assert_eq!(scene.api.wait_for_status(&key, "failed").await["failure_reason"], "endpoint_deleted");
    outwait(&scene, 1).await;
    assert_eq!((scene.api.attempts(&key).await.len(), scene.receiver.count()), (1, 1));
}

#[tokio::test]
async fn a_change_holds_at_once_on_every_replica_for_new_events_and_old() {
    let scene = Scene::with(&[], json!({"headers": {"x-old": "1"}}), Receiver::start(500).await).await;
    let (replica, moved) = (scene.stack.api().await, Receiver::start(200).await);
    let key = scene.publish().await;

    let change = json!({"url": moved.url(), "headers": {"x-new": "2"}, "event_types": ["order.shipped"]});
    replica.api().patch(&scene.endpoint.path, change).await.expect(200);

    scene.api.resend(&key).await.expect(202);
    assert_eq!(scene.api.publish(&scene.tenant, json!({})).await.expect(201)["webhooks"], json!([]));
    scene.publish_with(json!({"event_type": "order.shipped"})).await;
    assert_eq!((scene.receiver.count(), moved.count()), (1, 2));
    for request in moved.requests() {
        assert_eq!((request.header("x-old"), request.header("x-new")), (None, Some("2")));
    }
    assert_eq!(column(&scene.api.attempts(&key).await, "url"), [scene.receiver.url(), moved.url()]);
}

#[tokio::test]
async fn a_patch_changes_only_the_fields_that_it_names() {
    let fields =
        json!({"description": "Billing", "event_types": ["order.*"], "headers": {"X-Team": "a"}, "profile": "malvo"});
    let scene = Scene::with(&[], fields, Receiver::start(200).await).await;
    let before = scene.api.get(&scene.endpoint.path).await.expect(200);

    let after = scene.api.patch(&scene.endpoint.path, json!({"description": "Cobrança"})).await.expect(200);

    assert_eq!(after.text("description"), "Cobrança");
    for field in ["endpoint_key", "tenant_key", "url", "event_types", "header_names", "profile", "disabled"] {
        assert!(!before[field].is_null() && after[field] == before[field], "{field}: {before} became {after}");
    }
    assert_eq!(scene.api.get("/v1/endpoints").await.expect(200)["data"], json!([after]));
    scene.publish().await;
    assert_eq!(scene.receiver.requests()[0].header("x-team"), Some("a"));
}
