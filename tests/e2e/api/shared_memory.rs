//! No tenant can take the memory that others' bodies, pages and routes need.

use carteiro_testkit::{Api, Fields, Receiver, Scene, eventually};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

const MIB: usize = 1 << 20;

/// Sends the start of a request, on a socket that takes little of the answer until it is read.
async fn begin(api: &Api, line: &str, rest: &str) -> TcpStream {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(64 << 10).unwrap();
    let mut stream = socket.connect(api.url.trim_start_matches("http://").parse().unwrap()).await.unwrap();
    let key = api.bearer();
    let request =
        format!("{line} HTTP/1.1\r\nhost: carteiro\r\nconnection: close\r\nauthorization: Bearer {key}\r\n{rest}");
    stream.write_all(request.as_bytes()).await.unwrap();
    stream
}

/// Each promises 1 MiB, and sends 20 KiB of it.
async fn stalled_uploads(api: &Api, path: &str, count: usize) -> Vec<TcpStream> {
    let mut streams = Vec::new();
    for _ in 0..count {
        let start = format!("content-length: {MIB}\r\n\r\n{}", " ".repeat(20 << 10));
        streams.push(begin(api, &format!("POST {path}"), &start).await);
    }
    streams
}

async fn status_of(stream: &mut TcpStream) -> u16 {
    let mut start = [0; "HTTP/1.1 200".len()];
    stream.read_exact(&mut start).await.unwrap();
    str::from_utf8(&start).unwrap().trim_start_matches("HTTP/1.1 ").parse().unwrap()
}

fn data_of(bytes: usize) -> Value {
    json!({"event_type": "order.paid", "event_data": {"text": "x".repeat(bytes)}})
}

#[tokio::test]
async fn stalled_previews_use_up_only_their_own_tenants_share() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let greedy = scene.api.tenant().await;
    let preview = format!("{}/preview", scene.api.endpoint(&greedy, &scene.receiver.url(), json!({})).await.path);
    let (greedy, neighbour) =
        (scene.api.as_role("admin", &greedy).await, scene.api.as_role("admin", &scene.tenant).await);
    let _stalled = (stalled_uploads(&greedy, &preview, 25).await, stalled_uploads(&scene.api, &preview, 25).await);

    let refusal = async || Some(greedy.post(&preview, data_of(100_000)).await).filter(|answer| answer.status != 200);
    let refusal = eventually("its share to be used up", refusal).await;

    assert_eq!(refusal.header("retry-after"), Some("1"));
    refusal.expect_error(429, "over its share of upload_memory");
    scene.publish_with(data_of(100_000)).await;
    neighbour.post(&format!("{}/preview", scene.endpoint.path), data_of(100_000)).await.expect(200);
    let labels = [("resource", "upload_memory"), ("status", "429")];
    assert!(scene.server.metrics().await.sum("carteiro_api_refusals_total", &labels) >= 1.0);
}

#[tokio::test]
async fn stalled_publishes_hold_up_no_other_and_can_still_be_finished() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let mut stalled = stalled_uploads(&scene.api, "/v1/events", 25).await;

    scene.publish_with(data_of(100_000)).await;

    let event = Api::event(&scene.tenant, json!({})).to_string();
    let padding = " ".repeat(MIB - (20 << 10) - event.len());
    stalled[0].write_all([padding, event].concat().as_bytes()).await.unwrap();
    assert_eq!(status_of(&mut stalled[0]).await, 201);
}

#[tokio::test]
async fn slow_readers_of_large_pages_hold_up_only_their_own_tenant() {
    let scene = Scene::with(&[], json!({"event_types": ["none"]}), Receiver::start(200).await).await;
    let greedy = scene.api.tenant().await;
    for tenant in [[&greedy; 8].as_slice(), &[&scene.tenant]].concat() {
        scene.api.publish(tenant, data_of(1_000_000)).await.expect(201);
    }
    let (greedy, neighbour) =
        (scene.api.as_role("member", &greedy).await, scene.api.as_role("member", &scene.tenant).await);
    let mut first = begin(&greedy, "GET /v1/events", "\r\n").await;
    assert_eq!(status_of(&mut first).await, 200);
    let mut others = Vec::new();
    for _ in 0..3 {
        let mut answered = begin(&greedy, "GET /v1/events", "\r\n").await;
        assert_eq!(status_of(&mut answered).await, 200);
        others.push(answered);
    }
    for _ in 0..30 {
        others.push(begin(&greedy, "GET /v1/events", "\r\n").await);
    }

    assert_eq!(neighbour.get("/v1/feed").await.expect(200).list("data").len(), 1);

    drop(others);
    let mut page = Vec::new();
    first.read_to_end(&mut page).await.unwrap();
    assert!(page.ends_with(b"\r\n0\r\n\r\n"), "the neighbour waited until a slow page was cut");
}

#[tokio::test]
async fn a_tenant_with_large_settings_stays_in_memory_and_pushes_no_other_out() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let (large, sql) = (scene.api.tenant().await, scene.stack.sql().await);
    let endpoint = scene.api.endpoint(&large, &scene.receiver.url(), json!({})).await;
    let enlarge = "UPDATE carteiro.endpoints
                   SET event_types = event_types || ARRAY(SELECT lpad(n::text, 5000, 'x') FROM generate_series(1, 1000) n)
                   WHERE endpoint_key::text = $1";
    sql.execute(enlarge, &[&endpoint.key]).await.unwrap();
    let webhooks = async |tenant: &str| scene.api.publish(tenant, json!({})).await.expect(201).list("webhooks").len();
    assert_eq!((webhooks(&scene.tenant).await, webhooks(&large).await), (1, 1));

    // With no trigger there is no new version, so only a tenant that is read again would lose its route.
    let unsubscribe = "SET session_replication_role = replica; UPDATE carteiro.endpoints SET event_types = '{none}'";
    sql.batch_execute(unsubscribe).await.unwrap();

    for tenant in [&large, &large, &large, &scene.tenant] {
        assert_eq!(webhooks(tenant).await, 1);
    }
    scene.api.patch(&endpoint.path, json!({"description": "a new version"})).await.expect(200);
    assert_eq!(webhooks(&large).await, 0);
}
