//! A frame shows, and acts as, its own link's user and nobody else.

use carteiro_testkit::{Api, Authority, Fields, Receiver, Reply, Scene, until};
use serde_json::json;

use super::browser::Browser;
use super::proxy::FrontProxy;

const RELOAD: &str = "Reload the page to go on";

/// A platform that frames the dashboard. Ana is of the scene's tenant, and Bob of another.
struct Platform {
    scene: Scene,
    site: Receiver,
    origin: String,
    public_url: String,
    bobs_tenant: String,
    browser: Browser,
}

impl Platform {
    /// The dashboard is on `hooks.test`, so that host makes both one site.
    async fn on(host: &str) -> Self {
        let (proxy, site) = (FrontProxy::bind().await, Receiver::tls(&Authority::generate().loopback(), None).await);
        let (origin, public_url) = (format!("https://{host}:{}", site.address().port()), proxy.public_url());
        let settings = [("public_url", public_url.as_str()), ("embed_origins", &origin)];
        let scene = Scene::with(&settings, json!({"description": "Ana's ERP"}), Receiver::start(200).await).await;
        proxy.lead_to(&scene.api, false);
        let bobs = scene.api.post("/v1/tenants", json!({"name": "Bob's Bakery"})).await.expect(201);
        let browser = Browser::start(&scene.api, "en-US").await;
        // The dashboard reloads its first page to learn the zone, unless that is UTC.
        browser.devtools("Emulation.setTimezoneOverride", json!({"timezoneId": "UTC"})).await;
        Self { bobs_tenant: bobs.text("tenant_key").to_owned(), scene, site, origin, public_url, browser }
    }

    async fn link(&self, user: &str, next: &str) -> String {
        let tenant = if user == "Ana" { &self.scene.tenant } else { &self.bobs_tenant };
        let link = json!({"tenant_key": tenant, "role": "admin", "user": user, "embed": true, "next": next});
        self.scene.api.post("/v1/dashboard-links", link).await.expect(201).text("url").to_owned()
    }

    /// What the platform's pages hold from now on.
    fn draws(&self, body: &str) {
        let page = Reply::status(200).header("content-type", "text/html").header("cache-control", "no-store");
        self.site.answer(page.body(format!("<!doctype html>{body}")));
    }

    async fn go_to(&self, path: &str) {
        self.browser.client.goto(&format!("{}{path}", self.origin)).await.unwrap();
    }

    /// Opens a page that frames a new link, and goes into the frame.
    async fn open(&self, user: &str, next: &str) {
        self.draws(&frame(&self.link(user, next).await));
        self.go_to("/webhooks").await;
        self.frame_shows(&format!("{user} · Admin")).await;
    }

    /// Goes into the frame, and waits for the text. Gives the whole document.
    async fn frame_shows(&self, text: &str) -> String {
        let client = &self.browser.client;
        until(text, async || {
            let shown = "return document.readyState === 'complete' && !document.documentElement.hidden
                                && document.body.innerText";
            client.enter_parent_frame().await.is_ok()
                && client.enter_frame(0).await.is_ok()
                && client.execute(shown, vec![]).await.is_ok_and(|shown| shown.to_string().contains(text))
        })
        .await;
        client.source().await.unwrap()
    }

    async fn back(&self) {
        self.browser.client.enter_parent_frame().await.unwrap();
        self.browser.run("history.back()").await;
    }

    async fn new_tab(&self) {
        let tab = self.browser.client.new_window(true).await.unwrap().handle;
        self.browser.client.switch_to_window(tab).await.unwrap();
    }

    async fn endpoints_of(&self, tenant: &str) -> usize {
        self.scene.api.get(&format!("/v1/endpoints?tenant_key={tenant}")).await.expect(200).list("data").len()
    }
}

