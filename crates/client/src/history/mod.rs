//! The history of webhooks: narrowing it, walking it and printing it.

mod filters;
mod listing;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::value::RawValue;
use uuid::Uuid;

pub use filters::{Filters, Query, Scope, given, present, time_or_age};
pub use listing::Listing;

use crate::api::Api;

pub const LARGEST_PAGE: u64 = 100;

/// What the commands read of a webhook.
#[derive(Deserialize)]
pub struct Summary {
    pub webhook_key: Uuid,
    pub tenant_key: Uuid,
    pub event_id: Uuid,
    pub event_type: String,
    pub status: String,
    pub failure_reason: Option<String>,
    pub total_attempts: u32,
    pub last_http_status: Option<u16>,
    pub created_at: String,
    pub held_by: Option<String>,
    #[serde(default)]
    pub withdrawn: bool,
    pub sequence: Option<u64>,
    #[serde(default)]
    pub archived: bool,
}

pub struct Webhook {
    pub summary: Summary,
    /// As the API wrote it, so that the body keeps its key order and the spelling of its numbers.
    pub json: Box<RawValue>,
}

impl Webhook {
    pub fn read(json: Box<RawValue>) -> Result<Self> {
        let summary =
            serde_json::from_str(json.get()).context("the API gave a webhook that this client cannot read")?;
        Ok(Self { summary, json })
    }
}

#[derive(Deserialize)]
pub struct Page {
    pub data: Vec<Box<RawValue>>,
    pub pagination: Pagination,
}

#[derive(Deserialize)]
pub struct Pagination {
    pub next_page: Option<u64>,
    pub next_cursor: Option<String>,
}

/// A walk from the newest webhook back. By cursor, so that events arriving meanwhile shift nothing.
pub struct Walk<'a> {
    api: &'a Api,
    list: &'static str,
    query: &'a Query,
    /// Where the next page starts, or `None` after the last.
    pub cursor: Option<String>,
}

impl<'a> Walk<'a> {
    pub fn new(api: &'a Api, query: &'a Query) -> Self {
        Self::of("webhooks", api, query)
    }

    /// The same through another list, such as `events`.
    pub fn of(list: &'static str, api: &'a Api, query: &'a Query) -> Self {
        Self { api, list, query, cursor: Some(String::new()) }
    }

    pub async fn next_page(&mut self, at_most: u64) -> Result<Option<Vec<Webhook>>> {
        self.next_rows(at_most).await?.map(|rows| rows.into_iter().map(Webhook::read).collect()).transpose()
    }

    pub async fn next_rows(&mut self, at_most: u64) -> Result<Option<Vec<Box<RawValue>>>> {
        let Some(cursor) = self.cursor.clone().filter(|_| at_most > 0) else { return Ok(None) };
        let position = [("cursor", cursor), ("page_size", at_most.min(LARGEST_PAGE).to_string())];
        let page: Page = self.api.send(self.api.get(&[self.list]).query(self.query).query(&position)).await?.parse()?;
        self.cursor = page.pagination.next_cursor;
        Ok(Some(page.data))
    }
}

/// All the rows of a short list, page by page.
pub async fn every_row(api: &Api, path: &[&str], query: &Query) -> Result<Vec<Box<RawValue>>> {
    let (mut rows, mut next_page) = (Vec::new(), Some(1));
    while let Some(number) = next_page {
        let page: Page = api.send(api.get(path).query(query).query(&[("page", number)])).await?.parse()?;
        rows.extend(page.data);
        next_page = page.pagination.next_page;
    }
    Ok(rows)
}
