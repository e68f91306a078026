//! `carteiro reconcile`: which webhooks of the history does a receiver's own record lack?

mod archived;
mod column;
mod ids;
mod period;
mod processed;
mod sheet;
mod spelling;
mod unwanted;
mod whole_history;

use std::collections::BTreeMap;
use std::mem::take;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use chrono_tz::Tz;
use serde::Deserialize;
use serde_json::json;
use uuid::Uuid;

use self::column::Column;
use self::period::Bound;
use self::processed::{Processed, digest};
use self::spelling::Kind;
use self::whole_history::{Extent, WholeHistory};
use crate::api::{Api, Connection};
use crate::history::{Listing, Query, Scope, Summary, Webhook};
use crate::{Finding, input, replay, terminal};

#[derive(clap::Args)]
pub struct Reconcile {
    /// What the receiver has processed: a list or export of event_id, webhook_key or msg_ values (- for standard input)
    #[arg(long, value_name = "FILE")]
    processed: PathBuf,
    /// Compare these columns and not ids, as in event_type,event_datetime,event_data.operation_key.
    /// Write FIELD=HEADING where the file has another name for one
    #[arg(long = "match", value_name = "COLUMNS", value_delimiter = ',')]
    columns: Vec<Column>,
    /// How the file writes times, if not year first, as in '%d/%m/%Y %H:%M:%S'
    #[arg(long, value_name = "FORMAT", requires = "columns")]
    time_format: Option<String>,
    /// The zone of --since, --until and the file's times, where they name none, as in America/Sao_Paulo
    #[arg(long, value_name = "ZONE", default_value = "UTC")]
    time_zone: Tz,
    /// An empty file is meant: the receiver has processed nothing
    #[arg(long)]
    allow_empty: bool,
    /// Queue the missing webhooks again
    #[arg(long)]
    replay: bool,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Default)]
struct Comparison {
    checked: u64,
    /// By tenant, because a replay names one.
    missing: BTreeMap<Uuid, Vec<Uuid>>,
    /// How many more are missing that are in the archive, and so cannot be replayed.
    missing_in_archive: u64,
    /// The `event_id` of each webhook that was compared.
    events: Vec<Uuid>,
    /// With `--match`, the digest of each row that matched, and the `event_id` that it matched.
    matched: Vec<(Uuid, Uuid)>,
    unwanted_in_archive: Vec<unwanted::Event>,
}

#[derive(Deserialize)]
struct Endpoint {
    tenant_key: Uuid,
}

impl Reconcile {
    pub(crate) async fn run(mut self) -> Result<Finding> {
        let (api, mut query) = (self.connection.open()?, self.query());
        let has_ended = !add_tenant_of_endpoint(&api, &mut query).await?;
        self.survey_columns(&api, &query).await?;
        let processed = self.read_file()?;
        self.explain_zone();
        let mut listing = Listing::new(self.connection.json, "missing");
        let mut comparison = self.compare(&api, &query, &processed, &mut listing).await?;
        // After the comparison, since retention goes on meanwhile.
        let deleted_until = Extent::of(&api, &query).await?.deleted_until;
        let (with_webhooks, archived) = (take(&mut comparison.events), take(&mut comparison.unwanted_in_archive));
        // A deleted endpoint keeps its history, but is owed no other event.
        let unwanted = if has_ended {
            Vec::new()
        } else {
            unwanted::find(&api, query, with_webhooks, archived, &processed).await?
        };
        let lacks_none = comparison.missing_count() == 0;
        if let Some(until) = deleted_until {
            let gap = self.explain_deletion(until);
            if lacks_none {
                unwanted::report(&unwanted);
                bail!(gap);
            }
            terminal::note(format_args!("warning: {gap}"));
        }
        let replayed = if self.replay { Some(comparison.replay(&api).await?) } else { None };
        listing.finish(&[
            ("checked", json!(comparison.checked)),
            ("processed", json!(processed.len())),
            ("replayed", json!(replayed)),
            ("without_endpoint", json!(unwanted)),
            ("deleted_until", json!(deleted_until)),
        ])?;
        if !self.connection.json {
            terminal::line(comparison.summary(replayed))?;
        }
        unwanted::report(&unwanted);
        if comparison.checked == 0 {
            terminal::note("warning: the history has no webhook to check. Are the filters right?");
        } else if comparison.checked == comparison.missing_count() && processed.len() > 0 {
            let zone = if self.columns.is_empty() { "" } else { ", and --time-zone" };
            terminal::note(format_args!("warning: nothing in the file matches. Check its tenant and period{zone}."));
        }
        Ok(if lacks_none { Finding::Fine } else { Finding::Undelivered })
    }

