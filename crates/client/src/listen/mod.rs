//! `carteiro listen`: a receiver on loopback that prints what it gets.

mod signatures;

use std::collections::BTreeMap;
use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use carteiro_core::HmacHeader;
use chrono::{SecondsFormat, Utc};
use serde::Serialize;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use self::signatures::{Delivery, Verdict};
use crate::{Finding, interruption, terminal};

#[derive(clap::Args)]
pub struct Listen {
    /// The port on 127.0.0.1. 0 takes any free one
    #[arg(long, default_value_t = 9000, value_name = "N")]
    port: u16,
    /// The endpoint's secret or its whpk_ public key, to check signatures with. Give it twice during a rotation
    #[arg(long = "secret", alias = "public-key", value_name = "S", allow_hyphen_values = true)]
    secrets: Vec<String>,
    /// A profile's hmac, as JSON. Stripe's, GitHub's, Shopify's and Slack's are known without it
    #[arg(long, value_name = "JSON", value_parser = hmac)]
    hmac: Option<Box<HmacHeader>>,
    /// Answer this to everything [default: 200, or 401 if a signature fails]
    #[arg(long, value_name = "CODE", value_parser = clap::value_parser!(u16).range(200..600))]
    status: Option<u16>,
    /// Print each webhook as one line of JSON
    #[arg(long)]
    json: bool,
}

fn hmac(json: &str) -> Result<Box<HmacHeader>> {
    let scheme: HmacHeader = serde_json::from_str(json)?;
    scheme.check()?;
    Ok(Box::new(scheme))
}

struct Receiver {
    options: Listen,
    /// A receiver that can no longer print must stop, and not go on accepting webhooks unseen.
    broken_output: mpsc::Sender<io::Error>,
}

#[derive(Serialize)]
struct Received {
    received_at: String,
    method: String,
    target: String,
    status: u16,
    signatures: BTreeMap<String, Verdict>,
    headers: BTreeMap<String, String>,
    /// As text, because a signature covers these very bytes.
    body: String,
}

impl Listen {
    pub(crate) async fn run(self) -> Result<Finding> {
        let interrupted = interruption::catch()?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port)).await;
        let listener =
            listener.with_context(|| format!("cannot listen on port {}; choose another with --port", self.port))?;
        tokio::select! {
            served = self.serve(listener) => served?,
            () = interrupted => {}
        }
        Ok(Finding::Fine)
    }

    async fn serve(mut self, listener: TcpListener) -> io::Result<()> {
        // Carteiro drops the white space around a secret too.
        self.secrets = self.secrets.iter().map(|secret| secret.trim().to_owned()).collect();
        terminal::note(format_args!("Listening on http://{}", listener.local_addr()?));
        if self.secrets.is_empty() {
            terminal::note("Signatures are not checked: give the endpoint's secret with --secret.");
        }
        let (broken_output, mut output_broke) = mpsc::channel(1);
        let routes = Router::new().fallback(receive).with_state(Arc::new(Receiver { options: self, broken_output }));
        tokio::select! {
            served = axum::serve(listener, routes) => served,
            Some(error) = output_broke.recv() => Err(error),
        }
    }
}

/// What `carteiro listen --secret` does, on a socket that is bound already. No signal ends it.
pub async fn print_webhooks(listener: TcpListener, secret: String) -> io::Result<()> {
    let port = listener.local_addr()?.port();
    Listen { port, secrets: vec![secret], hmac: None, status: None, json: false }.serve(listener).await
}

async fn receive(
    State(receiver): State<Arc<Receiver>>,
    method: Method,
    target: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> StatusCode {
    let (options, now) = (&receiver.options, Utc::now());
    let target = target.to_string();
    let delivery = Delivery { target: &target, headers: &headers, body: &body, received_at: now };
    let signatures = delivery.check(&options.secrets, options.hmac.as_deref());
    let is_accepted = signatures.values().all(|verdict| matches!(verdict, Verdict::Valid | Verdict::Unchecked));
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let received = Received {
        received_at: now.to_rfc3339_opts(SecondsFormat::Millis, true),
        method: method.to_string(),
        target,
        status: options.status.unwrap_or(if is_accepted { 200 } else { 401 }),
        signatures,
        headers: headers.iter().map(|(name, value)| (name.to_string(), text(value.as_bytes()))).collect(),
        body: text(&body),
    };
    if let Err(error) = received.print(options.json) {
        // A full channel already holds the news.
        let _ = receiver.broken_output.try_send(error);
        return StatusCode::SERVICE_UNAVAILABLE;
    }
    StatusCode::from_u16(received.status).unwrap_or_default()
}

impl Received {
    fn print(&self, json: bool) -> io::Result<()> {
        if json {
            return terminal::json(serde_json::to_string(self)?);
        }
        let _keeps_the_lines_together = io::stdout().lock();
        terminal::line(format_args!("{} {} {} answered {}", self.received_at, self.method, self.target, self.status))?;
        for (name, value) in &self.headers {
            terminal::line(format_args!("  {name}: {value}"))?;
        }
        for (name, verdict) in &self.signatures {
            terminal::line(format_args!("  => {name} {}", verdict.explanation()))?;
        }
        for line in self.body.lines() {
            terminal::line(format_args!("  {line}"))?;
        }
        terminal::line("")
    }
}
