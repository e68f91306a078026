//! A page says where its reader is, and nothing that belongs to another page.

use carteiro_testkit::{Fields, Receiver, Scene};
use serde_json::json;

use super::browser::Browser;

async fn resize(browser: &Browser, width: u32) {
    let screen = json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
    browser.devtools("Emulation.setDeviceMetricsOverride", screen).await;
}

#[tokio::test]
async fn an_endpoints_forms_name_it_and_no_page_speaks_of_what_did_not_happen() {
    let endpoint = json!({"description": "Ledger", "disabled": true});
    let scene = Scene::with(&[], endpoint, Receiver::start(200).await).await;
    let webhook = scene.publish().await;
    let browser = Browser::signed_in(&scene, "admin").await;
    let endpoint = format!("/dashboard/endpoints/{}", scene.endpoint.key);
    for form in ["shape", "connection"] {
        browser.open(&format!("{endpoint}/{form}")).await;
        browser.shows(".back", "Ledger").await;
    }

    browser.open(&format!("{endpoint}/backfill?created_after=2020-01-01T00:00")).await;
    browser.shows("#counted", "already has a webhook for").await;
    browser.open(&format!("/dashboard/webhooks/{webhook}")).await;
    browser.shows("#payload h2", "Body, not sent").await;
}

#[tokio::test]
async fn embedded_tabs_all_show_on_a_laptop_and_the_current_one_shows_on_a_phone() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let browser = Browser::start(&scene.api, "pt-BR").await;
    let link = json!({
        "tenant_key": scene.tenant, "role": "admin", "user": "ana.souza@demo.example",
        "embed": true, "next": "/dashboard/audit",
    });
    let link = scene.api.post("/v1/dashboard-links", link).await.expect(201);
    browser.client.goto(link.text("url")).await.unwrap();
    let in_its_frame = browser.address().await;

    for (width, tabs) in [(1000, "#menu a"), (375, "#menu [aria-current]")] {
        resize(&browser, width).await;
        browser.open(&in_its_frame).await;
        let shown = browser.each(tabs, "getBoundingClientRect().right <= innerWidth").await;
        assert!(!shown.is_empty() && shown.iter().all(|is| is == "true"), "{width}: {shown:?}");
        let lines = browser.each("tbody tr:first-child .actor a", "getClientRects().length").await;
        assert_eq!(lines, ["1"], "the actor's address is broken at {width}");
    }
}
