//! Receivers that answer awkwardly, or not at all.

use std::time::Duration;

use carteiro_testkit::{Authority, ClosedPort, Fields, Receiver, Reply, Scene, column, until};
use serde_json::{Value, json};

/// Publishes, and gives the one attempt after checking that it was a success.
async fn one_success(scene: &Scene, reply: Reply) -> Value {
    scene.receiver.answer(reply);
    let before = scene.receiver.count();
    let webhook = scene.publish_with(json!({})).await;
    assert_eq!((&webhook["status"], &webhook["number_of_attempts"]), (&json!("sent"), &json!(0)), "{webhook}");
    let mut attempts = scene.api.attempts(webhook.text("webhook_key")).await;
    assert_eq!(column(&attempts, "outcome"), ["success"]);
    assert_eq!(scene.receiver.count(), before + 1);
    attempts.remove(0)
}

/// An endpoint at `url` fails with `outcome` on each attempt of a short schedule, which ends.
async fn assert_fails_to_the_end(scene: &Scene, url: &str, outcome: &str) {
    let profile = scene
        .api
        .profile(json!({"timeout_seconds": if outcome == "timeout" { 1 } else { 60 }, "gaps_seconds": [1]}))
        .await;
    let tenant = scene.api.tenant().await;
    scene.api.endpoint(&tenant, url, json!({"profile": profile})).await;
    let event = scene.api.publish(&tenant, json!({})).await.expect(201);
    let key = event["webhooks"][0].text("webhook_key");

    let webhook = scene.api.wait_for_status(key, "failed").await;
    assert_eq!((&webhook["number_of_attempts"], &webhook["failure_reason"]), (&json!(2), &json!("exhausted")));
    let attempts = scene.api.attempts(key).await;
    assert_eq!(column(&attempts, "outcome"), [outcome, outcome], "{url}");
    assert_eq!(attempts[0]["http_status"].is_null(), outcome != "http_status");
    assert!(attempts[0].text("error").contains(' '), "the error is not a sentence: {}", attempts[0]);
}

#[tokio::test]
async fn every_2xx_is_a_success() {
    let scene = Scene::start(Receiver::start(200).await).await;
    for status in [200, 201, 202, 204, 206, 299] {
        assert_eq!(one_success(&scene, status.into()).await["http_status"], status);
    }
}

#[tokio::test]
async fn a_2xx_with_any_body_is_one_success_with_a_readable_excerpt() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let excerpt_of = async |body: Vec<u8>| {
        one_success(&scene, Reply::status(200).body(body)).await.text("response_excerpt").to_owned()
    };

    for body in [&b"before\0after"[..], b"before\xff\xc3after"] {
        let excerpt = excerpt_of(body.to_vec()).await;
        assert!(excerpt.starts_with("before") && excerpt.ends_with("after"), "{excerpt:?}");
    }
    assert_eq!(excerpt_of("olá, ação".into()).await, "olá, ação");
    assert_eq!(excerpt_of(vec![b'x'; 1 << 20]).await, "x".repeat(4096));
    for inside in 1..4 {
        let start = "x".repeat(4096 - inside);
        assert_eq!(excerpt_of(format!("{start}📮 and more").into()).await, start);
    }
}

#[tokio::test]
async fn a_2xx_whose_body_never_ends_is_one_success_and_its_connection_is_dropped() {
    let scene = Scene::with_gaps(&[0], Receiver::start(200).await).await;
    for reply in [Reply::status(200).body("so far").endless(), Reply::status(200).body("so far").stalled()] {
        let attempt = one_success(&scene, reply).await;
        assert!(attempt.text("response_excerpt").starts_with("so far"), "{attempt}");
        assert!(attempt["duration_ms"].as_u64().unwrap() < 30_000, "it was read until the timeout: {attempt}");
        until("the connection to close", async || scene.receiver.requests().last().unwrap().abandoned).await;
    }
}

#[tokio::test]
async fn a_2xx_whose_headers_or_body_are_broken_is_still_a_success() {
    let scene = Scene::start(Receiver::start(200).await).await;
    for response in [
        "HTTP/1.1 200 OK\r\ncontent-length: 100\r\n\r\ncut short",
        "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\nnot a chunk\r\n",
        "HTTP/1.1 200 OK\r\ncontent-encoding: gzip\r\nconnection: close\r\n\r\nnot gzip",
        "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 200 OK\r\n\r\n",
        "HTTP/1.1 200 OK\r\nBad Header: x\r\nspaced : x\r\nfolded: x\r\n y\r\nconnection: close\r\n\r\n",
        &format!("HTTP/1.1 200 OK\r\n{}connection: close\r\n\r\n", "set-cookie: a=b\r\n".repeat(499)),
    ] {
        one_success(&scene, Reply::raw(response.to_owned())).await;
    }
}

#[tokio::test]
async fn each_kind_of_failure_has_its_own_outcome_and_a_schedule_that_ends() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let redirecting = Receiver::start(Reply::status(301).header("location", &scene.receiver.url())).await;
    let (hanging, closed) = (Receiver::start(Reply::hang()).await, ClosedPort::reserve());
    let untrusted = Receiver::tls(&Authority::generate().loopback(), None).await;
    let babbling = Receiver::start(Reply::raw("220 mail.example ESMTP\r\n")).await;
    let hanging_up = Receiver::start(Reply::raw("")).await;

    let cases = [
        (redirecting.url(), "http_status"),
        (closed.url(), "connect"),
        (untrusted.url(), "tls"),
        (scene.receiver.url().replace("http:", "https:"), "tls"),
        (hanging.url(), "timeout"),
        (babbling.url(), "network"),
        (hanging_up.url(), "network"),
    ];
    let checks = cases.iter().map(|(url, outcome)| assert_fails_to_the_end(&scene, url, outcome));
    futures_util::future::join_all(checks).await;

    assert_eq!((scene.receiver.count(), untrusted.count()), (0, 0));
    assert_eq!((redirecting.count(), hanging_up.count()), (2, 2), "the HTTP client must not retry by itself");
}

#[tokio::test]
async fn an_attempt_records_what_happened() {
    let reply = Reply::status(418).body("no coffee").after(Duration::from_millis(300));
    let scene = Scene::start(Receiver::start(reply).await).await;
    let before = chrono::Utc::now().timestamp();
    let key = scene.publish().await;

    let attempt = &scene.api.attempts(&key).await[0];
    assert_eq!((&attempt["number"], &attempt["trigger"]), (&json!(1), &json!("first")));
    assert_eq!((&attempt["outcome"], &attempt["http_status"]), (&json!("http_status"), &json!(418)));
    assert_eq!((attempt.text("url"), attempt.text("response_excerpt")), (scene.receiver.url().as_str(), "no coffee"));
    assert!(attempt["duration_ms"].as_u64().unwrap() >= 300);
    assert!(attempt.text("started_at").ends_with('Z'));
    assert!(chrono::DateTime::parse_from_rfc3339(attempt.text("started_at")).unwrap().timestamp() >= before);
}
