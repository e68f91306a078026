//! `carteiro replay`.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use crate::api::{Api, Connection};
use crate::history::{Filters, Query};
use crate::{Finding, terminal};

const KEYS_IN_A_REQUEST: usize = 1000;

#[derive(clap::Args)]
pub struct Replay {
    /// These webhooks, in any status. Without keys or --status, those failed or pending_shipment
    #[arg(value_name = "WEBHOOK_KEY", value_delimiter = ',')]
    webhook_keys: Vec<Uuid>,
    /// Count the matches, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Serialize)]
struct Request<'a> {
    #[serde(flatten)]
    filters: &'a Query,
    #[serde(skip_serializing_if = "Option::is_none")]
    webhook_keys: Option<&'a [Uuid]>,
    dry_run: bool,
}

#[derive(Deserialize)]
struct Replayed {
    matched: u64,
}

impl Replay {
    pub(crate) async fn run(mut self) -> Result<Finding> {
        let (api, filters) = (self.connection.open()?, self.filters.query());
        self.webhook_keys.sort_unstable();
        self.webhook_keys.dedup();
        let matched = if self.webhook_keys.is_empty() {
            let _spinner = terminal::progress("Replaying", None);
            send(&api, Request { filters: &filters, webhook_keys: None, dry_run: self.dry_run }).await?
        } else {
            by_keys(&api, &filters, &self.webhook_keys, self.dry_run).await?
        };
        let webhooks = terminal::count(matched, "webhook");
        match (self.connection.json, self.dry_run) {
            (true, dry_run) => terminal::json(json!({ "matched": matched, "dry_run": dry_run }))?,
            (false, true) => terminal::line(format_args!("{webhooks} would be queued again. Nothing was changed."))?,
            (false, false) => terminal::line(format_args!("{webhooks} queued again."))?,
        }
        if matched < self.webhook_keys.len() as u64 {
            terminal::note(
                "warning: some keys were skipped: unknown, cancelled, expired, in an attempt or of a deleted endpoint. \
                 `carteiro webhooks list --event-id ID` gives the webhook keys of an event.",
            );
        }
        Ok(Finding::Fine)
    }
}

/// Replays any number of named webhooks, and gives how many of them were not skipped.
pub(crate) async fn by_keys(api: &Api, filters: &Query, keys: &[Uuid], dry_run: bool) -> Result<u64> {
    let bar = terminal::progress("Replaying", Some(keys.len() as u64));
    let mut matched = 0;
    for chunk in keys.chunks(KEYS_IN_A_REQUEST) {
        let sent = send(api, Request { filters, webhook_keys: Some(chunk), dry_run }).await;
        matched += match sent {
            Err(_) if matched > 0 && !dry_run => sent.with_context(|| format!("stopped after queueing {matched}"))?,
            _ => sent?,
        };
        bar.inc(chunk.len() as u64);
    }
    Ok(matched)
}

async fn send(api: &Api, request: Request<'_>) -> Result<u64> {
    let answer = api.send(api.post(&["replays"], serde_json::to_string(&request)?)).await?;
    Ok(answer.parse::<Replayed>()?.matched)
}
