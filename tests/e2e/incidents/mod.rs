//! Getting through an incident: catching up, jobs, pauses, and telling people.

mod backfills;
mod cancellations;
mod catching_up;
mod empty_filters;
mod jobs;
pub mod mail;
mod pauses;
mod prefixes;

use carteiro_testkit::{Api, Fields, eventually};
use serde_json::{Value, json};

/// Starts a job, and gives it once it is done.
pub async fn run_job(api: &Api, path: &str, body: Value) -> Value {
    wait_for_job(api, api.post(path, body).await.expect(202).text("job_key")).await
}

pub async fn wait_for_job(api: &Api, key: &str) -> Value {
    let done =
        async || Some(api.get(&format!("/v1/jobs/{key}")).await.expect(200)).filter(|job| job["state"] == "done");
    eventually("the job to be done", done).await
}

/// Gives the path that lifts it.
pub async fn pause(api: &Api, mut fields: Value) -> String {
    fields["reason"] = "a test".into();
    format!("/v1/pauses/{}", api.post("/v1/pauses", fields).await.expect(201).text("pause_key"))
}

/// Publishes up to 1,000 events like this one, and gives the key of each one's first webhook.
pub async fn publish_many(api: &Api, tenant: &str, count: usize, fields: Value) -> Vec<String> {
    let batch =
        api.post("/v1/events/batch", json!({"events": vec![Api::event(tenant, fields); count]})).await.expect(202);
    let first = |event: &Value| Some(event.list("webhooks").first()?.text("webhook_key").to_owned());
    batch.list("data").iter().filter_map(first).collect()
}

pub async fn count(api: &Api, filters: &[(&str, &str)]) -> u64 {
    let page = api.query("/v1/webhooks", &[filters, &[("page_size", "1")]].concat()).await.expect(200);
    page["pagination"]["total_rows"].as_u64().unwrap()
}