    /// The filters, with the bounds that name no zone put in `--time-zone`.
    fn query(&self) -> Query {
        let (mut query, zone) = (self.scope.query(), self.time_zone);
        for (name, bound) in [("created_after", Bound::Since), ("created_before", Bound::Until)] {
            if let Some(time) = query.get_mut(name)
                && let Some(zoned) = period::in_zone(time, bound, zone)
            {
                terminal::note(format_args!("{time} names no zone, so it is read as {zone} (--time-zone)."));
                *time = zoned;
            }
        }
        query
    }

    fn explain_deletion(&self, until: DateTime<Utc>) -> String {
        let whole_from = (until + TimeDelta::seconds(1)).with_timezone(&self.time_zone);
        let whole_from = whole_from.to_rfc3339_opts(SecondsFormat::Secs, true);
        format!(
            "retention has deleted events from before {whole_from}, so part of this period cannot be checked. \
             To check the rest, use --since {whole_from}"
        )
    }

    fn read_file(&self) -> Result<Processed> {
        let (source, _bar) = input::open(&self.processed, "Reading")?;
        let processed = match self.columns.as_slice() {
            [] => Processed::from_ids(source, self.allow_empty),
            columns => {
                Processed::from_rows(source, columns, self.time_format.as_deref(), self.time_zone, self.allow_empty)
            }
        };
        processed.with_context(|| self.processed.display().to_string())
    }

    /// Three hours' difference makes every row look missing.
    fn explain_zone(&self) {
        if self.columns.iter().any(|column| matches!(column.kind, Kind::Second | Kind::Time)) {
            let zone = self.time_zone;
            terminal::note(format_args!("The file's times that name no zone are read as {zone} (--time-zone)."));
        }
    }

    /// A misspelled field would make everything look missing, so each must occur before anything is listed.
    async fn survey_columns(&mut self, api: &Api, query: &Query) -> Result<()> {
        let mut unseen: Vec<_> = self.columns.iter_mut().filter(|column| column.is_in_body()).collect();
        let mut walk = WholeHistory::new(api, query);
        let mut any_webhook = false;
        while let Some(column) = unseen.first() {
            let Some(page) = walk.next_page().await? else {
                if any_webhook {
                    bail!("--match names {}, which no webhook of this history has. Check its spelling.", column.field);
                }
                break;
            };
            any_webhook |= !page.is_empty();
            unseen.retain_mut(|column| !column.learn_from(&page));
        }
        Ok(())
    }

    async fn compare(&self, api: &Api, query: &Query, processed: &Processed, out: &mut Listing) -> Result<Comparison> {
        let bar = terminal::progress("Comparing", None);
        let mut comparison = Comparison::default();
        let mut walk = WholeHistory::new(api, query);
        while let Some(page) = walk.next_page().await? {
            let mut missing = Vec::new();
            comparison.events.extend(page.iter().map(|webhook| webhook.summary.event_id));
            for webhook in page.into_iter().filter(|webhook| is_owed(&webhook.summary)) {
                comparison.checked += 1;
                if !self.was_processed(api, processed, &webhook, &mut comparison.matched).await? {
                    comparison.add_missing(&webhook.summary);
                    missing.push(webhook);
                }
            }
            bar.set_message(format!("{} checked, {} missing", comparison.checked, comparison.missing_count()));
            bar.suspend(|| out.print(&missing))?;
        }
        processed.check_enough_rows(take(&mut comparison.matched))?;
        Ok(Comparison { unwanted_in_archive: walk.unwanted, ..comparison })
    }

