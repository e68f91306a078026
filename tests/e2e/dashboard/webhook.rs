use carteiro_testkit::{Authority, Fields, Gate, Receiver, Reply, Scene, until};
use serde_json::json;

use super::browser::Browser;
use super::visitor::Visitor;

#[tokio::test]
async fn redeliver_works_in_any_status_and_says_what_came_of_it() {
    let scene = Scene::start(Receiver::start(Reply::status(503).body("down for repairs")).await).await;
    let browser = Browser::signed_in(&scene, "admin").await;
    let key = scene.publish().await;
    browser.open("/dashboard").await;
    browser.press(".opens").await;
    assert_eq!(browser.address().await, format!("/dashboard/webhooks/{key}"));
    browser.shows("#next-step", "Next retry").await;
    browser.shows("#attempt-1", "HTTP 503 Service Unavailable").await;
    browser.shows("#attempt-1", "down for repairs").await;

    browser.shows("#cost", "uses up one of the 7 retries").await;
    browser.press("#redeliver").await;
    browser.shows("#notice.bad", "The redelivery failed: HTTP 503").await;
    browser.shows("#notice", "Retries left: 6").await;
    browser.click("#cancel").await;
    browser.press("#confirm-cancel").await;
    assert_eq!(scene.api.webhook(&key).await["failure_reason"], "cancelled");
    assert_eq!(browser.text("#status").await, "Failed");

    let gate = Gate::closed();
    scene.receiver.answer(Reply::status(500).behind(&gate));
    tokio::join!(scene.api.redeliver(&key), async {
        scene.receiver.wait_for(3).await;
        browser.press("#redeliver").await;
        browser.shows("#notice", "already being sent by another process").await;
        gate.open();
    });
    browser.refresh_until("#attempts", "#3").await;
    assert!(!browser.has("#notice").await, "the attempt is over");

    scene.receiver.answer(200);
    for _from_failed_and_then_from_sent in 0..2 {
        browser.press("#redeliver").await;
        browser.shows("#notice", "Delivered: HTTP 200").await;
        assert_eq!(browser.text("#status").await, "Sent");
    }
    browser.client.refresh().await.unwrap();
    assert_eq!((browser.each(".attempt", "id").await.len(), scene.receiver.count()), (5, 5));
    scene.receiver.answer(500);
    browser.press("#redeliver").await;
    browser.shows("#notice.bad", "The receiver accepted another attempt, so the status stays").await;
    browser.shows("#next-step", "The latest redelivery failed").await;
    browser.open("/dashboard/audit").await;
    browser.shows("tbody tr", "helpdesk").await;
}

