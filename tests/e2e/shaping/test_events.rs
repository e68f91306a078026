//! Tests of an endpoint whose template reads the event.

use carteiro_testkit::{Fields, Receiver, Scene};
use serde_json::{Value, json};

async fn test(scene: &Scene, body: Value) -> Value {
    scene.api.post(&format!("{}/test", scene.endpoint.path), body).await.expect(200)
}

async fn scene() -> Scene {
    let template = json!({"body": r#""{{ event_type }}: {{ event_data.nota }}""#});
    Scene::with(&[], json!({"template": template, "event_types": ["pix.*"]}), Receiver::start(200).await).await
}

#[tokio::test]
async fn a_test_gives_its_template_the_event_that_it_is_told_and_is_recorded_as_a_test() {
    let scene = scene().await;
    let attempt = test(&scene, json!({"event_type": "pix.paid", "event_data": {"nota": "ok"}})).await;
    assert_eq!([&attempt["outcome"], &attempt["request_body"]], ["success", r#""pix.paid: ok""#]);

    let webhook = scene.api.webhooks(&[]).await.remove(0);
    assert_eq!(webhook["event_type"], "carteiro.test");
    assert_eq!(scene.api.redeliver(webhook.text("webhook_key")).await.expect(200)["request_body"], r#""pix.paid: ok""#);

    scene.api.patch(&scene.endpoint.path, json!({"template": null})).await.expect(200);
    test(&scene, json!({"event_type": "pix.paid", "event_data": {"nota": "ok"}})).await;
    let body = scene.receiver.requests()[2].json();
    assert_eq!([&body["event_type"], &body["event_data"]["event_data"]["nota"]], ["carteiro.test", "ok"]);
    let path = format!("{}/test", scene.endpoint.path);
    scene.api.post(&path, json!({"event_data": 1})).await.expect_error(400, "event_data");
    scene.api.post(&path, json!({"event_type": " "})).await.expect_error(400, "event_type");
}

#[tokio::test]
async fn a_test_with_no_data_uses_an_example_that_the_template_can_render() {
    let scene = scene().await;
    let add = async |name: &str, example: Value| {
        let entry = json!({"name": name, "description": "An event", "example": example});
        scene.api.post("/v1/event-types", entry).await.expect(201);
    };
    add("pix.a", json!({"other": 1})).await;
    assert!(test(&scene, Value::Null).await.text("error").contains("Give the test an event_data"));

    add("boleto", json!({"nota": "unwanted"})).await;
    assert_eq!(test(&scene, Value::Null).await["request_body"], r#""boleto: unwanted""#);
    add("pix.b", json!({"nota": "wanted"})).await;
    assert_eq!(test(&scene, json!({})).await["request_body"], r#""pix.b: wanted""#);
    assert_eq!(test(&scene, json!({"event_type": "boleto"})).await["request_body"], r#""boleto: unwanted""#);
}
