use carteiro_testkit::{Api, Fields, Receiver, Scene, until};
use chrono::{NaiveDateTime, TimeDelta, Timelike};
use serde_json::{Value, json};

use super::browser::Browser;
use super::chromedriver::ZONE;

/// A zoneless UTC time of the API, on the browser's clock.
fn local(webhook: &Value, field: &str) -> NaiveDateTime {
    webhook.text(field).parse::<NaiveDateTime>().unwrap() - TimeDelta::hours(3)
}

fn as_field(time: NaiveDateTime) -> String {
    // As a browser writes it.
    time.format(if time.second() == 0 { "%Y-%m-%dT%H:%M" } else { "%Y-%m-%dT%H:%M:%S" }).to_string()
}

#[tokio::test]
async fn each_filter_narrows_the_rows_and_stays_in_the_address() {
    let scene = Scene::with(&[], json!({"event_types": ["order.*"]}), Receiver::start(200).await).await;
    let (api, broken) = (&scene.api, Receiver::start(503).await);
    let application =
        api.post("/v1/applications", json!({"tenant_key": scene.tenant, "name": "app"})).await.expect(201);
    let client_id = application.text("client_id");
    let patient = api.profile(json!({"gaps_seconds": [3600]})).await;
    let items =
        api.endpoint(&scene.tenant, &broken.url(), json!({"event_types": ["item/*"], "profile": patient})).await;
    let paid = scene.publish_with(json!({"client_id": client_id, "event_data": {"note": "Açaí 100%"}})).await;
    let item = scene.publish_with(json!({"event_type": "item/error", "item_id": "item-7"})).await;
    let (paid_key, item_key) = (paid.text("webhook_key"), item.text("webhook_key"));
    let browser = Browser::signed_in(&scene, "member").await;

    let cells = browser.each("tbody tr:first-child td", "innerText.split('\\n')[0]").await;
    assert_eq!(cells[..5], ["Pending retry", "item/error", &broken.url(), "503", "1"]);
    assert!(cells[5].ends_with(&local(&item, "next_attempt_at").format("%T").to_string()), "{cells:?}");
    browser.shows("#zone-name", ZONE).await;

    let (first, last, second) = (local(&paid, "created_at"), local(&item, "created_at"), TimeDelta::seconds(1));
    let filters: [(&str, &str, &[&str]); 10] = [
        ("status", "sent", &[paid_key]),
        ("event_type", "item/error", &[item_key]),
        ("endpoint_key", &items.key, &[item_key]),
        ("client_id", client_id, &[paid_key]),
        ("item_id", "item-7", &[item_key]),
        ("q", "AÇAÍ 100%", &[paid_key]),
        ("created_after", &as_field(first), &[item_key, paid_key]),
        ("created_after", &as_field(last + second), &[]),
        ("created_before", &as_field(last), &[item_key, paid_key]),
        ("created_before", &as_field(first - second), &[]),
    ];
    for (name, value, expected) in filters {
        let field = format!("#{name}");
        browser.choose(&field, value).await;
        browser.press("#apply").await;
        assert_eq!(browser.webhooks().await, expected, "{name}={value}");
        assert!(browser.address().await.contains(&format!("{name}=")));
        assert_eq!(browser.each(&field, "value").await, [value]);
        browser.choose(&field, "").await;
    }
    browser.shows(".empty", "Widen the dates").await;
    browser.fill("#item_id", "item-7").await;
    browser.press("#recent-links a").await;
    assert_eq!(browser.webhooks().await, [item_key]);
    assert!(browser.address().await.contains("created_after="));

    browser.open("/dashboard?status=sent").await;
    browser.click("[data-peek]").await;
    until("the row's body and headers", async || browser.has("#peek[open]").await).await;
    assert_eq!(browser.each("#peek #body", "textContent").await, [scene.receiver.requests()[0].text()]);
    browser.shows("#peek .request", paid.text("event_id")).await;
    browser.press("#peek-link").await;
    browser.press("#to-list").await;
    assert_eq!(browser.address().await, "/dashboard?status=sent");

    let unwanted = api.publish(&scene.tenant, json!({"event_type": "nobody.asked"})).await.expect(201);
    browser.open(&format!("/dashboard?q={}", unwanted.text("event_id"))).await;
    browser.shows("#notice", "recorded, but has no webhook\nnobody.asked").await;

    browser.open("/dashboard?created_after=2026-05-05T12:00&zone=Europe/Lisbon").await;
    assert_eq!(browser.each("#created_after", "value").await, ["2026-05-05T08:00"], "a colleague's link");
    browser.open("/dashboard?client_id=oops&q=kept").await;
    browser.shows("#notice", "“Client ID” must be a UUID").await;
    assert_eq!(browser.each("#q, #client_id", "value").await, ["kept", "oops"]);
}

#[tokio::test]
async fn the_list_refreshes_each_minute_and_leaves_alone_what_is_typed_read_or_selected() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let events = vec![Api::event(&scene.tenant, json!({})); 60];
    scene.api.post("/v1/events/batch", json!({"events": events})).await.expect(202);
    let browser = Browser::start(&scene.api, "en-US").await;
    let catch_timer = "window.setInterval = (tick, period) => Object.assign(window, {tick, period})";
    browser.devtools("Page.addScriptToEvaluateOnNewDocument", json!({"source": catch_timer})).await;
    browser.follow_link(&scene, "member").await;
    assert_eq!(browser.run("return period").await, 60_000);

    browser.fill("#q", "half typ").await;
    browser.run("scrollTo(0, 700)").await;
    let read = &browser.webhooks().await[15];
    let place = format!("return Math.round(document.getElementById('row-{read}').getBoundingClientRect().top)");
    let (updated, top, newest) = (browser.text("#updated").await, browser.run(&place).await, scene.publish().await);
    until("a refresh in a later second", async || {
        browser.run("return tick()").await;
        browser.text("#updated").await != updated
    })
    .await;
    let first_page = browser.webhooks().await;
    assert_eq!(first_page[0], newest);
    let kept = browser.run("return [document.activeElement.id, document.activeElement.value]").await;
    assert_eq!((kept, browser.run(&place).await), (json!(["q", "half typ"]), top));

    let select = |key: &str| {
        format!(
            "document.activeElement.blur(); getSelection().selectAllChildren(document.getElementById('open-{key}'))"
        )
    };
    for (selected, is_pushed_off) in [(read, false), (&first_page[48], true)] {
        browser.run(&select(selected)).await;
        let newest = scene.publish().await;
        browser.run("return tick()").await;
        assert_eq!(browser.run("return String(getSelection())").await, "order.paid");
        assert_eq!(browser.webhooks().await[0] != newest, is_pushed_off);
    }
    browser.shows("#held-back", "Paused").await;
    browser.open("/dashboard").await;
    let first_page = browser.webhooks().await;

    browser.press("#next").await;
    let second_page = browser.webhooks().await;
    assert_eq!((first_page.len(), second_page.len()), (50, 13));
    assert!(second_page.iter().all(|key| !first_page.contains(key)));

    scene.server.kill().await;
    browser.run("return tick()").await;
    browser.shows("#stale", "could not refresh").await;
    assert_eq!(browser.webhooks().await, second_page);
}
