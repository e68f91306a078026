//! `carteiro pause`.

use anyhow::Result;
use carteiro_core::event_type;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;
use uuid::Uuid;

use crate::api::{Api, Connection};
use crate::history::{Query, every_row, given, present};
use crate::jobs::{Consent, Request};
use crate::table::{Table, cell};
use crate::{Finding, terminal};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Pause {
    #[command(subcommand)]
    action: Option<Action>,
    /// Why. Only operators see it
    #[arg(long, value_name = "TEXT", required = true, value_parser = given)]
    reason: Option<String>,
    /// Only this tenant, by its key or alias [default: all]
    #[arg(long, alias = "tenant-key", value_parser = given)]
    tenant: Option<String>,
    /// Only this event type, or a prefix such as 'item/*' [default: all]
    #[arg(long, alias = "type", value_name = "TYPE", value_parser = given)]
    event_type: Option<String>,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the pauses in force
    List(Connection),
    /// End a pause, so that what it held is sent
    Lift {
        /// The pause's key, from `carteiro pause list`
        pause_key: Uuid,
        #[command(flatten)]
        connection: Connection,
    },
}

#[derive(Deserialize)]
struct Shown {
    pause_key: Uuid,
    created_at: String,
    tenant_key: Option<String>,
    event_type: Option<String>,
    reason: Option<String>,
}

#[derive(Deserialize)]
struct Begun {
    pause_key: Uuid,
    held_webhooks: Option<u64>,
    #[serde(default)]
    matching_types: Vec<String>,
    warning: Option<String>,
}

impl Pause {
    pub(crate) async fn run(self) -> Result<Finding> {
        match &self.action {
            None => self.make().await?,
            Some(Action::List(connection)) => list(connection).await?,
            Some(Action::Lift { pause_key, connection }) => {
                let api = connection.open()?;
                api.send(api.request(Method::DELETE, &["pauses", &pause_key.to_string()])).await?;
                match connection.json {
                    true => terminal::json(json!({"pause_key": pause_key})),
                    false => terminal::line(format_args!("Lifted pause {pause_key}.")),
                }?;
            }
        }
        Ok(Finding::Fine)
    }

    async fn make(&self) -> Result<()> {
        let api = self.connection.open()?;
        let pattern = event_type::parse_filter("event_type", self.event_type.as_deref())?;
        if self.tenant.is_none() && pattern.is_none() && self.consent.is_needed() {
            // A pause is for emergencies, so a count that fails must not prevent it.
            let waiting = unfinished(&api)
                .await
                .map_or_else(|_| "an unknown number of webhooks".to_owned(), |count| terminal::count(count, "webhook"));
            Consent::ask(format_args!("Pause all events for all tenants, with {waiting} waiting now?"))?;
        }
        let body = present([("tenant_key", &self.tenant), ("event_type", &pattern), ("reason", &self.reason)]);
        let request = api.post(&["pauses"], serde_json::to_string(&body)?);
        let answer = api.send(request.header("idempotency-key", Uuid::new_v4().to_string())).await?;
        let Begun { pause_key, held_webhooks, matching_types, warning } = answer.parse()?;
        if self.connection.json {
            terminal::json(answer.body)?;
        } else {
            let what = pattern.as_deref().unwrap_or("all events");
            let whom = self.tenant.as_deref().unwrap_or("all tenants");
            terminal::line(format_args!("Paused {what} for {whom}. To go on: carteiro pause lift {pause_key}"))?;
            match held_webhooks {
                Some(count) => terminal::note(format_args!("It holds {} so far.", terminal::count(count, "webhook"))),
                None => terminal::note("warning: it is in force, but what it holds could not be counted."),
            }
            if !matching_types.is_empty() && matching_types != [what] {
                terminal::note(format_args!("Its types include {}.", matching_types.join(", ")));
            }
        }
        if let Some(warning) = warning {
            terminal::note(format_args!("warning: {warning}"));
        }
        Ok(())
    }
}

/// Of all tenants.
async fn unfinished(api: &Api) -> Result<u64> {
    let waiting = Query::from([("status", "on_queue,pending_shipment".to_owned())]);
    Request { all_tenants: true, ..Request::new(&waiting) }.count(api, &["cancellations"]).await
}

async fn list(connection: &Connection) -> Result<()> {
    let pauses = serde_json::to_string(&every_row(&connection.open()?, &["pauses"], &Query::new()).await?)?;
    if connection.json {
        return Ok(terminal::json(format_args!(r#"{{"data":{pauses}}}"#))?);
    }
    let pauses: Vec<Shown> = serde_json::from_str(&pauses)?;
    if pauses.is_empty() {
        terminal::note("Nothing is paused.");
    }
    let or_all = |scope: Option<String>| scope.unwrap_or_else(|| "all".to_owned());
    let rows = pauses.into_iter().map(|Shown { pause_key, created_at, tenant_key, event_type, reason }| {
        [pause_key.to_string(), created_at, or_all(tenant_key), or_all(event_type), cell(reason)]
    });
    Ok(Table::new(["PAUSE", "SINCE (UTC)", "TENANT", "EVENT TYPE", "REASON"]).print(rows)?)
}
