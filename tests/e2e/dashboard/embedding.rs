use carteiro_testkit::{Api, Authority, Fields, Receiver, Reply, Scene, until};
use serde_json::{Value, json};

use super::browser::Browser;
use super::chromedriver::ZONE;
use super::proxy::FrontProxy;

const LOGO: &str = r#"<svg xmlns="http://www.w3.org/2000/svg" width="90" height="30"><rect width="90" height="30" fill="teal"/></svg>"#;

async fn new_link(scene: &Scene, mut fields: Value) -> String {
    (fields["tenant_key"], fields["role"], fields["user"]) = (json!(scene.tenant), json!("admin"), json!("helpdesk"));
    scene.api.post("/v1/dashboard-links", fields).await.expect(201).text("url").to_owned()
}

/// Opens the platform's page at `origin`, with `link` in its frame, and goes into that.
async fn frame(browser: &Browser, platform: &Receiver, origin: &str, link: &str) {
    let page =
        format!(r#"<!doctype html><iframe src="{}" width="1300" height="700"></iframe>"#, link.replace('&', "&amp;"));
    platform.answer(Reply::status(200).header("content-type", "text/html").body(page));
    browser.client.goto(origin).await.unwrap();
    browser.client.enter_frame(0).await.unwrap();
}

#[tokio::test]
async fn an_embedded_link_works_in_the_platforms_frame_without_third_party_cookies_and_in_no_other() {
    let (proxy, platform) = (FrontProxy::bind().await, Receiver::tls(&Authority::generate().loopback(), None).await);
    let [ours, theirs] = ["platform", "other"].map(|name| format!("https://{name}.test:{}", platform.address().port()));
    let public_url = proxy.public_url();
    let settings = [("public_url", public_url.as_str()), ("embed_origins", &format!("https://a.example, {ours}/"))];
    let scene = Scene::with(&settings, json!({}), Receiver::start(200).await).await;
    proxy.lead_to(&scene.api, true);
    let (webhook, browser) = (scene.publish().await, Browser::start(&scene.api, "en-US").await);

    let next = format!("/dashboard/webhooks/{webhook}");
    let link = new_link(&scene, json!({"embed": true, "language": "pt-BR", "next": next})).await;
    frame(&browser, &platform, &ours, &link).await;
    until("the browser's zone", async || {
        let zone = browser.client.execute("return document.getElementById('zone-name').textContent", vec![]).await;
        zone.is_ok_and(|zone| zone.to_string().contains(ZONE))
    })
    .await;
    let plant = "document.cookie = 'plain=1; SameSite=None; Secure'; return document.cookie.includes('plain')";
    assert_eq!(browser.run(plant).await, false, "this browser does not block third-party cookies");
    browser.press("#redeliver").await;
    browser.shows("#notice", "Entregue").await;
    browser.press("#to-list").await;
    let newer = scene.publish().await;
    browser.refresh_until(&format!("#row-{newer}"), "Enviado").await;
    assert_eq!((scene.receiver.count(), browser.has("#sign-out").await), (3, false));

    scene.stack.sql().await.batch_execute("DELETE FROM carteiro.dashboard_sessions").await.unwrap();
    browser.press("nav a[href$='/endpoints']").await;
    browser.shows("h1", "Recarregue a página").await;
    assert!(!browser.has("#key").await);
    frame(&browser, &platform, &ours, &link).await;
    browser.shows("#notice", "já foi usado").await;

    for (origin, embed) in [(&theirs, true), (&ours, false)] {
        frame(&browser, &platform, origin, &new_link(&scene, json!({"embed": embed})).await).await;
        assert_eq!(browser.run("return location.protocol").await, "chrome-error:", "{origin}, embed: {embed}");
    }
}

#[tokio::test]
async fn behind_an_https_proxy_every_address_keeps_the_path_and_the_brand_is_the_platforms() {
    let (proxy, logo) = (FrontProxy::bind().await, tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&logo, LOGO).unwrap();
    let public_url = proxy.public_url();
    let settings = [
        ("public_url", public_url.as_str()),
        ("brand_name", "Banco <Lua>"),
        ("brand_logo", logo.path().to_str().unwrap()),
        ("brand_color", "#FC0"),
    ];
    let scene = Scene::with(&settings, json!({}), Receiver::start(200).await).await;
    proxy.lead_to(&scene.api, false);
    let (webhook, browser) = (scene.publish().await, Browser::start(&scene.api, "en-US").await);
    super::quality::load_axe(&browser).await;
    let open = async |path: &str| browser.client.goto(&format!("{public_url}/dashboard{path}")).await.unwrap();

    browser.client.goto(&new_link(&scene, json!({"next": "/dashboard?q=São João"})).await).await.unwrap();
    browser.press("#continue").await;
    assert_eq!(browser.each("#q", "value").await, ["São João"]);
    let look = "return [document.title, document.querySelector('.brand img').naturalWidth,
                        getComputedStyle(document.getElementById('apply')).backgroundColor]";
    assert_eq!(browser.run(look).await, json!(["Events · Banco <Lua>", 90, "rgb(255, 204, 0)"]));
    super::quality::inspect(&browser).await;
    browser.devtools("Emulation.clearDeviceMetricsOverride", json!({})).await;
    let cookie = browser.client.get_named_cookie("carteiro_session").await.unwrap();
    assert_eq!((cookie.secure(), cookie.path()), (Some(true), Some("/hooks/dashboard")));

    browser.press("#sign-out").await;
    open(&format!("/webhooks/{webhook}")).await;
    browser.sign_in_with(scene.api.bearer()).await;
    browser.press("#redeliver").await;
    browser.shows("#notice", "Delivered").await;

    let endpoint = format!("/endpoints/{}", scene.endpoint.key);
    let mut pages = Vec::from(super::quality::SECTIONS.map(str::to_owned));
    pages.extend(super::quality::OF_ENDPOINT.map(|page| format!("{endpoint}{page}")));
    for path in pages.into_iter().chain([format!("/webhooks/{webhook}")]) {
        let page = browser.run(&format!("return fetch('/hooks/dashboard{path}').then(answer => answer.text())")).await;
        let page = page.as_str().unwrap();
        assert!(page.contains("id=\"who\"") && !page.contains("Carteiro"), "{path}");
        assert_eq!(
            page.matches("=\"/").count(),
            page.matches("=\"/hooks/").count() + page.matches("placeholder=\"/").count(),
            "{path}"
        );
    }
    assert_eq!(json!(browser.complaints().await), json!([]));
}

