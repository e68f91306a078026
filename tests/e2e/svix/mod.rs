//! The Svix-style API, and the importer.

mod access;
mod client_forms;
mod clients;
mod delivery;
mod held_imports;
mod idempotency;
mod import;
mod jobs;
mod lists;
mod management;
mod messages;
mod portal_links;
mod reconciling;
mod resending;
mod stand_in;
mod tags;

use carteiro_testkit::{Api, Fields, Process, Receiver, Stack};
use serde_json::{Value, json};

/// The application "acme", and its endpoint "main".
const APP: &str = "/app/acme";
const MAIN: &str = "/app/acme/endpoint/main";

struct Scene {
    stack: Stack,
    server: Process,
    /// The operator, under `/v1` and under Svix's `/api/v1`.
    api: Api,
    svix: Api,
    receiver: Receiver,
}

impl Scene {
    async fn empty() -> Self {
        let stack = Stack::new().await;
        let (server, receiver) = tokio::join!(stack.serve(), Receiver::start(200));
        let api = server.api();
        Self { svix: under_svix(&api), api, stack, server, receiver }
    }

    async fn start() -> Self {
        let scene = Self::empty().await;
        scene.svix.post("/app", json!({"name": "Acme", "uid": "acme"})).await.expect(201);
        scene.endpoint("main", json!({"description": "ERP"})).await;
        scene
    }

    /// Its requests go to `/hook/UID`.
    async fn endpoint(&self, uid: &str, mut fields: Value) -> Value {
        (fields["uid"], fields["url"]) = (uid.into(), format!("{}/{uid}", self.receiver.url()).into());
        self.svix.post("/app/acme/endpoint", fields).await.expect(201)
    }

    /// Gives the message's id.
    async fn publish(&self, fields: Value) -> String {
        self.svix.post("/app/acme/msg", message(fields)).await.expect(202).text("id").to_owned()
    }

    /// One member of each row of a list.
    async fn listed(&self, path: &str, member: &str) -> Vec<Value> {
        carteiro_testkit::column(self.svix.get(path).await.expect(200).list("data"), member)
    }

    /// The path of the endpoint "main" under `/v1`.
    async fn main_under_v1(&self) -> String {
        let endpoints = self.api.get("/v1/endpoints?tenant_key=acme").await.expect(200);
        format!("/v1/endpoints/{}", endpoints.list("data").last().unwrap().text("endpoint_key"))
    }
}

fn under_svix(api: &Api) -> Api {
    let mut svix = api.clone();
    svix.url += "/compat/svix/api/v1";
    svix
}

fn message(fields: Value) -> Value {
    let mut message = json!({"eventType": "invoice.paid", "payload": {"invoice": 1}});
    message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    message
}
