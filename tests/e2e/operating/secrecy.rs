//! Secrets stay out of the database's clear text, the logs and the API's answers.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use carteiro_testkit::{ClosedPort, ENCRYPTION_KEY, Fields, OPERATOR_KEY, Receiver, Reply, Scene, Stack};
use serde_json::json;

const HEADER_VALUE: &str = "Bearer tenant-header-value";

#[track_caller]
fn assert_absent(secret: impl AsRef<[u8]>, place: &str, text: &str) {
    let secret = secret.as_ref();
    for form in [String::from_utf8_lossy(secret).into_owned(), hex::encode(secret), STANDARD.encode(secret)] {
        assert!(!text.contains(&form), "{form} is in {place}");
    }
}

#[tokio::test]
async fn no_secret_is_in_a_dump_and_no_secret_or_payload_in_the_logs() {
    let echo =
        Receiver::with(|request| Reply::status(500).body(format!("{:?}", request.header("authorization")))).await;
    let (stack, closed) = (Stack::new().await, ClosedPort::reserve());
    let server = stack.command(&["serve"]).env("RUST_LOG", "debug").start().await;
    let api = server.api();
    let (tenant, profile) = (api.tenant().await, api.profile(json!({"gaps_seconds": [0]})).await);
    let fields = json!({"profile": profile, "headers": {"Authorization": HEADER_VALUE}});
    let endpoint = api.endpoint(&tenant, &echo.url(), fields).await;
    let fields = json!({"profile": profile, "secret": "a secret that the tenant chose"});
    let chosen = api.endpoint(&tenant, &format!("{}?token=in-the-query", closed.url()), fields).await;
    let application = api.post("/v1/applications", json!({"tenant_key": tenant, "name": "App"})).await.expect(201);
    let member = api.as_role("member", &tenant).await;

    let event = api.publish(&tenant, json!({"event_data": {"name": "a-private-payload"}})).await.expect(201);
    for webhook in event.list("webhooks") {
        member.wait_for_status(webhook.text("webhook_key"), "failed").await;
    }

    let (logs, dump) = (server.stop().await.stderr, stack.dump().await);
    assert!(dump.contains(&hex::encode("a-private-payload")) && dump.contains(&endpoint.key), "the dump is incomplete");
    assert!(logs.contains(event["webhooks"][0].text("webhook_key")), "the logs are incomplete");
    let signing_key = STANDARD.decode(endpoint.secret.strip_prefix("whsec_").unwrap()).unwrap();
    let (client_secret, key) = (application.text("client_secret"), member.bearer());
    for (place, text) in [("the dump", &dump), ("the logs", &logs)] {
        for secret in [&endpoint.secret, &chosen.secret, HEADER_VALUE, client_secret, key, OPERATOR_KEY, ENCRYPTION_KEY]
        {
            assert_absent(secret, place, text);
        }
        assert_absent(&signing_key, place, text);
    }
    for private in ["a-private-payload", "in-the-query", &stack.database_url(), &stack.amqp_url()] {
        assert_absent(private, "the logs", &logs);
    }
}

#[tokio::test]
async fn custom_header_values_read_as_stars_everywhere_even_when_echoed() {
    let echo =
        Receiver::with(|request| Reply::status(401).body(format!("bad {}.", request.header("x-token").unwrap())));
    let scene = Scene::with(&[], json!({"headers": {"X-Token": HEADER_VALUE}}), echo.await).await;
    let key = scene.publish().await;
    let redelivery = scene.api.redeliver(&key).await.expect(200);

    for attempt in [&scene.api.attempts(&key).await[0], &redelivery] {
        assert_eq!((attempt["request_headers"].text("x-token"), attempt.text("response_excerpt")), ("***", "bad ***."));
    }
    let endpoint = scene.api.get(&scene.endpoint.path).await;
    assert_eq!(endpoint.json["header_names"].to_string().to_lowercase(), r#"["x-token"]"#);
    let patched = scene.api.patch(&scene.endpoint.path, json!({"description": "a"})).await;
    for answer in [endpoint, patched, scene.api.get("/v1/endpoints").await, scene.api.get("/v1/audit").await] {
        assert_eq!(answer.status, 200);
        assert_absent(HEADER_VALUE, "an answer", &answer.text);
        assert_absent(&scene.endpoint.secret, "an answer", &answer.text);
    }
}

#[tokio::test]
async fn an_echo_across_the_end_of_the_excerpt_gives_away_no_part_of_a_header() {
    let reply = Reply::status(400).body(format!("{}{HEADER_VALUE}", "x".repeat(4096 - 20)));
    let scene = Scene::with(&[], json!({"headers": {"X-Token": HEADER_VALUE}}), Receiver::start(reply).await).await;
    let key = scene.publish().await;
    let attempts = scene.api.attempts(&key).await;
    assert_eq!(attempts[0].text("response_excerpt").trim_start_matches('x'), "***");
}