#[tokio::test]
async fn a_links_options_are_checked_and_with_no_embed_origins_nobody_may_frame_it() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let long = format!("/dashboard?q={}", "x".repeat(2048));
    let outside = [
        "/v1/keys",
        "//example.com",
        "/dashboard.x",
        "/dashboard/../v1",
        "/dashboard/%2E%2e/v1",
        "/dashboard/\n/x",
        &long,
    ];
    for (field, value) in outside.into_iter().map(|next| ("next", next)).chain([("language", "fr")]) {
        let link = json!({"tenant_key": scene.tenant, "role": "member", "user": "u", field: value});
        scene.api.post("/v1/dashboard-links", link).await.expect_error(400, field);
    }

    let (link, stranger) =
        (new_link(&scene, json!({"embed": true})).await.replace(&scene.api.url, ""), Api::new(&scene.api.url));
    assert_eq!(stranger.call(reqwest::Method::HEAD, &link, Value::Null).await.header("set-cookie"), None);
    let entered = stranger.get(&link).await;
    let (cookie, _) = entered.header("set-cookie").unwrap().split_once(';').unwrap();
    let page = stranger.with_header("cookie", cookie).get("/dashboard").await;
    assert_eq!((page.status, stranger.get(&link).await.status), (200, 410));
    assert!(page.header("content-security-policy").unwrap().ends_with("frame-ancestors 'none'"));
}