    async fn was_processed(
        &self,
        api: &Api,
        processed: &Processed,
        webhook: &Webhook,
        matched: &mut Vec<(Uuid, Uuid)>,
    ) -> Result<bool> {
        if self.columns.is_empty() {
            let Summary { tenant_key, event_id, webhook_key, .. } = webhook.summary;
            return Ok(processed.has_event(tenant_key, event_id) || processed.has_id(webhook_key));
        }
        let mut values = Vec::new();
        for column in &self.columns {
            values.push(column.value_of(api, webhook).await?);
        }
        let has_row = processed.has_row(&values);
        matched.extend(has_row.then(|| (digest(&values), webhook.summary.event_id)));
        Ok(has_row)
    }
}

/// Narrows a query for one endpoint to its tenant, whose retention and archive are then the only ones that count. False
/// if the endpoint is deleted.
async fn add_tenant_of_endpoint(api: &Api, query: &mut Query) -> Result<bool> {
    let Some(key) = query.get("endpoint_key") else { return Ok(true) };
    let Ok(answer) = api.send(api.get(&["endpoints", key.trim()])).await else { return Ok(false) };
    query.entry("tenant_key").or_insert(answer.parse::<Endpoint>()?.tenant_key.to_string());
    Ok(true)
}

/// Nobody meant a withdrawn, cancelled or expired webhook to arrive any more.
fn is_owed(webhook: &Summary) -> bool {
    !webhook.withdrawn && !matches!(webhook.failure_reason.as_deref(), Some("cancelled" | "expired"))
}

impl Comparison {
    fn add_missing(&mut self, webhook: &Summary) {
        if webhook.archived {
            self.missing_in_archive += 1;
        } else {
            self.missing.entry(webhook.tenant_key).or_default().push(webhook.webhook_key);
        }
    }

    fn missing_count(&self) -> u64 {
        self.missing_in_archive + self.missing.values().map(|keys| keys.len() as u64).sum::<u64>()
    }

    async fn replay(&self, api: &Api) -> Result<u64> {
        let mut replayed = 0;
        for (tenant_key, keys) in &self.missing {
            replayed +=
                replay::by_keys(api, &Query::from([("tenant_key", tenant_key.to_string())]), keys, false).await?;
        }
        Ok(replayed)
    }

    fn summary(&self, replayed: Option<u64>) -> String {
        let (checked, missing) = (terminal::count(self.checked, "webhook"), self.missing_count());
        let replayable = missing - self.missing_in_archive;
        let finding = match replayed {
            _ if missing == 0 => "none is missing.".to_owned(),
            _ if replayable == 0 => format!("{missing} missing."),
            None => format!("{missing} missing. Add --replay to send them again."),
            Some(replayed) if replayed == missing => format!("{missing} missing, now queued again."),
            Some(replayed) if replayed == replayable => format!("{missing} missing, {replayed} queued again."),
            Some(replayed) => format!(
                "{missing} missing, {replayed} queued again. \
                 Skipped: {} in an attempt, past their expiry, or of a deleted endpoint.",
                replayable.saturating_sub(replayed)
            ),
        };
        match self.missing_in_archive {
            0 => format!("Checked {checked}: {finding}"),
            1 => format!("Checked {checked}: {finding} 1 is archived, and cannot be sent again."),
            many => format!("Checked {checked}: {finding} {many} are archived, and cannot be sent again."),
        }
    }
}
