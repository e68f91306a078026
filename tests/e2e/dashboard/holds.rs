use carteiro_testkit::{Fields, Receiver, Reply, Scene};
use serde_json::json;

use super::browser::Browser;
use super::visitor::Visitor;

#[tokio::test]
async fn an_operator_pauses_withdraws_and_lifts_while_the_tenant_sees_a_banner_without_the_reason() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let member = Visitor::by_link(&scene.api, &scene.tenant, "member").await;
    let stranger = Visitor::by_link(&scene.api, &scene.api.tenant().await, "member").await;
    let browser = Browser::start(&scene.api, "en-US").await;
    let pauses = format!("/dashboard/pauses?tenant_key={}", scene.tenant);
    browser.open(&pauses).await;
    browser.sign_in_with(scene.api.bearer()).await;
    browser.fill("#event_type", "order.*").await;
    browser.fill("#reason", "A bug in billing").await;
    browser.press("#pause").await;
    browser.shows("#paused", "order.*").await;
    browser.shows("tbody", "A bug in billing").await;
    browser.shows("#notice", "it covers no known event type").await;

    // A pause holds from 250 ms after its answer.
    tokio::time::sleep(std::time::Duration::from_millis(250)).await;
    let wrong = scene.publish_with(json!({"event_type": "order.wrong"})).await.text("webhook_key").to_owned();
    let right = scene.publish().await;
    for (language, banner, hold) in [
        ("en", "Some deliveries are paused", "Held: deliveries are paused"),
        ("pt-BR", "Há entregas em pausa", "Retido: as entregas estão em pausa"),
    ] {
        let page = member.http.get(&format!("/dashboard/webhooks/{right}?lang={language}")).await.text;
        assert!(page.contains(banner) && page.contains(hold) && !page.contains("billing"), "{language}");
    }
    assert!(!stranger.http.get("/dashboard").await.text.contains("Some deliveries are paused"));

    browser.open(&format!("/dashboard?tenant_key={}&event_type=order.wrong", scene.tenant)).await;
    browser.press("#withdraw-all").await;
    assert_eq!(browser.text("#matched").await, "1");
    browser.press("#confirm-cancel").await;
    browser.refresh_until("#state", "Done").await;
    browser.open(&pauses).await;
    browser.press(".lift").await;
    assert!(!browser.has("#paused .notice").await);

    scene.api.wait_for_status(&right, "sent").await;
    browser.open(&format!("/dashboard/webhooks/{wrong}")).await;
    browser.shows("#next-step", "Withdrawn").await;
    assert_eq!((browser.has("#redeliver").await, scene.receiver.count()), (false, 1));
}

#[tokio::test]
async fn a_webhook_links_to_the_one_that_it_waits_for_and_an_admin_cancels_that_to_free_it() {
    let receiver = Receiver::with(|request| Reply::status(if request.text().contains("stuck") { 500 } else { 200 }));
    let scene = Scene::start(receiver.await).await;
    let browser = Browser::signed_in(&scene, "admin").await;
    browser.open(&format!("/dashboard/endpoints/{}/edit", scene.endpoint.key)).await;
    browser.run("for (const details of document.querySelectorAll('details')) details.open = true").await;
    browser.click("#ordered").await;
    browser.fill("#catch_up_seconds", "3600").await;
    browser.press("#save").await;
    browser.shows("#endpoint-order", "waits for the one before it").await;
    browser.shows("#endpoint-catch-up", "3600").await;

    let head = scene.publish_with(json!({"event_data": {"stuck": true}})).await.text("webhook_key").to_owned();
    let behind = scene.publish().await;
    let page = format!("/dashboard/webhooks/{behind}");
    let member = Visitor::by_link(&scene.api, &scene.tenant, "member").await;
    let theirs = member.http.get(&format!("{page}?lang=pt-BR")).await.text;
    assert!(theirs.contains("espera um webhook anterior") && theirs.contains(&head));
    assert!(!theirs.contains("cancel-awaited"));

    browser.open("/dashboard").await;
    browser.shows(&format!("#row-{behind}"), "Waits for an earlier one").await;
    browser.open(&page).await;
    assert_eq!(browser.each("#awaited a", "pathname").await, [format!("/dashboard/webhooks/{head}")]);
    browser.click("#cancel-awaited").await;
    browser.press("#confirm-cancel-awaited").await;
    assert_eq!(scene.api.webhook(&head).await["failure_reason"], "cancelled");
    scene.api.wait_for_status(&behind, "sent").await;
}

#[tokio::test]
async fn a_webhook_of_a_disabled_endpoint_says_so() {
    let scene = Scene::with(&[], json!({"disabled": true}), Receiver::start(200).await).await;
    let key = scene.publish().await;
    let browser = Browser::signed_in(&scene, "member").await;
    browser.shows(&format!("#row-{key}"), "Endpoint disabled").await;
    browser.press(".opens").await;
    browser.shows("#next-step", "Held: its endpoint is disabled").await;
}

#[tokio::test]
async fn a_new_pause_says_what_it_holds_or_what_was_probably_meant() {
    let scene = Scene::start(Receiver::start(500).await).await;
    scene.publish().await;
    let operator = Visitor::by_key(&scene.api).await;
    for (typed, language, said) in [
        ("order", "en", "Did you mean order.*?"),
        ("Order.Paid", "pt-BR", "Você quis dizer order.paid?"),
        ("order.*", "en", "Webhooks held so far: 1. Its types include order.paid."),
    ] {
        let begun =
            operator.post("/dashboard/pauses", &[("action", "pause"), ("reason", "r"), ("event_type", typed)]).await;
        let (done, _) = begun.header("set-cookie").unwrap().split_once(';').unwrap();
        let request = operator.http.request(reqwest::Method::GET, &format!("/dashboard/pauses?lang={language}"));
        let page = request.header("cookie", done).send().await.unwrap().text().await.unwrap();
        assert!(page.contains(said), "{page}");
    }
}

#[tokio::test]
async fn a_restored_database_ends_every_session_and_shows_a_banner_until_its_hold_ends() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let earlier = Visitor::by_link(&scene.api, &scene.tenant, "member").await;
    scene.stack.command(&["restore", "begin"]).run().await.expect(0);
    let (operator, held) = (Visitor::by_key(&scene.api).await, scene.publish().await);

    assert!(!earlier.is_signed_in().await);
    for (language, banner, hold) in [
        ("pt-BR", "as entregas estão retidas", "Retido: o banco de dados foi restaurado"),
        ("en", "deliveries are held", "Held: the database was restored"),
    ] {
        let page = operator.http.get(&format!("/dashboard/webhooks/{held}?lang={language}")).await.text;
        assert!(page.contains(banner) && page.contains(hold) && page.contains("carteiro restore status"), "{language}");
    }
    scene.stack.command(&["restore", "finish", "--yes"]).run().await.expect(0);
    assert!(!operator.http.get("/dashboard").await.text.contains("carteiro restore status"));
}
