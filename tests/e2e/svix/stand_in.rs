//! A stand-in for the part of a Svix server that the importer reads, written from Svix's OpenAPI document.

use std::sync::{Arc, Mutex};

use carteiro_testkit::{Receiver, Reply, Request};
use serde_json::{Value, json};

pub const TOKEN: &str = "testsk_the-token-for-svix";
const PAGE: usize = 2;
/// The members that have paths of their own, and are not in a list.
const PARTS: [&str; 10] =
    ["endpoint", "secret", "headers", "transformation", "oauth", "oauth-config", "mtls", "ca", "attempt", "msg"];

pub struct StandIn {
    server: Receiver,
    /// `event-type` and `app`. An application also has `endpoint`, and an endpoint `secret`, `headers` and the
    /// other [`PARTS`]: each as its own path gives it. A number there is the status with which that path fails.
    pub data: Arc<Mutex<Value>>,
}

impl StandIn {
    /// It answers its third request with 429.
    pub async fn start(data: Value) -> Self {
        let data = Arc::new(Mutex::new(data));
        let held = data.clone();
        Self { server: Receiver::with(move |request| reply(&held.lock().unwrap(), request)).await, data }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.address())
    }
}

fn name(item: &Value) -> &Value {
    item.get("id").unwrap_or(&item["name"])
}

fn reply(data: &Value, request: &Request) -> Reply {
    if request.header("authorization") != Some(&format!("Bearer {TOKEN}")) || request.method != "GET" {
        return Reply::status(401);
    }
    if request.index == 2 {
        return Reply::status(429).header("retry-after", "1");
    }
    let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
    let parameter = |name: &str| query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
    let found = path.trim_start_matches("/api/v1/").split('/').try_fold(data, |within, step| match within {
        Value::Array(list) => list.iter().find(|item| name(item) == step),
        object => object.get(step),
    });
    let body = match found {
        None => return Reply::status(404),
        Some(Value::Number(status)) => return Reply::status(status.as_u64().unwrap() as u16),
        Some(Value::Array(list)) => {
            let start =
                parameter("iterator").map_or(0, |past| list.iter().position(|item| name(item) == past).unwrap() + 1);
            let listed =
                list[start..].iter().filter(|item| item["archived"] != true || parameter("include_archived").is_some());
            let mut page: Vec<_> = listed.take(PAGE).cloned().collect();
            for item in page.iter_mut().filter_map(Value::as_object_mut) {
                item.retain(|member, _| !PARTS.contains(&member.as_str()));
                item.retain(|member, _| member != "schemas" || parameter("with_content").is_some());
            }
            json!({"iterator": page.last().map(name), "done": start + PAGE >= list.len(), "data": page})
        }
        Some(object) => object.clone(),
    };
    Reply::status(200).header("content-type", "application/json").body(body.to_string())
}
