//! `carteiro replay`.

use anyhow::{Context, Result};
use uuid::Uuid;

use crate::api::{Api, Connection};
use crate::history::{Filters, Query};
use crate::jobs::{Launch, Request, Started, Work};
use crate::{Finding, terminal};

const KEYS_IN_A_REQUEST: usize = 1000;
const WORK: Work = Work { doing: "Replaying", noun: "webhook", done: "queued again" };

#[derive(clap::Args)]
pub struct Replay {
    /// These webhooks, in any status. Without keys or --status, those failed or pending_shipment
    #[arg(value_name = "WEBHOOK_KEY", value_delimiter = ',')]
    webhook_keys: Vec<Uuid>,
    /// Those of every tenant, for an operator. It needs at least one filter
    #[arg(long, conflicts_with_all = ["tenant", "webhook_keys"])]
    all_tenants: bool,
    #[command(flatten)]
    launch: Launch,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    connection: Connection,
}

impl Replay {
    pub(crate) async fn run(mut self) -> Result<Finding> {
        let (api, filters, json) = (self.connection.open()?, self.filters.query(), self.connection.json);
        if self.webhook_keys.is_empty() {
            let request = Request { all_tenants: self.all_tenants, ..Request::new(&filters) };
            return self.launch.run(&api, &["replays"], request, &WORK, json).await;
        }
        self.webhook_keys.sort_unstable();
        self.webhook_keys.dedup();
        let matched = by_keys(&api, &filters, &self.webhook_keys, self.launch.dry_run).await?;
        WORK.print(matched, self.launch.dry_run, None, json)?;
        if matched < self.webhook_keys.len() as u64 {
            terminal::note(
                "warning: some keys were skipped: unknown, cancelled, withdrawn, expired, in an attempt or of a deleted endpoint. \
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
        let sent = send(api, Request { webhook_keys: chunk, dry_run, ..Request::new(filters) }).await;
        matched += match sent {
            Err(_) if matched > 0 && !dry_run => sent.with_context(|| format!("stopped after queueing {matched}"))?,
            _ => sent?,
        };
        bar.inc(chunk.len() as u64);
    }
    Ok(matched)
}

async fn send(api: &Api, request: Request<'_>) -> Result<u64> {
    api.send(api.post(&["replays"], serde_json::to_string(&request)?)).await?.parse::<Started>()?.count()
}
