//! The demo's tenant, receivers and history, made through the API. Each step is skipped if an earlier run did it.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, ensure};
use axum::Router;
use reqwest::{Client, Method, StatusCode};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::time::sleep;
use url::Url;

use super::folder::{Folder, write_whole};

const ACCEPTED_SAMPLE: &str = "sample.invoice_paid";

pub struct Demo<'a> {
    pub url: String,
    pub key: &'a str,
    client: Client,
    folder: &'a Folder,
}

pub struct Tenant {
    pub tenant_key: String,
    pub dashboard_link: String,
}

/// An endpoint, and the socket that its URL names.
struct Endpoint {
    path: String,
    socket: TcpListener,
    is_new: bool,
}

impl<'a> Demo<'a> {
    pub fn new(api: SocketAddr, key: &'a str, folder: &'a Folder) -> anyhow::Result<Self> {
        let client = Client::builder().no_proxy().tls_certs_only([]).build()?;
        Ok(Self { url: format!("http://{api}"), key, client, folder })
    }

    /// The receivers go on until the process ends.
    pub async fn prepare(&self) -> anyhow::Result<Tenant> {
        let tenant = match self.find("/v1/tenants/demo").await? {
            Some(tenant) => tenant,
            None => self.post("/v1/tenants", json!({"name": "Demo", "alias": "demo"})).await?,
        };
        let tenant_key = text(&tenant, "tenant_key")?;
        // The samples come first, or the receiver would be sent them too.
        self.samples(&tenant_key).await?;
        let fields = json!({"tenant_key": tenant_key, "description": "The demo receiver"});
        let receiver = self.endpoint("dev-receiver.endpoint", fields).await?;
        tokio::spawn(carteiro_client::print_webhooks(receiver.socket, self.folder.secrets.webhook_secret.clone()));
        let link = json!({"tenant_key": tenant_key, "role": "owner", "user": "demo"});
        let dashboard_link = text(&self.post("/v1/dashboard-links", link).await?, "url")?;
        Ok(Tenant { tenant_key, dashboard_link })
    }

    /// One webhook in each status, on an endpoint that wants only `sample.*` events.
    async fn samples(&self, tenant_key: &str) -> anyhow::Result<()> {
        if self.find("/v1/profiles/samples").await?.is_none() {
            let profile = json!({
                "name": "samples", "timeout_seconds": 10, "signature": "jwt", "gaps_seconds": [604_800],
                "overrides": {"sample.payment_refused": {"gaps_seconds": []}},
            });
            self.post("/v1/profiles", profile).await?;
        }
        let fields = json!({
            "tenant_key": tenant_key, "description": "Samples of each status", "profile": "samples",
            "event_types": ["sample.*"],
        });
        let Endpoint { path, socket, is_new } = self.endpoint("dev-samples.endpoint", fields).await?;
        tokio::spawn(axum::serve(socket, Router::new().fallback(answer_a_sample)).into_future());
        if !is_new {
            return Ok(());
        }
        let publish = |event_type: &str, data: Value| {
            self.post("/v1/events", json!({"tenant_key": tenant_key, "event_type": event_type, "event_data": data}))
        };
        publish(ACCEPTED_SAMPLE, json!({"invoice": "2041", "amount": "189.90", "currency": "BRL"})).await?;
        publish("sample.payment_refused", json!({"invoice": "2042", "reason": "insufficient_funds"})).await?;
        publish("sample.invoice_overdue", json!({"invoice": "2043", "days": 3})).await?;
        self.call(Method::PATCH, &path, Some(json!({"disabled": true}))).await?;
        publish("sample.invoice_issued", json!({"invoice": "2044", "amount": "42.00", "currency": "BRL"})).await?;
        Ok(())
    }

    /// The endpoint whose key is in `key_file`, or else a new one with these fields. It keeps its port if that is free.
    async fn endpoint(&self, key_file: &str, mut fields: Value) -> anyhow::Result<Endpoint> {
        let key_file = self.folder.path.join(key_file);
        let path_of = |key: &str| format!("/v1/endpoints/{}", key.trim());
        let known = match std::fs::read_to_string(&key_file) {
            Ok(key) => self.find(&path_of(&key)).await?,
            Err(_) => None,
        };
        let last_url = known.as_ref().and_then(|endpoint| Url::parse(endpoint["url"].as_str()?).ok());
        let last_port = last_url.as_ref().and_then(Url::port).unwrap_or(0);
        let socket = match TcpListener::bind((Ipv4Addr::LOCALHOST, last_port)).await {
            Ok(socket) => socket,
            Err(_) => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?,
        };
        let url = format!("http://{}/webhooks", socket.local_addr()?);
        if let Some(endpoint) = known {
            let path = path_of(&text(&endpoint, "endpoint_key")?);
            if endpoint["url"] != url {
                self.call(Method::PATCH, &path, Some(json!({"url": url}))).await?;
            }
            return Ok(Endpoint { path, socket, is_new: false });
        }
        fields["url"] = url.into();
        fields["secret"] = self.folder.secrets.webhook_secret.as_str().into();
        let key = text(&self.post("/v1/endpoints", fields).await?, "endpoint_key")?;
        write_whole(&key_file, &key)?;
        Ok(Endpoint { path: path_of(&key), socket, is_new: true })
    }

    async fn find(&self, path: &str) -> anyhow::Result<Option<Value>> {
        self.call(Method::GET, path, None).await
    }

    async fn post(&self, path: &str, body: Value) -> anyhow::Result<Value> {
        self.call(Method::POST, path, Some(body)).await?.with_context(|| format!("POST {path} was answered 404"))
    }

    /// `None` for a 404. It waits out the 503s of a server that is still migrating.
    async fn call(&self, method: Method, path: &str, body: Option<Value>) -> anyhow::Result<Option<Value>> {
        loop {
            let mut request = self.client.request(method.clone(), format!("{}{path}", self.url)).bearer_auth(self.key);
            if let Some(body) = &body {
                request = request.json(body);
            }
            let answer = request.send().await?;
            match answer.status() {
                StatusCode::SERVICE_UNAVAILABLE => sleep(Duration::from_millis(200)).await,
                StatusCode::NOT_FOUND => return Ok(None),
                status => {
                    let text = answer.text().await?;
                    ensure!(status.is_success(), "{method} {path} was answered {status}: {text}");
                    return Ok(Some(serde_json::from_str(&text)?));
                }
            }
        }
    }
}

async fn answer_a_sample(body: String) -> StatusCode {
    if body.contains(ACCEPTED_SAMPLE) { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
}

fn text(answer: &Value, field: &str) -> anyhow::Result<String> {
    Ok(answer[field].as_str().with_context(|| format!("an answer has no {field}"))?.to_owned())
}
