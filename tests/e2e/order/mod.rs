//! Ordered endpoints, and the feed.

mod feed;
mod feed_horizon;
mod numbering;
mod outbox;
mod paused_feed;
mod rejoining;

use carteiro_testkit::{Api, Fields, Receiver, Request, Scene};
use serde_json::{Value, json};

/// With the sweep off, so that only a wake-up can start the next of a series.
async fn ordered(profile: Value, receiver: Receiver) -> Scene {
    let scene = Scene::with(&[("sweep_interval", "0s")], json!({"ordered": true, "profile": profile}), receiver).await;
    scene.server.wait_for_broker().await;
    scene
}

fn sequence(request: &Request) -> u64 {
    request.header("carteiro-sequence").unwrap().parse().unwrap()
}

fn sequences(requests: &[Request]) -> Vec<u64> {
    requests.iter().map(sequence).collect()
}

/// A reader of one tenant's feed.
struct Reader {
    api: Api,
    cursor: String,
}

impl Reader {
    async fn of(scene: &Scene) -> Self {
        Self { api: scene.api.as_role("member", &scene.tenant).await, cursor: String::new() }
    }

    /// The `event_type` of each event of the next page.
    async fn next(&mut self, more: &[(&str, &str)]) -> Vec<String> {
        let page = self.api.query("/v1/feed", &[&[("after", &*self.cursor)], more].concat()).await.expect(200);
        self.cursor = page.text("cursor").to_owned();
        page.list("data").iter().map(|event| event.text("event_type").to_owned()).collect()
    }
}
