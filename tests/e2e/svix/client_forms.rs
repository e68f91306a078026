//! The bodies with which each of Svix's nine clients creates a message, as their sources build them.

use carteiro_testkit::Fields;
use serde_json::json;

use super::{Scene, message};

const MESSAGES: &str = "/app/acme/msg";
const PAYLOAD: &str = r#"{ "z": 1.10, "url": "a/b", "nome": "João" }"#;

/// In each, `PAYLOAD` stands for the payload as JSON, and `TEXT` for the same as a JSON string.
const FORMS: &[(&str, &str)] = &[
    ("Go, JavaScript, PHP, Python, Ruby, Rust", r#""payload":PAYLOAD"#),
    ("Java, Kotlin, and raw in the others", r#""payload":{},"transformationsParams":{"rawPayload":TEXT}"#),
    ("Kotlin, raw", r#""payload":{},"payloadRetentionPeriod":90,"transformationsParams":{"rawPayload":TEXT}"#),
    (
        "Java, Kotlin, with parameters",
        r#""payload":{},"tags":[],"transformationsParams":{"locale":"pt","rawPayload":TEXT}"#,
    ),
    (
        "all, raw with a content type",
        r#""payload":{},"transformationsParams":{"headers":{"content-type":"application/json; charset=utf-8"},"rawPayload":TEXT}"#,
    ),
    (
        "C#, PHP and Python, with what is set to null",
        r#""payload":PAYLOAD,"eventId":null,"channels":null,"application":null,"tags":null,"transformationsParams":null,
           "deliverAt":null,"payloadRetentionPeriod":null,"payloadRetentionHours":null"#,
    ),
    ("PHP, whose empty object is an array", r#""payload":PAYLOAD,"transformationsParams":[]"#),
];

#[tokio::test]
async fn every_clients_form_of_a_message_delivers_the_payloads_own_bytes() {
    let scene = Scene::start().await;
    let text = json!(PAYLOAD).to_string();
    // PHP also escapes slashes and accents.
    let texts = [text.clone(), text.replace('/', "\\/").replace('ã', "\\u00e3")];
    let mut sent = 0;
    for (clients, form) in FORMS {
        for text in &texts {
            let body = format!(r#"{{"eventType":"a",{}}}"#, form.replace("PAYLOAD", PAYLOAD).replace("TEXT", text));
            let svix = scene.svix.with_header("idempotency-key", &format!("auto_{sent}"));
            let created = svix.post_raw(&format!("{MESSAGES}?with_content=false"), body).await;
            assert_eq!(created.status, 202, "{clients}: {}", created.text);
            sent += 1;
            let request = scene.receiver.wait_for(sent).await.remove(sent - 1);
            assert_eq!(request.text(), PAYLOAD, "{clients}");
            assert!(scene.svix.get(&format!("{MESSAGES}/{}", request.event_id())).await.text.contains(PAYLOAD));
        }
    }
}

#[tokio::test]
async fn a_raw_payload_is_any_json_object_or_array_and_anything_else_is_refused_by_name() {
    let scene = Scene::start().await;
    let raw = |params| message(json!({"payload": {}, "transformationsParams": params}));
    for (index, (given, sent)) in [("[1, 2]", "[1, 2]"), ("\n  {\"a\": 1}\n", "{\"a\": 1}\n")].into_iter().enumerate() {
        scene.svix.post(MESSAGES, raw(json!({"rawPayload": given}))).await.expect(202);
        assert_eq!(scene.receiver.wait_for(index + 1).await[index].text(), sent);
    }
    for (params, field) in [
        (json!({"rawPayload": "<a/>", "headers": {"content-type": "application/xml"}}), "rawPayload"),
        (json!({"rawPayload": ""}), "rawPayload"),
        (json!({"rawPayload": "42"}), "rawPayload"),
        (json!({"rawPayload": "{} {}"}), "rawPayload"),
        (json!({"rawPayload": {"a": 1}}), "rawPayload"),
        (json!({"rawPayload": "{}", "headers": {"content-type": "text/plain"}}), "headers"),
        (json!({"rawPayload": "{}", "headers": {"x-trace": "1"}}), "headers"),
    ] {
        let refusal = scene.svix.post(MESSAGES, raw(params)).await.expect(422);
        assert_eq!(refusal["detail"][0]["loc"], json!(["body", "transformationsParams", field]), "{refusal}");
    }
    assert_eq!(scene.listed(MESSAGES, "payload").await, [json!({"a": 1}), json!([1, 2])]);
}

#[tokio::test]
async fn a_message_takes_the_channels_that_the_hosted_service_does() {
    let scene = Scene::start().await;
    let mut channels: Vec<_> = (0..10).map(|number| format!("tel:+551{number}")).collect();
    scene.endpoint("tuned", json!({"channels": [channels[9]]})).await;
    let id = scene.publish(json!({"channels": channels})).await;
    scene.publish(json!({})).await;
    assert_eq!(scene.listed(&format!("{MESSAGES}/{id}/endpoint"), "uid").await, ["tuned", "main"]);
    for written in ["tel%3A%2B5519", "tel:+5519"] {
        assert_eq!(scene.listed(&format!("{MESSAGES}?channel={written}"), "id").await, [id.as_str()]);
    }
    channels.push("eleventh".to_owned());
    let refusal = scene.svix.post(MESSAGES, message(json!({"channels": channels}))).await.expect(422);
    assert!(refusal["detail"][0].text("msg").contains("at most 10"), "{refusal}");
}