#[tokio::test]
async fn the_body_and_headers_are_those_sent_and_markup_stays_text() {
    let markup = "</pre></title>\"'><img src=x onerror=window.ran=1><script>window.ran=1</script>";
    let receiver = Receiver::start(Reply::status(400).body(format!("{markup} hidden-token-value"))).await;
    let endpoint = json!({"description": markup, "headers": {"x-token": "hidden-token-value"}});
    let scene = Scene::with(&[], endpoint, receiver).await;
    scene.api.patch(&format!("/v1/tenants/{}", scene.tenant), json!({"name": markup})).await.expect(200);
    let entry = json!({"name": markup, "description": markup, "example": {"a": markup}, "recommended_action": markup});
    scene.api.post("/v1/event-types", entry).await.expect(201);
    let (tenant, text) = (&scene.tenant, json!(markup));
    let data = format!("{{\"z\": 1.50,\r\n \"a\":{text},\"e\":\"\\u00e7\"}}");
    let event = format!(r#"{{"tenant_key":"{tenant}","event_type":{text},"item_id":{text},"event_data":{data}}}"#);
    let event = scene.api.post_raw("/v1/events", event).await.expect(201);
    let webhook = format!("/webhooks/{}", event["webhooks"][0].text("webhook_key"));
    let (request, endpoint) = (&scene.receiver.requests()[0], format!("/endpoints/{}", scene.endpoint.key));
    let browser = Browser::signed_in(&scene, "owner").await;

    for path in ["", "/overview", "/endpoints", &endpoint, "/catalogue", &webhook] {
        browser.open(&format!("/dashboard{path}")).await;
        browser.shows("main", markup).await;
        assert!(!browser.has("img[src=x], body script").await, "{path}");
        assert!(!browser.client.source().await.unwrap().contains("hidden-token-value"), "{path}");
    }
    assert_eq!(browser.each("#body", "textContent").await, [request.text()]);
    let selected = "getSelection().selectAllChildren(document.getElementById('body')); return String(getSelection())";
    assert_eq!(browser.run(selected).await, request.text());
    let origin = &scene.api.url;
    browser
        .devtools(
            "Browser.grantPermissions",
            json!({"origin": origin, "permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]}),
        )
        .await;
    browser.click("[data-copy=body]").await;
    until("the body on the clipboard", async || {
        browser.run("return navigator.clipboard.readText()").await == request.text()
    })
    .await;
    browser.shows("#request-1", &format!("webhook-signature: {}", request.header("webhook-signature").unwrap())).await;
    browser.shows("#request-1", "x-token: ***").await;
    assert_eq!(browser.text("#response-1").await, format!("{markup} ***"));
    browser.press("#item-id").await;
    assert_eq!((browser.each("#item_id", "value").await, browser.webhooks().await.len()), (vec![markup.to_owned()], 1));
    assert_eq!(json!(browser.complaints().await), json!([]));

    browser.run("document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran=1'}))").await;
    assert!(browser.run("return window.ran").await.is_null(), "the policy lets an inline script run");
    assert_eq!(browser.complaints().await.len(), 1);
}

#[tokio::test]
async fn a_body_of_a_mebibyte_makes_a_light_page_and_opens_whole() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let webhook = scene.publish_with(json!({"event_data": {"rows": vec!["é"; 209_000]}})).await;
    let path = format!("/dashboard/webhooks/{}", webhook.text("webhook_key"));
    let member = Visitor::by_link(&scene.api, &scene.tenant, "member").await;

    let page = member.http.get(&path).await.text;
    assert!(page.contains("only the start of a large body") && page.len() < 600_000, "{} bytes", page.len());
    let raw = member.http.get(&format!("{path}/body")).await;
    assert_eq!(raw.header("content-type"), Some("text/plain; charset=utf-8"));
    assert!(raw.text == scene.receiver.requests()[0].text());
}

#[tokio::test]
async fn the_last_attempt_is_used_only_once_that_is_confirmed_and_a_recovery_clears_the_banners() {
    let scene = Scene::with_gaps(&[600], Receiver::start(500).await).await;
    let key = scene.publish().await;
    let browser = Browser::signed_in(&scene, "admin").await;
    browser.press(".opens").await;
    browser.click("#redeliver").await;
    browser.shows("#redeliver-dialog", "no automatic retry follows").await;
    assert_eq!(scene.receiver.count(), 1);
    browser.press("#confirm-redeliver").await;
    browser.shows("#notice.bad", "No retry follows").await;

    browser.open(&format!("/dashboard/endpoints/{}", scene.endpoint.key)).await;
    browser.press("#test").await;
    browser.shows("#trouble", "Every attempt has failed").await;
    scene.receiver.answer(200);
    scene.api.redeliver(&key).await.expect(200);
    browser.refresh_until("#health", "Active").await;
    assert!(!browser.has("#trouble .notice, #notice").await);
}

#[tokio::test]
async fn tls_and_dns_failures_come_with_advice_in_both_languages() {
    let scene = Scene::start(Receiver::tls(&Authority::generate().loopback(), None).await).await;
    let untrusted = scene.publish().await;
    // A label of over 63 characters fits in no DNS query, so none is sent.
    let url = format!("https://{}.invalid/", "x".repeat(64));
    scene.api.patch(&scene.endpoint.path, json!({"url": url})).await.expect(200);
    let unresolved = scene.publish().await;
    let member = Visitor::by_link(&scene.api, &scene.tenant, "member").await;
    for (key, language, title, advice) in [
        (&untrusted, "en", "TLS failed", "its name, its dates and its chain"),
        (&untrusted, "pt-BR", "Falha de TLS", "Confira o certificado do receptor"),
        (&unresolved, "en", "Host not found", "and its DNS records"),
        (&unresolved, "pt-BR", "Host não encontrado", "os registros de DNS"),
    ] {
        let page = member.http.get(&format!("/dashboard/webhooks/{key}?lang={language}")).await.text;
        assert!(page.split_once(title).is_some_and(|(_, rest)| rest.contains(advice)), "{title}");
    }
}
