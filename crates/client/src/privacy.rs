//! `carteiro receipt` and `carteiro redact`.

use anyhow::{Context, Result};
use uuid::Uuid;

use crate::api::Connection;
use crate::history::present;
use crate::jobs::{Consent, Request, Started, Work, watch};
use crate::{Finding, terminal};

const REDACTING: Work = Work { doing: "Redacting", noun: "event", done: "redacted" };

#[derive(clap::Args)]
pub struct Receipt {
    /// The webhook's key, from `carteiro webhooks list`
    webhook_key: Uuid,
    /// If it is archived: its tenant's key or alias, to find it sooner
    #[arg(long)]
    tenant: Option<String>,
    /// If it is archived: the day of its event in UTC, such as 2026-05-05, to find it sooner
    #[arg(long)]
    date: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("events").required(true))]
pub struct Redact {
    /// A tenant's key or alias
    #[arg(long, alias = "tenant-key", required_unless_present = "all_tenants")]
    tenant: Option<String>,
    /// Those of every tenant
    #[arg(long, conflicts_with = "tenant")]
    all_tenants: bool,
    /// The event with this id
    #[arg(long, group = "events", value_name = "ID")]
    event_id: Option<String>,
    /// The events of this item
    #[arg(long, group = "events", value_name = "ID")]
    item_id: Option<String>,
    /// The events that hold this text in any letter case, or this number of 8 or more digits with any punctuation
    #[arg(long, short = 'q', group = "events", value_name = "TEXT")]
    search: Option<String>,
    /// Count the matches, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Return once the job is started, without waiting for its end
    #[arg(long = "async", conflicts_with = "dry_run")]
    respond_async: bool,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    connection: Connection,
}

impl Receipt {
    pub(crate) async fn run(self) -> Result<Finding> {
        let api = self.connection.open()?;
        let narrowing = [("tenant_key", &self.tenant), ("created_after", &self.date), ("created_before", &self.date)];
        let request = api.get(&["webhooks", &self.webhook_key.to_string(), "receipt"]).query(&narrowing);
        terminal::json(api.send(request).await?.body)?;
        Ok(Finding::Fine)
    }
}

impl Redact {
    pub(crate) async fn run(self) -> Result<Finding> {
        let (api, json) = (self.connection.open()?, self.connection.json);
        let filters = present([
            ("tenant_key", &self.tenant),
            ("event_id", &self.event_id),
            ("item_id", &self.item_id),
            ("q", &self.search),
        ]);
        let request = Request { all_tenants: self.all_tenants, ..Request::new(&filters) };
        if self.dry_run {
            REDACTING.print(request.count(&api, &["redactions"]).await?, true, None, json)?;
            return Ok(Finding::Fine);
        }
        if self.consent.is_needed() {
            let matched = request.count(&api, &["redactions"]).await?;
            Consent::ask(format_args!("Redact {} for good?", terminal::count(matched, REDACTING.noun)))?;
        }
        // With a key, a request that is repeated after a 503 starts no second job, which would count nothing.
        let start = api.post(&["redactions"], serde_json::to_string(&request)?);
        let started: Started = api.send(start.header("idempotency-key", Uuid::new_v4().to_string())).await?.parse()?;
        let key = started
            .job_key
            .context("the answer names no job, so it is not one of Carteiro's API; check CARTEIRO_URL")?;
        if self.respond_async {
            if json {
                terminal::json(serde_json::json!({"dry_run": false, "job_key": key}))?;
            } else {
                terminal::line(format_args!("Started job {key}."))?;
            }
            return Ok(Finding::Fine);
        }
        let Some((job, _)) = watch(&api, key, 0).await? else { return Ok(Finding::Interrupted) };
        job.ensure_done()?;
        REDACTING.print(job.processed, false, Some(key), json)?;
        Ok(Finding::Fine)
    }
}