fn frame(link: &str) -> String {
    format!(r#"<iframe src="{}" width="1300" height="700"></iframe>"#, link.replace('&', "&amp;"))
}

#[tokio::test]
async fn back_works_within_a_frame_but_never_reopens_it_for_the_next_user() {
    let platform = Platform::on("platform.test").await;
    let (browser, webhook) = (&platform.browser, platform.scene.publish().await);
    platform.open("Ana", "/dashboard/endpoints").await;
    browser.press("nav a[href$='/settings']").await;
    platform.back().await;
    platform.frame_shows("Ana's ERP").await;

    for last_click in ["#receipt", "#raw"] {
        platform.open("Ana", &format!("/dashboard/webhooks/{webhook}")).await;
        browser.press(last_click).await;
        // Ana signs out and Bob signs in, on pages that have no frame. The platform tells Carteiro nothing.
        platform.draws("The platform");
        platform.go_to("/sign-in").await;
        platform.go_to("/home").await;
        browser.client.back().await.unwrap();
        platform.draws(&frame(&platform.link("Bob", "/dashboard").await));
        browser.client.back().await.unwrap();
        let page = platform.frame_shows(RELOAD).await;
        assert!(!page.contains("Ana") && !page.contains(&webhook), "{page}");

        platform.draws(&frame(&platform.link("Bob", "/dashboard").await));
        browser.client.refresh().await.unwrap();
        platform.frame_shows("Bob · Admin").await;
    }
}

#[tokio::test]
async fn a_frame_that_the_browser_kept_for_back_is_closed() {
    let platform = Platform::on("platform.test").await;
    platform.open("Ana", "/dashboard/endpoints").await;
    let kept =
        "for (const name of ['pagehide', 'pageshow']) dispatchEvent(new PageTransitionEvent(name, {persisted: true}))";
    platform.browser.run(kept).await;
    assert!(!platform.frame_shows(RELOAD).await.contains("Ana"));
}

#[tokio::test]
async fn an_expired_link_offers_no_earlier_session_and_a_search_stays_with_its_user() {
    let platform = Platform::on("platform.test").await;
    let (browser, api) = (&platform.browser, &platform.scene.api);
    platform.open("Ana", "/dashboard?q=anas-search").await;

    // As a single-page application does, the platform gives the same frame another link.
    let expired = platform.link("Bob", "/dashboard").await;
    let expire = "UPDATE carteiro.dashboard_links SET expires_at = now()";
    platform.scene.stack.sql().await.batch_execute(expire).await.unwrap();
    browser.client.enter_parent_frame().await.unwrap();
    browser.run(&format!("document.querySelector('iframe').src = {expired:?}")).await;
    platform.frame_shows("has expired").await;
    assert_eq!(browser.each("a", "id").await, ["language"]);
    browser.run("document.body.replaceChildren()").await;
    platform.back().await;
    assert!(!platform.frame_shows(RELOAD).await.contains("Ana"));

    api.endpoint(&platform.bobs_tenant, &platform.scene.receiver.url(), json!({})).await;
    let event = api.publish(&platform.bobs_tenant, json!({})).await.expect(201);
    platform.open("Bob", &format!("/dashboard/webhooks/{}", event["webhooks"][0].text("webhook_key"))).await;
    browser.shows("#who", "Bob's Bakery").await;
    browser.press("#to-list").await;
    assert_eq!(browser.each("#q", "value").await, [""]);
}

#[tokio::test]
async fn a_second_tab_keeps_its_own_users_first_going_and_never_lends_it_another_tenant() {
    let platform = Platform::on("platform.test").await;
    let (browser, first) = (&platform.browser, platform.browser.client.window().await.unwrap());
    let open_in_another_tab = async |user: &str| {
        platform.new_tab().await;
        platform.open(user, "/dashboard").await;
        browser.client.switch_to_window(first.clone()).await.unwrap();
        platform.frame_shows("Ana · Admin").await;
    };
    let save = async || {
        browser.fill("#url", &format!("{}/new", platform.scene.receiver.url())).await;
        browser.press("#save").await;
    };
    platform.open("Ana", "/dashboard/endpoints/new").await;
    open_in_another_tab("Ana").await;
    save().await;
    assert_eq!(platform.endpoints_of(&platform.scene.tenant).await, 2);

    platform.open("Ana", "/dashboard/endpoints/new").await;
    open_in_another_tab("Bob").await;
    save().await;
    platform.frame_shows(RELOAD).await;

    platform.open("Ana", "/dashboard").await;
    open_in_another_tab("Bob").await;
    browser.click("#refresh").await;
    platform.frame_shows("could not refresh").await;
    browser.press("nav a[href$='/endpoints']").await;
    assert!(!platform.frame_shows(RELOAD).await.contains("Bob"));
    assert_eq!(platform.endpoints_of(&platform.scene.tenant).await, 2);
    assert_eq!(platform.endpoints_of(&platform.bobs_tenant).await, 0);
}

#[tokio::test]
async fn a_frame_and_an_operators_own_tab_on_the_same_site_leave_each_other_alone() {
    let platform = Platform::on("hooks.test").await;
    let (browser, own) = (&platform.browser, platform.browser.client.window().await.unwrap());
    let dashboard = format!("{}/dashboard", platform.public_url);
    browser.client.goto(&dashboard).await.unwrap();
    browser.sign_in_with(platform.scene.api.bearer()).await;

    platform.new_tab().await;
    let framing = browser.client.window().await.unwrap();
    platform.open("Ana", "/dashboard").await;
    browser.client.switch_to_window(own).await.unwrap();
    browser.press("nav a[href$='/tenants']").await;
    browser.shows("#who", "Operator").await;
    browser.press("#sign-out").await;
    browser.client.goto(&dashboard).await.unwrap();
    browser.sign_in_with(platform.scene.api.bearer()).await;

    browser.client.switch_to_window(framing).await.unwrap();
    platform.frame_shows("Ana · Admin").await;
    browser.press("nav a[href$='/endpoints']").await;
    platform.frame_shows("Ana's ERP").await;
}

#[tokio::test]
async fn an_expired_link_offers_no_earlier_session_outside_a_frame_either() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let earlier = super::visitor::Visitor::by_key(&scene.api).await;
    let (with_session, without) = (&earlier.http, Api::new(&scene.api.url));
    let link = "/dashboard/link?token=crl_expired";
    assert_eq!(with_session.get(link).await.text, without.get(link).await.text);
}
