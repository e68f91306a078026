//! What an import did, and what it could not carry over.

use std::collections::BTreeMap;
use std::io;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::terminal;

const KINDS: [&str; 3] = ["event type", "application", "endpoint"];
const OUTCOMES: [&str; 5] = ["created", "updated", "unchanged", "deleted", "skipped"];

/// What became of one object.
#[derive(Deserialize, Serialize)]
pub struct Entry {
    kind: String,
    id: String,
    /// For an endpoint.
    application: Option<String>,
    /// An operator knows a customer by this, and not by its id.
    application_uid: Option<String>,
    outcome: String,
    /// It is an endpoint whose messages wait until someone sees to it.
    #[serde(default)]
    held: bool,
    remarks: Vec<String>,
    #[serde(skip)]
    unread: bool,
}

impl Entry {
    pub fn gone(app: String) -> Self {
        Self::app(
            app,
            "unchanged",
            "Svix no longer has it. It stays, with its history, until you delete it.".to_owned(),
        )
    }

    pub fn unread(app: &str, error: &anyhow::Error) -> Self {
        Self { unread: true, ..Self::app(app.to_owned(), "skipped", format!("Not imported: {error:#}.")) }
    }

    pub fn set_application(&mut self, app: &str) {
        self.application = Some(app.to_owned());
    }

    pub fn with_uid_of(self, app: &Value) -> Self {
        Self { application_uid: app["uid"].as_str().map(str::to_owned), ..self }
    }

    fn app(id: String, outcome: &str, remark: String) -> Self {
        let (kind, outcome) = ("application".to_owned(), outcome.to_owned());
        Self {
            kind,
            id,
            application: None,
            application_uid: None,
            outcome,
            held: false,
            remarks: vec![remark],
            unread: false,
        }
    }
}

#[derive(Default)]
pub struct Report {
    /// By kind, then by outcome.
    counts: BTreeMap<String, BTreeMap<String, u64>>,
    remarked: Vec<Entry>,
    held: u64,
    pub unread: u64,
}

impl Report {
    pub fn add(&mut self, entries: Vec<Entry>) {
        for entry in entries {
            *self.counts.entry(entry.kind.clone()).or_default().entry(entry.outcome.clone()).or_default() += 1;
            self.held += u64::from(entry.held);
            self.unread += u64::from(entry.unread);
            self.remarked.extend(Some(entry).filter(|entry| !entry.remarks.is_empty()));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    /// Whether nothing was skipped, and nothing is held.
    pub fn is_complete(&self) -> bool {
        self.held == 0 && !self.counts.values().any(|by_outcome| by_outcome.contains_key("skipped"))
    }

    pub fn print(&self, as_json: bool, dry_run: bool) -> io::Result<()> {
        if as_json {
            return terminal::json(
                json!({"dry_run": dry_run, "counts": self.counts, "held": self.held, "remarks": self.remarked}),
            );
        }
        for kind in KINDS {
            let count = |outcome| Some((outcome, *self.counts.get(kind)?.get(outcome)?));
            let counts: Vec<_> = OUTCOMES.into_iter().filter_map(count).collect();
            let each: String = counts.iter().map(|(outcome, count)| format!(", {count} {outcome}")).collect();
            let total = terminal::count(counts.iter().map(|(_, count)| count).sum(), kind);
            terminal::line(format_args!("{total}{}", each.replacen(',', ":", 1)))?;
        }
        if self.held > 0 {
            terminal::line(format_args!("Held until mended and enabled: {}", terminal::count(self.held, "endpoint")))?;
        }
        for Entry { kind, id, application, application_uid, remarks, .. } in &self.remarked {
            let of = application.as_ref().map(|app| format!(" of {app}")).unwrap_or_default();
            let uid = application_uid.as_ref().map(|uid| format!(" ({uid})")).unwrap_or_default();
            remarks.iter().try_for_each(|remark| terminal::line(format_args!("{kind} {id}{of}{uid}: {remark}")))?;
        }
        if dry_run { terminal::line("This was a dry run. Nothing was changed.") } else { Ok(()) }
    }
}
