//! Publishes a file of events, one on each line, in batches as large as the API takes.

use std::io::{self, BufRead, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::to_raw_value;
use uuid::Uuid;

use super::{Event, LARGEST_EVENT, Published};
use crate::api::Api;
use crate::{input, terminal};

const EVENTS_IN_A_BATCH: usize = 1000;
/// Leaves room under the API's 16 MiB for the event that crosses this line.
const BYTES_IN_A_BATCH: usize = 14 << 20;

/// What has been recorded so far.
#[derive(Default)]
pub struct Tally {
    events: u64,
    webhooks: u64,
    last_line: u64,
}

#[derive(Default)]
struct Batch {
    events: Vec<String>,
    bytes: usize,
    /// Where each event is in the file.
    lines: Vec<u64>,
}

#[derive(Deserialize)]
struct Recorded {
    data: Vec<Published>,
}

pub async fn publish(api: &Api, path: &Path, defaults: &Event, idempotency_key: Option<&str>) -> Result<Tally> {
    let (source, _bar) = input::open(path, "Publishing")?;
    // A batch whose answer was lost may be recorded all the same, so only the same ids make another run safe.
    let key = idempotency_key.map_or_else(|| Uuid::new_v4().to_string(), str::to_owned);
    let ids = Uuid::new_v5(&Uuid::NAMESPACE_OID, key.as_bytes());
    let mut lines = Lines { source, defaults, ids, line: 0, events: 0 };
    let mut tally = Tally::default();
    if let Err(error) = tally.publish_all(api, &mut lines).await {
        let (path, option) = (path.display(), format!(" with --idempotency-key {key}"));
        let again = format!(
            "mend the cause and run the same command again{}",
            if idempotency_key.is_some() { "" } else { &option }
        );
        return Err(error.context(match tally.last_line {
            0 => format!("no line of {path} is known to be published ({again})"),
            line => format!("{path} is published up to line {line} ({again})"),
        }));
    }
    ensure!(tally.events > 0, "{} holds no event", path.display());
    Ok(tally)
}

impl Tally {
    async fn publish_all(&mut self, api: &Api, source: &mut Lines<'_, impl BufRead>) -> Result<()> {
        while let Some(Batch { events, lines, .. }) = source.next_batch()? {
            let request = api.post(&["events", "batch"], format!(r#"{{"events":[{}]}}"#, events.join(",")));
            let answer = api.send(request).await.map_err(|error| at_its_line(error, &lines))?;
            let recorded = answer.parse::<Recorded>()?.data;
            self.events += recorded.len() as u64;
            self.webhooks += recorded.iter().map(|event| event.webhooks.len() as u64).sum::<u64>();
            self.last_line = lines.last().copied().unwrap_or(self.last_line);
        }
        Ok(())
    }

    pub fn print(&self, json: bool) -> io::Result<()> {
        if json {
            return terminal::json(json!({ "events": self.events, "webhooks": self.webhooks }));
        }
        let (events, webhooks) = (terminal::count(self.events, "event"), terminal::count(self.webhooks, "webhook"));
        terminal::line(format_args!("Published {events}, with {webhooks}."))
    }
}

/// The API's refusal of one event of a batch starts with `events[INDEX]`.
fn at_its_line(error: anyhow::Error, lines: &[u64]) -> anyhow::Error {
    let refusal = error.root_cause().to_string();
    let index = || refusal.strip_prefix("events[")?.split_once(']')?.0.parse::<usize>().ok();
    match index().and_then(|index| lines.get(index)) {
        Some(line) => error.context(format!("line {line}")),
        None => error,
    }
}

struct Lines<'a, R> {
    source: R,
    defaults: &'a Event,
    /// An event without an id gets one from this and its place in the file, so a batch can be sent twice.
    ids: Uuid,
    line: u64,
    events: u64,
}

impl<R: BufRead> Lines<'_, R> {
    fn next_batch(&mut self) -> Result<Option<Batch>> {
        let mut batch = Batch::default();
        while batch.events.len() < EVENTS_IN_A_BATCH && batch.bytes < BYTES_IN_A_BATCH {
            let Some(event) = self.next_event().with_context(|| format!("line {}", self.line))? else { break };
            batch.lines.push(self.line);
            batch.bytes += event.len();
            batch.events.push(event);
        }
        Ok(Some(batch).filter(|batch| !batch.events.is_empty()))
    }

    fn next_event(&mut self) -> Result<Option<String>> {
        let mut text = Vec::new();
        while text.trim_ascii().is_empty() {
            text.clear();
            self.line += 1;
            if self.source.by_ref().take(LARGEST_EVENT as u64 + 1).read_until(b'\n', &mut text)? == 0 {
                return Ok(None);
            }
        }
        ensure!(text.len() <= LARGEST_EVENT, "it is too long: event_data may be up to 1 MiB");
        let mut event: Event = serde_json::from_slice(&text).context("each line must be one JSON object, in UTF-8")?;
        event.retain(|_, value| value.get() != "null");
        for (name, value) in self.defaults {
            event.entry(name.clone()).or_insert_with(|| value.clone());
        }
        self.events += 1;
        let derived = to_raw_value(&Uuid::new_v5(&self.ids, &self.events.to_be_bytes()))?;
        event.entry("event_id".to_owned()).or_insert(derived);
        Ok(Some(serde_json::to_string(&event)?))
    }
}
