//! `carteiro cancel`.

use anyhow::Result;
use uuid::Uuid;

use crate::api::Connection;
use crate::history::{Filters, given};
use crate::jobs::{Consent, Launch, Request, Work};
use crate::{Finding, terminal};

const CANCELLING: Work = Work { doing: "Cancelling", noun: "webhook", done: "cancelled" };
const WITHDRAWING: Work = Work { doing: "Withdrawing", noun: "event", done: "withdrawn" };

#[derive(clap::Args)]
pub struct Cancel {
    /// These webhooks, up to 1,000. Without keys, every unfinished one that the filters match
    #[arg(value_name = "WEBHOOK_KEY", value_delimiter = ',')]
    webhook_keys: Vec<Uuid>,
    /// For an operator: withdraw the matching events, sent or not, so that nobody can ever send them again
    #[arg(long, conflicts_with_all = ["status", "endpoint"])]
    withdraw: bool,
    /// Why, for the audit trail
    #[arg(long, value_name = "TEXT", value_parser = given)]
    reason: Option<String>,
    /// Those of every tenant, for an operator. It needs at least one filter
    #[arg(long, conflicts_with = "tenant")]
    all_tenants: bool,
    #[command(flatten)]
    launch: Launch,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    connection: Connection,
}

impl Cancel {
    pub(crate) async fn run(self) -> Result<Finding> {
        let (api, filters) = (self.connection.open()?, self.filters.query());
        let request = Request {
            webhook_keys: &self.webhook_keys,
            all_tenants: self.all_tenants,
            withdraw: self.withdraw,
            reason: self.reason.as_deref(),
            ..Request::new(&filters)
        };
        let work = if self.withdraw { &WITHDRAWING } else { &CANCELLING };
        let matched = request.count(&api, &["cancellations"]).await?;
        if !self.launch.dry_run && self.consent.is_needed() {
            let counted = terminal::count(matched, work.noun);
            Consent::ask(if self.withdraw {
                format!("Withdraw {counted} for good?")
            } else {
                format!("Cancel {counted}?")
            })?;
        }
        self.launch.run_counted(&api, &["cancellations"], request, matched, work, self.connection.json).await
    }
}
