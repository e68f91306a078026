//! The bytes of the body and the headers that a receiver gets.

use carteiro_testkit::{Fields, Receiver, Scene};
use serde_json::json;

const EVENT_ID: &str = "0c9f3f0e-5f0b-4d53-9a53-2f6d7a1b8c01";

/// Publishes `data` for a new tenant whose endpoint has `envelope`, and gives the body that arrived, after checking
/// that the history holds the same bytes.
async fn body_of(scene: &Scene, envelope: &str, data: &str) -> String {
    let tenant = scene.api.tenant().await;
    let profile = scene.api.profile(json!({"envelope": envelope})).await;
    scene.api.endpoint(&tenant, &scene.receiver.url(), json!({"profile": profile})).await;
    let event = format!(
        r#"{{"tenant_key":"{tenant}","event_type":"a/b","event_id":"{EVENT_ID}",
            "event_datetime":"2026-05-05T10:22:01.987-03:00","event_data":{data}}}"#
    );
    let event = scene.api.post_raw("/v1/events", event).await.expect(201);
    let body = scene.receiver.requests().last().unwrap().text().to_owned();

    let one = format!("/v1/webhooks/{}", event["webhooks"][0].text("webhook_key"));
    for path in [one, format!("/v1/webhooks?tenant_key={tenant}")] {
        let history = scene.api.get(&path).await.text;
        assert!(history.contains(&format!(r#""webhook_data":{body}"#)), "{body} is not in {history}");
    }
    let history = scene.api.get(&format!("/v1/events/{EVENT_ID}?tenant_key={tenant}")).await.text;
    assert!(history.contains(data), "{data} is not in {history}");
    body
}

#[tokio::test]
async fn every_envelope_keeps_the_publishers_bytes() {
    const MEMBERS: &str = r#""z":1.10,"a":12345678901234567890123,"n":"\u0000","e":1E+2,"s":"\u00e7ç\/""#;
    let scene = Scene::start(Receiver::start(200).await).await;
    let data = format!("{{{MEMBERS}}}");

    let nested = format!(r#"{{"event_type":"a/b","event_datetime":"2026-05-05T13:22:01Z","event_data":{data}}}"#);
    assert_eq!(body_of(&scene, "nested", &data).await, nested);
    let standard = format!(r#"{{"type":"a/b","timestamp":"2026-05-05T13:22:01Z","data":{data}}}"#);
    assert_eq!(body_of(&scene, "standard", &data).await, standard);
    assert_eq!(body_of(&scene, "flat", &data).await, format!(r#"{{"event":"a/b","eventId":"{EVENT_ID}",{MEMBERS}}}"#));
    assert_eq!(body_of(&scene, "raw", &data).await, data);
    let spaced = "{ \"a\" : [1,\n 2], \"a\": 1e999 }";
    assert_eq!(body_of(&scene, "raw", spaced).await, spaced);
}

#[tokio::test]
async fn the_flat_envelopes_own_members_win_and_it_stays_valid_json() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let own = format!(r#"{{"event":"a/b","eventId":"{EVENT_ID}""#);
    for (data, rest) in [
        ("{}", "}"),
        (r#"{"event":"x","eventId":"y"}"#, "}"),
        (r#"{"\u0065vent":"x","a":1}"#, r#","a":1}"#),
        (r#"{"a":{"event":1},"eventId":"y","b":2.0}"#, r#","a":{"event":1},"b":2.0}"#),
    ] {
        assert_eq!(body_of(&scene, "flat", data).await, format!("{own}{rest}"));
    }
}

#[tokio::test]
async fn a_request_is_a_post_with_our_headers_and_the_endpoints_own() {
    let fields = json!({"headers": {"Authorization": "Bearer abc", "X-Team": "billing"}});
    let scene = Scene::with(&[], fields, Receiver::start(200).await).await;
    let url = format!("{}/a%20b?token=1&x=%2F", scene.receiver.url());
    scene.api.patch(&scene.endpoint.path, json!({"url": url})).await.expect(200);
    let before = chrono::Utc::now().timestamp();
    let webhook = scene.publish_with(json!({})).await;

    let request = &scene.receiver.requests()[0];
    assert_eq!((request.method.as_str(), request.target.as_str()), ("POST", "/hook/a%20b?token=1&x=%2F"));
    assert_eq!(request.header("content-type"), Some("application/json"));
    assert_eq!(request.header("user-agent"), Some(concat!("carteiro/", env!("CARGO_PKG_VERSION"))));
    assert_eq!(request.header("authorization"), Some("Bearer abc"));
    assert_eq!(request.header("x-team"), Some("billing"));
    assert_eq!(request.event_id(), webhook["event_id"]);
    let timestamp = request.header("webhook-timestamp").unwrap().parse().unwrap();
    assert!((before..=chrono::Utc::now().timestamp()).contains(&timestamp));
}
