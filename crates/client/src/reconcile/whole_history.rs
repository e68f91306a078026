//! Every webhook of a period: those in Postgres, and then those in the archive. In that order, one that moves meanwhile
//! cannot be missed.

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use serde::Deserialize;
use uuid::Uuid;

use super::archived::Archived;
use super::unwanted;
use crate::api::Api;
use crate::history::{LARGEST_PAGE, Query, Walk, Webhook};

/// The archive wants both ends of a period.
const EARLIEST: &str = "1970-01-01";

/// Until when retention has moved or deleted events, where it has reached the period.
#[derive(Deserialize)]
pub struct Extent {
    archived_until: Option<DateTime<Utc>>,
    pub deleted_until: Option<DateTime<Utc>>,
}

impl Extent {
    pub async fn of(api: &Api, query: &Query) -> Result<Self> {
        let scope = ["tenant_key", "created_after"].map(|name| (name, query.get(name)));
        api.send(api.get(&["history"]).query(&scope)).await?.parse()
    }
}

enum Part {
    Postgres,
    /// With the filters under which the archive is read.
    Archive(Query),
    Ended,
}

pub struct WholeHistory<'a> {
    api: &'a Api,
    query: &'a Query,
    part: Part,
    cursor: Option<String>,
    /// A webhook may be in both Postgres and the archive. Sorted once Postgres is read.
    met_in_postgres: Vec<Uuid>,
    /// The archived events that had no endpoint.
    pub unwanted: Vec<unwanted::Event>,
}

impl<'a> WholeHistory<'a> {
    pub fn new(api: &'a Api, query: &'a Query) -> Self {
        let cursor = Some(String::new());
        Self { api, query, part: Part::Postgres, cursor, met_in_postgres: Vec::new(), unwanted: Vec::new() }
    }

    /// A page may be empty and still not be the last.
    pub async fn next_page(&mut self) -> Result<Option<Vec<Webhook>>> {
        match &self.part {
            Part::Postgres => self.next_of_postgres().await.map(Some),
            Part::Archive(query) => {
                let query = query.clone();
                self.next_of_archive(&query).await.context("cannot read the archive").map(Some)
            }
            Part::Ended => Ok(None),
        }
    }

    async fn next_of_postgres(&mut self) -> Result<Vec<Webhook>> {
        let mut walk = Walk::new(self.api, self.query);
        walk.cursor = self.cursor.take();
        let page = walk.next_page(LARGEST_PAGE).await?.unwrap_or_default();
        self.cursor = walk.cursor;
        self.met_in_postgres.extend(page.iter().map(|webhook| webhook.summary.webhook_key));
        if self.cursor.is_none() {
            self.met_in_postgres.sort_unstable();
            self.part = self.archive_query().await?.map_or(Part::Ended, Part::Archive);
            self.cursor = Some(String::new());
        }
        Ok(page)
    }

    /// `None` if nothing of the period is archived.
    async fn archive_query(&self) -> Result<Option<Query>> {
        let Some(until) = Extent::of(self.api, self.query).await?.archived_until else { return Ok(None) };
        let mut query = self.query.clone();
        query.remove("endpoint_key");
        query.entry("created_after").or_insert_with(|| EARLIEST.to_owned());
        query.entry("created_before").or_insert_with(|| until.to_rfc3339());
        Ok(Some(query))
    }

    async fn next_of_archive(&mut self, query: &Query) -> Result<Vec<Webhook>> {
        let mut walk = Walk::of("archive", self.api, query);
        walk.cursor = self.cursor.take();
        let rows = walk.next_rows(LARGEST_PAGE).await?.unwrap_or_default();
        self.cursor = walk.cursor;
        if self.cursor.is_none() {
            self.part = Part::Ended;
        }
        let endpoint: Option<Uuid> = self.query.get("endpoint_key").map(|key| key.trim().parse()).transpose()?;
        let mut page = Vec::new();
        for row in rows {
            match Archived::read(&row)? {
                Archived::Webhook { webhook, endpoint_key } => {
                    let is_new = self.met_in_postgres.binary_search(&webhook.summary.webhook_key).is_err();
                    if is_new && endpoint.is_none_or(|wanted| wanted == endpoint_key) {
                        page.push(webhook);
                    }
                }
                Archived::EventWithNoWebhook(event) => self.unwanted.push(event),
            }
        }
        Ok(page)
    }
}
