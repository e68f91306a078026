//! A client of the HTTP API. Its shortcuts for everyday objects are in `shortcuts`.

use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Body, Method, RequestBuilder};
use serde_json::Value;

use crate::certificates::crypto_provider;
use crate::{Answer, WAIT_TIMEOUT};

/// A plain HTTP client that uses no proxy and follows no redirect.
pub fn http() -> reqwest::Client {
    let _ = crypto_provider().install_default();
    let builder = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    builder.tls_certs_only([]).timeout(WAIT_TIMEOUT * 2).build().expect("an HTTP client")
}

/// Clones share their connections.
#[derive(Clone)]
pub struct Api {
    /// `http://HOST:PORT`
    pub url: String,
    headers: HeaderMap,
    http: reqwest::Client,
}

impl Api {
    /// With no key.
    pub fn new(url: &str) -> Self {
        Self { url: url.to_owned(), headers: HeaderMap::new(), http: http() }
    }

    pub fn with_key(&self, key: &str) -> Self {
        self.with_header("authorization", &format!("Bearer {key}"))
    }

    pub fn with_header(&self, name: &str, value: &str) -> Self {
        let mut api = self.clone();
        let value = HeaderValue::from_bytes(value.as_bytes()).expect("a header value");
        api.headers.insert(HeaderName::try_from(name).expect("a header name"), value);
        api
    }

    /// The same key and headers, at another replica.
    pub fn at(&self, replica: &Self) -> Self {
        Self { url: replica.url.clone(), ..self.clone() }
    }

    pub fn bearer(&self) -> &str {
        let header = self.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        header.and_then(|value| value.strip_prefix("Bearer ")).expect("a client with a key")
    }

    /// For a request that the other methods cannot make, or that may get no answer.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url)).headers(self.headers.clone())
    }

    /// A null `body` is none.
    pub async fn call(&self, method: Method, path: &str, body: Value) -> Answer {
        let request = self.request(method, path);
        send(if body.is_null() { request } else { request.json(&body) }).await
    }

    pub async fn get(&self, path: &str) -> Answer {
        self.call(Method::GET, path, Value::Null).await
    }

    /// Percent-encodes the query.
    pub async fn query(&self, path: &str, query: &[(&str, &str)]) -> Answer {
        send(self.request(Method::GET, path).query(query)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        self.call(Method::POST, path, body).await
    }

    /// Posts these very bytes as JSON.
    pub async fn post_raw(&self, path: &str, body: impl Into<Body>) -> Answer {
        send(self.request(Method::POST, path).header(CONTENT_TYPE, "application/json").body(body)).await
    }

    pub async fn put(&self, path: &str) -> Answer {
        self.call(Method::PUT, path, Value::Null).await
    }

    pub async fn patch(&self, path: &str, body: Value) -> Answer {
        self.call(Method::PATCH, path, body).await
    }

    pub async fn delete(&self, path: &str) -> Answer {
        self.call(Method::DELETE, path, Value::Null).await
    }
}

async fn send(request: RequestBuilder) -> Answer {
    Answer::read(request.send().await.expect("an answer")).await.expect("the whole answer")
}
