//! What `replay`, `cancel` and `backfill` share: count, start a job, and watch it.

use std::io;
use std::ops::Not;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use super::progress;
use crate::api::Api;
use crate::history::Query;
use crate::{Finding, terminal};

#[derive(clap::Args)]
pub struct Launch {
    /// Count the matches, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Return once the job is started, without waiting for its end
    #[arg(long = "async", conflicts_with = "dry_run")]
    respond_async: bool,
}

/// The words for one kind of job.
pub struct Work {
    pub doing: &'static str,
    pub noun: &'static str,
    pub done: &'static str,
}

/// Only what is set is sent, since each route refuses the others' fields.
#[derive(Clone, Copy, Serialize)]
pub struct Request<'a> {
    #[serde(flatten)]
    pub filters: &'a Query,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub webhook_keys: &'a [Uuid],
    #[serde(skip_serializing_if = "Not::not")]
    pub all_tenants: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub withdraw: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'a str>,
    pub dry_run: bool,
}

#[derive(Deserialize)]
pub struct Started {
    /// An earlier release has no jobs: it answers a replay when that is done.
    pub job_key: Option<Uuid>,
    matched: Option<u64>,
}

impl Started {
    pub fn count(&self) -> Result<u64> {
        self.matched.context("the answer has no count, so it is not one of Carteiro's API; check CARTEIRO_URL")
    }
}

impl<'a> Request<'a> {
    pub fn new(filters: &'a Query) -> Self {
        Self { filters, webhook_keys: &[], all_tenants: false, withdraw: false, reason: None, dry_run: false }
    }

    pub async fn count(self, api: &Api, path: &[&str]) -> Result<u64> {
        let _spinner = terminal::progress("Counting", None);
        let body = serde_json::to_string(&Self { dry_run: true, ..self })?;
        api.send(api.post(path, body)).await?.parse::<Started>()?.count()
    }
}

impl Launch {
    pub async fn run(
        &self,
        api: &Api,
        path: &[&str],
        request: Request<'_>,
        work: &Work,
        json: bool,
    ) -> Result<Finding> {
        self.run_counted(api, path, request, request.count(api, path).await?, work, json).await
    }

    pub async fn run_counted(
        &self,
        api: &Api,
        path: &[&str],
        request: Request<'_>,
        matched: u64,
        work: &Work,
        json: bool,
    ) -> Result<Finding> {
        if self.dry_run {
            work.print(matched, true, None, json)?;
            return Ok(Finding::Fine);
        }
        terminal::note(format_args!("{} {}.", work.doing, terminal::count(matched, work.noun)));
        let start = api.post(path, serde_json::to_string(&request)?).header("prefer", "respond-async");
        // With a key, a request that is repeated after a 503 starts no second job.
        let started: Started = api.send(start.header("idempotency-key", Uuid::new_v4().to_string())).await?.parse()?;
        match started.job_key {
            None => work.print(started.count()?, false, None, json)?,
            Some(key) if self.respond_async && json => {
                terminal::json(json!({"matched": matched, "dry_run": false, "job_key": key}))?
            }
            Some(key) if self.respond_async => terminal::line(format_args!("Started job {key}."))?,
            Some(key) => {
                let Some((job, _)) = progress::watch(api, key, matched).await? else { return Ok(Finding::Interrupted) };
                job.ensure_done()?;
                work.print(job.processed, false, Some(key), json)?;
            }
        }
        Ok(Finding::Fine)
    }
}

impl Work {
    pub fn print(&self, matched: u64, dry_run: bool, job_key: Option<Uuid>, json: bool) -> io::Result<()> {
        let (rows, done) = (terminal::count(matched, self.noun), self.done);
        match (json, job_key) {
            (true, None) => terminal::json(json!({"matched": matched, "dry_run": dry_run})),
            (true, Some(key)) => terminal::json(json!({"matched": matched, "dry_run": dry_run, "job_key": key})),
            _ if dry_run => terminal::line(format_args!("{rows} would be {done}. Nothing was changed.")),
            _ => terminal::line(format_args!("{rows} {done}.")),
        }
    }
}
