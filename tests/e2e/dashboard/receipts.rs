use base64::prelude::*;
use carteiro_testkit::{Authority, Fields, Receiver, Reply, Scene};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::browser::Browser;
use super::quality::{inspect, load_axe};
use super::visitor::Visitor;
use crate::privacy::analyst::{Folder, wait_until_left};

#[tokio::test]
async fn a_receipt_says_what_was_sent_to_whom_and_prints_without_the_menu() {
    let authority = Authority::generate();
    let receiver = Receiver::tls(&authority.loopback(), None).await;
    receiver.answer(Reply::status(200).body("booked as 77"));
    let scene = Scene::with(&[("ca_file", authority.file())], json!({}), receiver).await;
    let key = scene.publish().await;
    let browser = Browser::signed_in(&scene, "member").await;
    assert!(!browser.has("a[href*='/archive']").await, "offered where there is no archive");
    browser.press(".opens").await;
    browser.press("#receipt").await;

    let (sent, attempts) = (scene.receiver.requests().remove(0), scene.api.attempts(&key).await);
    browser.shows("#summary", "accepted it with HTTP 200").await;
    assert_eq!(browser.each("#body", "textContent").await, [sent.text()]);
    assert_eq!(browser.each("#sha256", "textContent").await, [hex::encode(Sha256::digest(&sent.body))]);
    for fact in ["Acme", "127.0.0.1", "booked as 77", attempts[0]["tls"].text("certificate_sha256")] {
        browser.shows(".receipt", fact).await;
    }

    let tls = &attempts[0]["tls"];
    let line = format!("Its certificate's SHA-256 ({}){}", tls.text("version"), tls.text("certificate_sha256"));
    assert_eq!(browser.each(".certificate", "textContent").await, [line]);

    browser.run("window.print = () => { window.isPrinted = true }").await;
    browser.click("#print").await;
    assert_eq!(browser.run("return window.isPrinted").await, true);
    browser.devtools("Emulation.setEmulatedMedia", json!({"media": "print"})).await;
    assert_eq!(browser.each(".side, #print, #summary", "checkVisibility()").await, ["false", "false", "true"]);

    // Each sheet of a PDF lists its links in plain text.
    let pdf = browser.devtools("Page.printToPDF", json!({"paperHeight": 3})).await;
    let pdf = String::from_utf8_lossy(&BASE64_STANDARD.decode(pdf.text("data")).unwrap()).into_owned();
    let sheets = pdf.matches("/MediaBox").count();
    assert!(sheets > 2, "{sheets}");
    assert!(pdf.matches(&format!("/webhooks/{key})")).count() >= sheets, "the key is on every sheet");
}

#[tokio::test]
async fn an_archived_webhook_is_found_within_its_tenant_and_keeps_its_receipt() {
    let folder = Folder::new();
    let scene = folder.scene(json!({"event_types": ["order.paid"]}), Receiver::start(200).await).await;
    let webhook = scene.publish_with(json!({"item_id": "order-1042"})).await;
    scene.api.publish(&scene.tenant, json!({"event_type": "nobody.asked"})).await.expect(201);
    wait_until_left(&scene.stack, 0).await;
    let browser = Browser::signed_in(&scene, "member").await;
    load_axe(&browser).await;

    browser.open(&format!("/dashboard/webhooks/{}", webhook.text("webhook_key"))).await;
    browser.shows("#archived", "has moved to the archive").await;
    assert!(browser.has(".peer").await && !browser.has(".certificate").await, "plain HTTP has no certificate");
    browser.open("/dashboard?item_id=order-1042&q=Ana&status=failed").await;
    browser.press("#to-archive").await;
    browser.shows("#archived", "Choose both dates").await;
    browser.choose("#created_after", "2020-01-01T00:00").await;
    browser.press("#apply").await;
    browser.shows("#notice", "“To” is required").await;
    browser.choose("#created_before", "2199-01-01T00:00").await;
    browser.press("#apply").await;
    browser.shows("#not-applied", "Free text “Ana”, Status “Failed”.").await;
    assert_eq!(browser.each("#archived tbody small", "textContent").await, ["order-1042"]);
    browser.press(".opens").await;
    browser.shows(".receipt", "from the archive").await;
    assert_eq!(browser.each("#body", "textContent").await, [scene.receiver.requests()[0].text()]);

    let (receipt, all) =
        (browser.address().await, "/dashboard/archive?created_after=2020-01-01&created_before=2199-01-01");
    browser.open(&format!("{all}&lang=pt-BR")).await;
    assert_eq!(browser.each("#archived td:first-child", "textContent.trim()").await, ["Sem webhook", "Enviado"]);
    inspect(&browser).await;

    let stranger = Visitor::by_link(&scene.api, &scene.api.tenant().await, "owner").await;
    for (path, status) in [(all, 200), (receipt.as_str(), 400)] {
        let page = stranger.http.get(path).await;
        assert_eq!((page.status, page.text.contains("order-1042")), (status, false), "{path}");
    }
}
