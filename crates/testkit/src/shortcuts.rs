//! Everyday calls of the API. Those that give no [`Answer`] panic unless they succeed.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::{Answer, Api, Fields, WAIT_TIMEOUT};

#[derive(Clone, Debug)]
pub struct Endpoint {
    pub key: String,
    pub secret: String,
    /// `/v1/endpoints/KEY`
    pub path: String,
}

fn merged(mut base: Value, more: Value) -> Value {
    for (name, value) in more.as_object().into_iter().flatten() {
        base[name] = value.clone();
    }
    base
}

impl Api {
    /// Gives the `tenant_key`.
    pub async fn tenant(&self) -> String {
        self.post("/v1/tenants", json!({"name": "Acme"})).await.expect(201).text("tenant_key").to_owned()
    }

    /// A client with a new key of one of a tenant's roles.
    pub async fn as_role(&self, role: &str, tenant: &str) -> Self {
        let key = self.post("/v1/keys", json!({"role": role, "tenant_key": tenant})).await.expect(201);
        self.with_key(key.text("key"))
    }

    /// A profile with a 60 s timeout and no retries, unless `fields` say otherwise. Gives its name.
    pub async fn profile(&self, fields: Value) -> String {
        let name = format!("p{:08x}", rand::random::<u32>());
        let profile = merged(json!({"name": name, "timeout_seconds": 60, "gaps_seconds": []}), fields);
        self.post("/v1/profiles", profile).await.expect(201).text("name").to_owned()
    }

    /// `fields` are any more, as in `json!({"profile": "malvo"})`.
    pub async fn endpoint(&self, tenant: &str, url: &str, fields: Value) -> Endpoint {
        let endpoint = merged(json!({"tenant_key": tenant, "url": url}), fields);
        let endpoint = self.post("/v1/endpoints", endpoint).await.expect(201);
        let key = endpoint.text("endpoint_key").to_owned();
        Endpoint { path: format!("/v1/endpoints/{key}"), key, secret: endpoint.text("secret").to_owned() }
    }

    /// Publishes an `order.paid` with a little data, unless `fields` say otherwise.
    pub async fn publish(&self, tenant: &str, fields: Value) -> Answer {
        self.post("/v1/events", Self::event(tenant, fields)).await
    }

    /// The body that [`Api::publish`] posts, for a batch.
    pub fn event(tenant: &str, fields: Value) -> Value {
        merged(json!({"tenant_key": tenant, "event_type": "order.paid", "event_data": {"order": 1}}), fields)
    }

    /// A client whose publishes say `Prefer: respond-async`.
    pub fn asynchronous(&self) -> Self {
        self.with_header("prefer", "respond-async")
    }

    pub async fn webhook(&self, key: &str) -> Value {
        self.get(&format!("/v1/webhooks/{key}")).await.expect(200)
    }

    /// The first page of the history.
    pub async fn webhooks(&self, filters: &[(&str, &str)]) -> Vec<Value> {
        self.query("/v1/webhooks", filters).await.expect(200).list("data").to_vec()
    }

    pub async fn attempts(&self, key: &str) -> Vec<Value> {
        self.get(&format!("/v1/webhooks/{key}/attempts")).await.expect(200).list("data").to_vec()
    }

    pub async fn resend(&self, key: &str) -> Answer {
        self.put(&format!("/v1/webhooks/{key}/resend")).await
    }

    pub async fn redeliver(&self, key: &str) -> Answer {
        self.post(&format!("/v1/webhooks/{key}/redeliver"), Value::Null).await
    }

    pub async fn cancel(&self, key: &str) -> Answer {
        self.post(&format!("/v1/webhooks/{key}/cancel"), Value::Null).await
    }

    pub async fn wait_for_status(&self, key: &str, status: &str) -> Value {
        self.wait_for_webhook(key, |webhook| webhook["status"] == status).await
    }

    /// Gives the webhook once `condition` holds. It outwaits a 503, and shows the last answer if it gives up.
    pub async fn wait_for_webhook(&self, key: &str, condition: impl Fn(&Value) -> bool) -> Value {
        let start = Instant::now();
        loop {
            let answer = self.get(&format!("/v1/webhooks/{key}")).await;
            if answer.status == 200 && condition(&answer.json) {
                return answer.json;
            }
            assert!(start.elapsed() < WAIT_TIMEOUT, "waited in vain for this webhook to change: {:.2000}", answer.text);
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}
