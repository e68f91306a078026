//! The noise that a tenant can make through the API.

use std::time::Duration;

use anyhow::{Context, Result};
use carteiro_testkit::Stack;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::sleep;
use tokio_postgres::Client;

use super::tenant::{Answered, SECOND, Tenant, send};
use crate::driver::event_data;

const LARGEST_PREVIEW_BYTES: usize = 1280 << 10;
const LARGE_EVENT_BYTES: usize = 1_000_000;
/// More than the sockets' buffers can take of a page.
const LARGE_PAGE_EVENTS: usize = 15;
/// No event has this text, so a search for it reads them all.
const ABSENT_TEXT: &str = "never-written";

impl Tenant {
    pub async fn stall_uploads(&self) -> Result<()> {
        let target = format!("POST /v1/endpoints/{}/preview", self.flow.route().endpoint_key);
        let headers = format!("content-type: application/json\r\ncontent-length: {LARGEST_PREVIEW_BYTES}\r\n");
        let upload = async || {
            let mut stream = self.send_head(&target, &headers).await?;
            stream.write_all(br#"{"event_type":"stalled","#).await?;
            start_of_answer(&mut stream).await
        };
        self.at_once(20, async || self.count("stalled uploads", upload()).await).await
    }

    pub async fn read_rare_feed(&self) -> Result<()> {
        let read = || send(self.admin.request(Method::GET, "/v1/feed?event_type=rare"));
        self.each_second(50, async || self.count("reads of the feed", read()).await).await
    }

    pub async fn search(&self) -> Result<()> {
        self.count("searches", send(self.admin.request(Method::GET, &format!("/v1/webhooks?q={ABSENT_TEXT}")))).await
    }

    /// One more than a page, so that the list need not look past them.
    pub async fn add_large_events(&self) -> Result<()> {
        for _ in 0..=LARGE_PAGE_EVENTS {
            let data: Value = serde_json::from_str(&event_data(LARGE_EVENT_BYTES))?;
            self.operator.publish(self.key(), json!({"event_type": "large", "event_data": data})).await.expect(201);
        }
        Ok(())
    }

    /// Needs [`Tenant::add_large_events`]. Each reader takes 1 KiB a second.
    pub async fn read_slowly(&self) -> Result<()> {
        let target = format!("GET /v1/events?event_type=large&cursor=&page_size={LARGE_PAGE_EVENTS}");
        let read = async || {
            let mut stream = self.send_head(&target, "connection: close\r\n").await?;
            self.count("slow reads", start_of_answer(&mut stream)).await?;
            while stream.read(&mut [0; 1024]).await.is_ok_and(|bytes| bytes > 0) {
                sleep(SECOND).await;
            }
            Ok(())
        };
        self.each_second(1, read).await
    }

    /// Each searches the whole history, and replays nothing.
    pub async fn start_jobs(&self) -> Result<()> {
        let (admin, body) = (self.admin.asynchronous(), json!({"q": ABSENT_TEXT}));
        let start = || send(admin.request(Method::POST, "/v1/replays").json(&body));
        self.spaced(400, Duration::from_millis(5), async || self.count("jobs", start()).await).await
    }

    /// Locks the oldest webhooks of its history, until the connection is dropped.
    pub async fn lock_history(&self, stack: &Stack) -> Result<Client> {
        let sql = stack.sql().await;
        let lock = "SELECT FROM carteiro.webhooks WHERE endpoint_id = ANY ($1) ORDER BY id LIMIT 2000 FOR UPDATE";
        sql.batch_execute("BEGIN").await?;
        sql.execute(lock, &[&self.flow.endpoint_ids(&sql).await?]).await?;
        Ok(sql)
    }

    /// Two at once, each of which is answered only when it is done.
    pub async fn replay_history(&self) -> Result<()> {
        let body = json!({"endpoint_key": self.flow.route().endpoint_key});
        let replay = || send(self.admin.request(Method::POST, "/v1/replays").json(&body));
        self.at_once(2, async || self.count("replays", replay()).await).await
    }

    /// On a bare socket, since an HTTP client would neither stall nor read slowly. Each line of `headers` has its ending.
    async fn send_head(&self, method_and_path: &str, headers: &str) -> Result<TcpStream> {
        let mut stream = TcpStream::connect(self.flow.publisher.replica()?).await?;
        let key = self.admin.bearer();
        let head =
            format!("{method_and_path} HTTP/1.1\r\nhost: carteiro\r\nauthorization: Bearer {key}\r\n{headers}\r\n");
        stream.write_all(head.as_bytes()).await?;
        Ok(stream)
    }
}

async fn start_of_answer(stream: &mut TcpStream) -> Result<Answered> {
    let mut buffer = [0; 1024];
    let length = stream.read(&mut buffer).await?;
    let text = String::from_utf8_lossy(&buffer[..length]).into_owned();
    Ok((text.split(' ').nth(1).context("the server hung up with no answer")?.parse()?, text))
}
