//! The promises under faults. A fault touches only its test's own processes, proxies, database and vhost, except in
//! `outages`, which starts servers of its own.

mod backlog_gauges;
mod bad_rows;
mod broker;
mod clock;
mod costs;
mod endpoint_limits;
mod hosts;
mod neighbours;
mod no_broker;
mod outages;
mod pooler;
mod postgres;
mod processes;
mod shares;
mod standby;
mod unwritten_results;

use carteiro_testkit::{Answer, Api, Fields, Process, Receiver, Request, Stack, until};
use serde_json::{Value, json};

/// A tenant with one endpoint, for tests that start their own processes.
struct Customer {
    api: Api,
    tenant: String,
    endpoint: carteiro_testkit::Endpoint,
}

impl Customer {
    /// With a timeout of a minute and these gaps.
    async fn new(server: &Process, receiver: &Receiver, gaps: &[u32]) -> Self {
        let profile = server.api().profile(json!({"gaps_seconds": gaps})).await;
        Self::with(server, receiver, json!({"profile": profile})).await
    }

    async fn with(server: &Process, receiver: &Receiver, endpoint: Value) -> Self {
        let api = server.api();
        let tenant = api.tenant().await;
        let endpoint = api.endpoint(&tenant, &receiver.url(), endpoint).await;
        Self { api, tenant, endpoint }
    }

    fn event(&self) -> Value {
        Api::event(&self.tenant, json!({}))
    }

    /// Gives the `webhook_key`, once the first attempt has ended.
    async fn publish(&self) -> String {
        key_in(&self.api.post("/v1/events", self.event()).await.expect(201))
    }

    /// Gives the keys of `count` webhooks that are left for a worker.
    async fn queue(&self, count: usize) -> Vec<String> {
        let batch = self.api.post("/v1/events/batch", json!({"events": vec![self.event(); count]})).await.expect(202);
        batch.list("data").iter().map(key_in).collect()
    }

    /// Starts a synchronous publish that may never be answered. Aborting the task hangs up.
    fn begin_publish(&self) -> tokio::task::JoinHandle<reqwest::Result<Answer>> {
        let request = self.api.request(reqwest::Method::POST, "/v1/events").json(&self.event());
        tokio::spawn(async { Answer::read(request.send().await?).await })
    }

    async fn key_of(&self, request: &Request) -> String {
        self.api.webhooks(&[("event_id", request.event_id())]).await[0].text("webhook_key").to_owned()
    }

    async fn wait_until_sent(&self, keys: &[String]) {
        for key in keys {
            self.api.wait_for_status(key, "sent").await;
        }
    }
}

fn key_in(event: &Value) -> String {
    event["webhooks"][0].text("webhook_key").to_owned()
}

/// An `api` on a new stack, and no worker yet.
async fn lone_api() -> (Stack, Process) {
    let stack = Stack::new().await;
    stack.migrate().await;
    let api = stack.api().await;
    (stack, api)
}

async fn wait_for_metric(process: &Process, name: &str, labels: &[(&str, &str)], value: f64) {
    let what = format!("{name}{labels:?} to be {value}");
    until(&what, async || process.metrics().await.sum(name, labels) == value).await;
}

async fn wait_for_readiness(process: &Process, status: u16) {
    let ops = process.ops();
    until(&format!("/readyz to say {status}"), async || ops.get("/readyz").await.status == status).await;
}

/// The second request came no sooner than `gap` seconds after the first was answered.
#[track_caller]
fn assert_not_early(first: &Request, second: &Request, gap: u32) {
    assert_eq!(first.event_id(), second.event_id());
    let waited = second.arrived - first.ended.unwrap();
    assert!(waited.as_secs_f64() >= gap.into(), "retried after {waited:?}, with a gap of {gap} s");
}
