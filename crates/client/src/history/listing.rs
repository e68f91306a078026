//! Prints webhooks as they arrive, so that a long list takes no more memory than a page.

use std::io;

use serde_json::Value;

use super::{Summary, Webhook};
use crate::table::{Table, cell};
use crate::terminal;

pub enum Listing {
    Table(Table<7>),
    /// An object whose first member is the array of webhooks, one on each line.
    Json {
        member: &'static str,
        started: bool,
    },
}

impl Listing {
    pub fn new(json: bool, member: &'static str) -> Self {
        if json {
            return Self::Json { member, started: false };
        }
        Self::Table(Table::new(["WEBHOOK", "CREATED (UTC)", "STATUS", "ATTEMPTS", "HTTP", "EVENT ID", "EVENT TYPE"]))
    }

    pub fn print(&mut self, webhooks: &[Webhook]) -> io::Result<()> {
        match self {
            Self::Table(table) => table.print(webhooks.iter().map(|webhook| row(&webhook.summary))),
            Self::Json { member, started } => webhooks.iter().try_for_each(|webhook| {
                let before = if std::mem::replace(started, true) { ",".to_owned() } else { opening(member) };
                terminal::json(format_args!("{before}{}", webhook.json))
            }),
        }
    }

    /// Closes the JSON object with its other members. After an error it stays open, so it cannot pass for whole.
    pub fn finish(self, others: &[(&str, Value)]) -> io::Result<()> {
        let Self::Json { member, started } = self else { return Ok(()) };
        let before = if started { String::new() } else { opening(member) };
        let others: String = others.iter().map(|(name, value)| format!(",\"{name}\":{value}")).collect();
        terminal::json(format_args!("{before}]{others}}}"))
    }
}

fn opening(member: &str) -> String {
    format!("{{\"{member}\":[")
}

fn row(webhook: &Summary) -> [String; 7] {
    let remarks = [
        webhook.failure_reason.clone(),
        webhook.withdrawn.then(|| "withdrawn".to_owned()),
        webhook.archived.then(|| "archived".to_owned()),
        webhook.held_by.as_ref().map(|reason| format!("held: {reason}")),
        webhook.sequence.map(|number| format!("#{number}")),
    ];
    let status = match remarks.into_iter().flatten().collect::<Vec<_>>().join(", ").as_str() {
        "" => webhook.status.clone(),
        remarks => format!("{} ({remarks})", webhook.status),
    };
    [
        webhook.webhook_key.to_string(),
        webhook.created_at.clone(),
        status,
        webhook.total_attempts.to_string(),
        cell(webhook.last_http_status),
        webhook.event_id.to_string(),
        webhook.event_type.clone(),
    ]
}
