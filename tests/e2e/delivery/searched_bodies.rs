//! A search builds each body in SQL, and the sender in Rust. This holds the two together.

use carteiro_testkit::{Fields, Receiver, Scene};
use serde_json::json;

const DATA: [&str; 8] = [
    r#"{"z":1.10, "n":"\u0000"}"#,
    "{}",
    "{ }",
    r#"[1, {"event":2}]"#,
    r#"{"event":1}"#,
    r#"{"event":1,"a":2,"event\u0049d":3}"#,
    r#"{ "a" : {"event":1} , "eventId":"x", "b":2 }"#,
    r#"{"a":"}\",\\","event":[1,{"x":"\u0000"}],"\ud800":"ç"}"#,
];

#[tokio::test]
async fn a_search_finds_each_envelopes_body_as_it_was_sent() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let api = &scene.api;
    for envelope in ["nested", "standard", "flat", "raw"] {
        let (tenant, profile) = (api.tenant().await, api.profile(json!({"envelope": envelope})).await);
        api.endpoint(&tenant, &scene.receiver.url(), json!({"profile": profile})).await;
        for data in DATA {
            let event = format!(r#"{{"tenant_key":"{tenant}","event_type":"a","event_data":{data}}}"#);
            let event = api.post_raw("/v1/events", event).await;
            assert_eq!(event.status, 201, "{}", event.text);
            let sent = scene.receiver.requests().pop().unwrap();
            let search = [("event_id", event.json.text("event_id")), ("q", sent.text())];
            let found = api.query("/v1/webhooks", &search).await;
            assert!(found.text.contains(r#""total_rows":1"#), "{envelope}: {} gave {}", sent.text(), found.text);
        }
    }
}
