//! What the pages say of an endpoint comes from the rule that decides.

use carteiro_testkit::{Api, Fields, Receiver, Scene, eventually, until};
use serde_json::json;

use super::browser::Browser;
use super::visitor::Visitor;

#[tokio::test]
async fn an_endpoint_that_got_no_webhooks_while_disabled_says_so_and_is_offered_them() {
    let scene = Scene::with(&[], json!({"profile": "svix"}), Receiver::start(200).await).await;
    let (admin, path) =
        (Visitor::by_link(&scene.api, &scene.tenant, "admin").await, format!("/endpoints/{}", scene.endpoint.key));
    let disabled = admin.press(&path, "disable").await;
    disabled.shows("trouble", "new events make no webhooks");
    assert!(!disabled.text("trouble").contains("wait on the queue"));
    for _ in 0..3 {
        scene.api.publish(&scene.tenant, json!({})).await.expect(201);
    }
    admin.open(&format!("{path}/shape")).await.shows("matches", "The endpoint is disabled");

    let backfill = admin.press(&path, "enable").await.link("notice-link").replace("/dashboard", "");
    let counted = admin.open(&backfill).await;
    assert_eq!(counted.text("matched"), "3");
    admin.submit(&backfill, &counted, &[]).await;
    scene.receiver.wait_for(3).await;
}

#[tokio::test]
async fn a_failing_template_shows_wherever_health_does() {
    let template = json!({"template": {"body": "{{ event_data.missing }}"}});
    let scene = Scene::with(&[], template, Receiver::start(200).await).await;
    let (key, member) = (scene.publish().await, Visitor::by_link(&scene.api, &scene.tenant, "member").await);
    let path = format!("/endpoints/{}", scene.endpoint.key);

    let page = member.open(&path).await;
    assert_eq!(page.text("health"), "Template fails");
    page.shows("trouble", "failed in the template");
    page.shows(&format!("row-{key}"), "Template failed");
    page.shows(&format!("row-{key}"), "Not sent");
    member.open("/endpoints?failing=true").await.shows("main", "Template fails");
    until("the overview", async || member.open("/overview").await.text("failing").contains("Template fails")).await;

    scene.api.patch(&scene.endpoint.path, json!({"template": {"body": "{{ event_data }}"}})).await.expect(200);
    scene.api.redeliver(&key).await.expect(200);
    assert_eq!(member.open(&path).await.text("health"), "Active");
    member.open("/endpoints?failing=true").await.shows("main", "No endpoint's latest attempt failed");
}

#[tokio::test]
async fn the_overview_puts_first_those_that_miss_the_most() {
    let scene = Scene::with(&[], json!({"disabled": true}), Receiver::start(200).await).await;
    let events = vec![Api::event(&scene.tenant, json!({})); 200];
    scene.api.post("/v1/events/batch", json!({"events": events})).await.expect(202);
    for number in 0..21 {
        let description = if number == 20 { "the bad one" } else { "failed once" };
        scene.api.endpoint(&scene.tenant, &scene.receiver.url(), json!({"description": description})).await;
    }
    let tallies = "
        INSERT INTO carteiro.endpoint_tallies
        SELECT tenant_id, id, '5 minutes', now(), 20 * bad, 1 + 179 * bad, 0, 0
        FROM (SELECT *, (description = 'the bad one')::int AS bad FROM carteiro.endpoints WHERE description IS NOT NULL) p";
    scene.stack.sql().await.batch_execute(tallies).await.unwrap();

    let page = Visitor::by_link(&scene.api, &scene.tenant, "member").await.open("/overview").await;
    page.shows("held", "Disabled endpoints: 1. Webhooks that they hold: 200.");
    let table = page.text("failing");
    let places = ["waiting: 200", "the bad one", "failed once"].map(|text| table.find(text).expect(text));
    assert!(places.is_sorted(), "{table}");
}

#[tokio::test]
async fn an_endpoint_says_why_it_was_disabled_and_a_token_servers_answer_is_not_the_receivers() {
    let gone = json!({"profile": {"gaps_seconds": [3600], "disable_on_gone": true}});
    let (scene, tokens) = (Scene::with(&[], gone, Receiver::start(410).await).await, Receiver::start(401).await);
    let (admin, path) =
        (Visitor::by_link(&scene.api, &scene.tenant, "admin").await, format!("/endpoints/{}", scene.endpoint.key));
    admin.press(&path, "test").await.shows("notice", "HTTP 410");
    let page =
        eventually("the endpoint to be disabled", async || Some(admin.open(&path).await).filter(|it| it.has("enable")));
    page.await.shows("trouble", "The receiver answered 410 Gone");

    let oauth2 = json!({"token_url": tokens.url(), "client_id": "acme", "client_secret": "wrong"});
    scene.api.patch(&scene.endpoint.path, json!({"disabled": false, "oauth2": oauth2})).await.expect(200);
    let key = scene.publish().await;
    let row = admin.open("").await.text(&format!("row-{key}"));
    assert!(row.contains("No OAuth token") && row.contains("Not sent") && !row.contains(" 401 "), "{row}");
    for (language, said) in [("en", "The token server gave no token"), ("pt-BR", "O servidor de tokens não deu")] {
        let attempt = admin.open(&format!("/webhooks/{key}?lang={language}")).await.text("attempt-1");
        assert!(attempt.contains(said) && attempt.contains("401") && !attempt.contains("no body"), "{attempt}");
    }
    assert!(!admin.press(&path, "disable").await.text("trouble").contains("410"), "a person disabled it");
    assert_eq!(scene.api.attempts(&key).await[0].text("stage"), "token");
}

#[tokio::test]
async fn a_refresh_leaves_nothing_that_contradicts_it() {
    let scene = Scene::with(&[], json!({"disabled": true}), Receiver::start(200).await).await;
    let (key, browser) = (scene.publish().await, Browser::signed_in(&scene, "admin").await);
    browser.open(&format!("/dashboard/webhooks/{key}")).await;
    browser.shows("#payload h2", "Body, not sent").await;
    scene.api.redeliver(&key).await.expect(200);
    browser.refresh_until("#status", "Sent").await;
    browser.shows("#payload h2", "Body as sent").await;

    browser.open(&format!("/dashboard/endpoints/{}", scene.endpoint.key)).await;
    let template = json!({"body": "{\"made\": {{ event_type }} }"});
    scene.api.patch(&scene.endpoint.path, json!({"disabled": false, "template": template})).await.expect(200);
    browser.refresh_until("#health", "Active").await;
    assert_eq!(browser.each("#enable, #disable", "id").await, ["disable"]);

    let templated = scene.publish().await;
    browser.open("/dashboard").await;
    browser.click(&format!("#peek-{templated}")).await;
    until("the row's body", async || browser.has("#peek[open]").await).await;
    assert_eq!(browser.each("#peek pre:not(.request)", "textContent").await, [scene.receiver.requests()[1].text()]);
}
