//! An operator who, like the publishers, asks again until some replica answers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use carteiro_testkit::{Answer, Api};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::Publisher;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(40);
const GIVE_UP_AFTER: Duration = Duration::from_secs(120);
const PAUSE: Duration = Duration::from_millis(250);

pub struct Operator {
    api: Api,
    /// It knows where the replicas are.
    publisher: Arc<Publisher>,
}

impl Operator {
    pub fn new(api: Api, publisher: Arc<Publisher>) -> Self {
        Self { api, publisher }
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        self.call(Method::GET, path, Value::Null).await
    }

    pub async fn call(&self, method: Method, path: &str, body: Value) -> Result<Value> {
        let (mut api, start) = (self.api.clone(), Instant::now());
        while start.elapsed() < GIVE_UP_AFTER {
            api.url = format!("http://{}", self.publisher.replica()?);
            let request = api.request(method.clone(), path).timeout(ANSWER_TIMEOUT);
            let request = if body.is_null() { request } else { request.json(&body) };
            match async { Answer::read(request.send().await?).await }.await {
                Ok(Answer { status: 200..300, json, .. }) => return Ok(json),
                // A try whose answer was lost has deleted it.
                Ok(Answer { status: 404, json, .. }) if method == Method::DELETE => return Ok(json),
                Ok(Answer { status: 409 | 429 | 503, .. }) | Err(_) => sleep(PAUSE).await,
                Ok(Answer { status, text, .. }) => bail!("{method} {path} was answered {status}: {text}"),
            }
        }
        bail!("{method} {path} did not succeed in {GIVE_UP_AFTER:?}")
    }

    /// `scope` holds a `tenant_key`, an `event_type` or both.
    pub async fn pause(&self, mut scope: Value) -> Result<()> {
        scope["reason"] = "A drill".into();
        self.call(Method::POST, "/v1/pauses", scope).await.map(drop)
    }

    /// Lifts all the pauses of a tenant, since a repeated request may have made two.
    pub async fn lift(&self, tenant_key: &str) -> Result<()> {
        let pauses = self.get(&format!("/v1/pauses?tenant_key={tenant_key}")).await?;
        for pause in pauses["data"].as_array().context("a list of pauses has no data")? {
            let key = pause["pause_key"].as_str().context("a pause has no key")?;
            self.call(Method::DELETE, &format!("/v1/pauses/{key}"), Value::Null).await?;
        }
        Ok(())
    }

    pub async fn change(&self, endpoint_key: &str, field: &str, value: Value) -> Result<()> {
        self.call(Method::PATCH, &format!("/v1/endpoints/{endpoint_key}"), json!({field: value})).await.map(drop)
    }

    /// Starts a job, waits until it is done, and gives how many rows it processed.
    pub async fn job(&self, path: &str, body: Value) -> Result<u64> {
        let asynchronous = Self::new(self.api.asynchronous(), self.publisher.clone());
        let started = asynchronous.call(Method::POST, path, body).await?;
        let path = format!("/v1/jobs/{}", started["job_key"].as_str().context("a job has no key")?);
        let (mut last, mut progressed) = (Value::Null, Instant::now());
        loop {
            let job = self.get(&path).await?;
            if job["state"] != "running" {
                ensure!(job["state"] == "done", "a job ended undone: {job}");
                return job["processed"].as_u64().context("a job has no count");
            }
            if job != last {
                (last, progressed) = (job, Instant::now());
            }
            ensure!(progressed.elapsed() < GIVE_UP_AFTER, "a job has stalled: {last}");
            sleep(PAUSE).await;
        }
    }
}
