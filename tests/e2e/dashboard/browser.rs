//! What a person does in a browser. Elements are named by CSS selectors.

use carteiro_testkit::{Api, Scene, until};
use fantoccini::elements::Element;
use fantoccini::{Client, Locator};
use serde_json::{Value, json};

use super::chromedriver::Chromedriver;

pub struct Browser {
    pub client: Client,
    server: String,
    driver: Chromedriver,
}

impl Browser {
    pub async fn start(api: &Api, language: &str) -> Self {
        let driver = Chromedriver::start().await;
        Self { client: driver.chromium(language).await, server: api.url.clone(), driver }
    }

    /// In English, on the Events page.
    pub async fn signed_in(scene: &Scene, role: &str) -> Self {
        let browser = Self::start(&scene.api, "en-US").await;
        browser.follow_link(scene, role).await;
        browser
    }

    pub async fn follow_link(&self, scene: &Scene, role: &str) {
        self.open(&super::link(&scene.api, &scene.tenant, role).await).await;
        self.press("#continue").await;
    }

    pub async fn sign_in_with(&self, key: &str) {
        self.fill("#key", key).await;
        self.press("form button").await;
    }

    pub async fn open(&self, path: &str) {
        self.client.goto(&format!("{}{path}", self.server)).await.unwrap();
    }

    /// The path and the query.
    pub async fn address(&self) -> String {
        self.client.current_url().await.unwrap().as_str().replace(&self.server, "")
    }

    pub async fn find(&self, selector: &str) -> Element {
        match self.client.find(Locator::Css(selector)).await {
            Ok(element) => element,
            Err(error) => panic!("{selector}: {error}\n{}", self.run("return document.body.innerText").await),
        }
    }

    pub async fn click(&self, selector: &str) {
        self.find(selector).await.click().await.unwrap();
    }

    /// Clicks, and waits for the page that this leads to.
    pub async fn press(&self, selector: &str) {
        self.leave_by(self.click(selector)).await;
    }

    pub async fn leave_by(&self, action: impl Future<Output = ()>) {
        self.run("window.isOld = true").await;
        action.await;
        let has_loaded = "return !window.isOld && document.readyState === 'complete'";
        until("the next page", async || self.client.execute(has_loaded, vec![]).await.is_ok_and(|is| is == true)).await;
    }

    pub async fn fill(&self, selector: &str, text: &str) {
        let field = self.find(selector).await;
        field.clear().await.unwrap();
        field.send_keys(text).await.unwrap();
    }

    /// For a list or a date, whose keystrokes depend on the browser's locale.
    pub async fn choose(&self, selector: &str, value: &str) {
        let script = format!("const field = {}; field.value = {value:?}; return field.value", one(selector));
        assert_eq!(self.run(&script).await, value, "{selector} does not offer it");
    }

    /// As it is drawn.
    pub async fn text(&self, selector: &str) -> String {
        self.find(selector).await.text().await.unwrap()
    }

    pub async fn shows(&self, selector: &str, expected: &str) {
        let text = self.text(selector).await;
        assert!(text.contains(expected), "{selector} lacks {expected:?}: {text}");
    }

    /// A property, such as `value` or `dataset.key`, of each element that matches.
    pub async fn each(&self, selector: &str, property: &str) -> Vec<String> {
        let script = format!("return [...document.querySelectorAll({selector:?})].map(it => String(it.{property}))");
        serde_json::from_value(self.run(&script).await).unwrap()
    }

    pub async fn has(&self, selector: &str) -> bool {
        self.run(&format!("return {} !== null", one(selector))).await == true
    }

    /// The keys of the webhooks that the page lists.
    pub async fn webhooks(&self) -> Vec<String> {
        self.each("tr[data-key]", "dataset.key").await
    }

    /// Refreshes the page in place, and waits until `selector` shows the text.
    pub async fn refresh_until(&self, selector: &str, text: &str) {
        until(text, async || {
            self.run("document.getElementById('refresh').click()").await;
            self.each(selector, "textContent").await.concat().contains(text)
        })
        .await;
    }

    pub async fn run(&self, script: &str) -> Value {
        self.client.execute(script, vec![]).await.unwrap()
    }

    pub async fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.ask_driver("goog/cdp/execute", json!({"cmd": command, "params": parameters})).await["value"].take()
    }

    /// Script errors and refusals by the Content Security Policy, since the last call.
    pub async fn complaints(&self) -> Vec<Value> {
        let log = self.ask_driver("se/log", json!({"type": "browser"})).await;
        let is_complaint = |entry: &&Value| entry["level"] == "SEVERE" && entry["source"] != "network";
        log["value"].as_array().unwrap().iter().filter(is_complaint).cloned().collect()
    }

    async fn ask_driver(&self, path: &str, body: Value) -> Value {
        let session = self.client.session_id().await.unwrap().unwrap();
        Api::new(&self.driver.url).post(&format!("/session/{session}/{path}"), body).await.expect(200)
    }
}

fn one(selector: &str) -> String {
    format!("document.querySelector({selector:?})")
}
