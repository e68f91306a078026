use carteiro_testkit::{Authority, Fields, Receiver, Scene, until};
use serde_json::json;

use super::browser::Browser;

#[tokio::test]
async fn an_admin_writes_a_filter_and_a_template_beside_a_live_preview() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let example = json!({"name": "pix.paid", "description": "", "example": {"amount": 5, "payer": "Bia"}});
    scene.api.post("/v1/event-types", example).await.expect(201);
    scene.publish_with(json!({"event_data": {"amount": 1500, "payer": "<b>Ana</b>"}, "channels": ["sp"]})).await;
    let browser = Browser::signed_in(&scene, "admin").await;
    let comes_to_show = async |text: &str| {
        until(text, async || browser.each("#preview", "textContent").await[0].contains(text)).await;
    };
    browser.open(&format!("/dashboard/endpoints/{}", scene.endpoint.key)).await;
    browser.press("#edit-shape").await;

    browser.fill("#template-body", "{\"who\":\n{{ event_data.name }} }").await;
    comes_to_show("event_data.name, which is missing").await;
    browser.fill("#template-body", "{\"who\":\n{{ event_data.payer }} }").await;
    browser.fill("#headers", "X-Kind: {{ event_type }}").await;
    browser.fill("#channels", "sp, rj").await;
    browser.fill("#filter", r#"{"amount": {"$gte": 1000.50}}"#).await;
    comes_to_show("x-kind: order.paid").await;
    comes_to_show("It would be sent").await;
    browser.shows("#preview-body", "\"<b>Ana</b>\"").await;
    browser.click("option[value='example:pix.paid']").await;
    comes_to_show("Bia").await;
    browser.shows("#matches", "It would not be sent").await;
    browser.click("option[value=typed]").await;
    browser.fill("#event_data", r#"{"payer": "Caio"}"#).await;
    comes_to_show("Caio").await;
    browser.press("#save").await;

    browser.shows("#endpoint-filter", "1000.50").await;
    let saved = scene.api.get(&scene.endpoint.path).await.json;
    let template = json!({"body": "{\"who\":\n{{ event_data.payer }} }", "headers": {"X-Kind": "{{ event_type }}"}});
    assert_eq!(json!([saved["channels"], saved["template"]]), json!([["sp", "rj"], template]));
    assert_eq!(scene.receiver.count(), 1);
    browser.press("#test").await;
    browser.shows("#notice", "Delivered").await;
    let webhook =
        scene.publish_with(json!({"event_data": {"amount": 2000, "payer": "Duda"}, "channels": ["rj"]})).await;
    browser.open(&format!("/dashboard/webhooks/{}", webhook.text("webhook_key"))).await;
    browser.shows("#sent-1", "\"Duda\" }").await;
    assert_eq!(json!(browser.complaints().await), json!([]));
}

#[tokio::test]
async fn an_admin_sets_credentials_that_no_page_shows_again() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let (browser, own) = (Browser::signed_in(&scene, "admin").await, Authority::generate().loopback());
    let (page, saved) = (format!("/dashboard/endpoints/{}", scene.endpoint.key), async || {
        scene.api.get(&scene.endpoint.path).await.json
    });
    let shows_no_secret = async || {
        let html = browser.client.source().await.unwrap();
        assert!(!html.contains("hush-") && !html.contains("PRIVATE KEY"), "{html}");
    };
    let type_secrets = async || {
        for (field, text) in [
            ("#client_secret", "hush-1"),
            ("#headers", "X-Token: hush-2"),
            ("#secret", "hush-345"),
            ("#private_key_pem", &own.private_key_pem),
        ] {
            browser.fill(field, text).await;
        }
    };
    browser.open(&page).await;
    browser.press("#edit-connection").await;
    browser.click("#legacy_tls").await;
    let token_url = scene.receiver.url();
    for (field, text) in [
        ("#token_url", token_url.as_str()),
        ("#client_id", "acme"),
        ("#ca_pem", &own.certificate_pem),
        ("#certificate_pem", &own.certificate_pem),
    ] {
        browser.fill(field, text).await;
    }
    type_secrets().await;
    browser.press("#save").await;
    browser.shows("#notice", "from 8 with “Allow it as few as 8 characters”").await;
    shows_no_secret().await;
    type_secrets().await;
    browser.click("#allow_short_secret").await;
    browser.press("#save").await;
    browser.shows("#endpoint-oauth2", "acme").await;
    browser.shows("#endpoint-certificate", "Valid until").await;
    shows_no_secret().await;

    browser.press("#edit-connection").await;
    shows_no_secret().await;
    browser.click("#http2").await;
    browser.press("#save").await;
    assert_eq!(scene.api.get("/v1/audit").await.json["data"][0]["details"]["fields"], json!(["http2"]));
    let now = saved().await;
    assert_eq!(json!([now["legacy_tls"], now["http2"], now["header_names"]]), json!([true, true, ["X-Token"]]));

    browser.press("#edit-connection").await;
    for tick in ["#remove_oauth2", "#remove_certificate", "#remove_headers"] {
        browser.click(tick).await;
    }
    browser.press("#save").await;
    let now = saved().await;
    assert_eq!(json!([now["oauth2"], now["has_client_certificate"], now["header_names"]]), json!([null, false, []]));
}
