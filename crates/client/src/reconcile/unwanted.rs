//! Events that had no endpoint. They have no webhook, so comparing webhooks would never show that they are missing.

use std::collections::HashSet;

use anyhow::Result;
use carteiro_core::event_type;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::processed::Processed;
use crate::api::Api;
use crate::history::{LARGEST_PAGE, Query, Walk};
use crate::terminal;

const MOST_SHOWN: usize = 20;

#[derive(Deserialize, Serialize)]
pub struct Event {
    event_id: Uuid,
    tenant_key: Uuid,
    event_type: String,
    created_at: String,
    #[serde(default, skip_serializing)]
    withdrawn: bool,
    #[serde(default)]
    pub archived: bool,
}

#[derive(Deserialize)]
struct Whole {
    webhooks: Vec<IgnoredAny>,
}

impl Event {
    fn is_lacking(&self, processed: &Processed) -> bool {
        !processed.has_event(self.tenant_key, self.event_id) && !self.withdrawn && !event_type::is_own(&self.event_type)
    }
}

/// Those that the file lacks, newest first. `with_webhooks` are events that are known to have a webhook, and `archived` are those
/// of the archive that had none.
pub async fn find(
    api: &Api,
    mut query: Query,
    mut with_webhooks: Vec<Uuid>,
    mut archived: Vec<Event>,
    processed: &Processed,
) -> Result<Vec<Event>> {
    let _spinner = terminal::progress("Looking for events with no endpoint", None);
    if query.remove("endpoint_key").is_some() {
        let mut webhooks = Walk::new(api, &query);
        while let Some(page) = webhooks.next_page(LARGEST_PAGE).await? {
            with_webhooks.extend(page.iter().map(|webhook| webhook.summary.event_id));
        }
    }
    with_webhooks.sort_unstable();
    let (mut events, mut unwanted) = (Walk::of("events", api, &query), Vec::new());
    while let Some(rows) = events.next_rows(LARGEST_PAGE).await? {
        for row in rows {
            let event: Event = serde_json::from_str(row.get())?;
            if with_webhooks.binary_search(&event.event_id).is_err()
                && event.is_lacking(processed)
                && has_none(api, &event).await?
            {
                unwanted.push(event);
            }
        }
    }
    let in_postgres: HashSet<_> = unwanted.iter().map(|event| (event.tenant_key, event.event_id)).collect();
    archived.retain(|event| event.is_lacking(processed) && !in_postgres.contains(&(event.tenant_key, event.event_id)));
    unwanted.append(&mut archived);
    Ok(unwanted)
}

/// An event may be newer than the comparison, or have a backfilled webhook from after its period.
async fn has_none(api: &Api, event: &Event) -> Result<bool> {
    let request = api.get(&["events", &event.event_id.to_string()]).query(&[("tenant_key", event.tenant_key)]);
    Ok(api.send(request).await?.parse::<Whole>()?.webhooks.is_empty())
}

pub fn report(unwanted: &[Event]) {
    if unwanted.is_empty() {
        return;
    }
    let events = terminal::count(unwanted.len() as u64, "event");
    terminal::note(format_args!(
        "warning: {events} had no endpoint, and went nowhere. If an endpoint wants them now, use `carteiro backfill`."
    ));
    for Event { event_id, event_type, created_at, archived, .. } in unwanted.iter().take(MOST_SHOWN) {
        let remark = if *archived { "  (archived, so it cannot be backfilled)" } else { "" };
        terminal::note(format_args!("  {event_id}  {created_at}  {event_type}{remark}"));
    }
    if unwanted.len() > MOST_SHOWN {
        terminal::note(format_args!("  and {} more, which --json lists", unwanted.len() - MOST_SHOWN));
    }
}
