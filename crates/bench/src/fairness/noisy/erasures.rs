//! The noise that a tenant can make with an archive of many files.

use std::fs::{self, File, FileTimes};
use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use carteiro_testkit::{Fields, eventually_within};
use reqwest::Method;
use serde_json::json;
use tempfile::TempDir;
use tokio_postgres::Client;

use super::tenant::{Tenant, send};
use crate::Options;
use crate::rig::Rig;

const LONGEST_MOVE: Duration = Duration::from_secs(180);

/// In a folder on this machine.
pub struct Archive(TempDir);

impl Archive {
    pub async fn serve(options: &Options) -> Result<(Self, Rig<'_>)> {
        let folder = tempfile::tempdir()?;
        let url = format!("file://{}", folder.path().display());
        Ok((Self(folder), Rig::start(options, "serve", &[("archive_url", &url), ("archive_interval", "1s")]).await))
    }

    /// Gives the tenant an old event on each of these many days, and waits until each is in a file. Gives one's id.
    pub async fn fill(&self, sql: &Client, tenant: &Tenant, files: usize) -> Result<String> {
        let events = sql.query(include_str!("../../seed/old_days.sql"), &[&tenant.key(), &(files as i32)]).await?;
        let old = "SELECT FROM carteiro.events WHERE id < carteiro.first_id_at(now() - interval '1 day') LIMIT 1";
        let moved = async || sql.execute(old, &[]).await.ok().filter(|&rows| rows == 0);
        eventually_within(LONGEST_MOVE, "the old events to be archived", moved).await;
        let written = self.files(tenant)?.len();
        ensure!(written == files, "the archive has {written} of {files} files");
        Ok(events.first().context("no old event was written")?.try_get(0)?)
    }

    /// Sets back the time of each file's last access, which the next read then changes.
    pub fn mark_unread(&self, tenant: &Tenant) -> Result<()> {
        let (files, unread) = (self.files(tenant)?, FileTimes::new().set_accessed(UNIX_EPOCH));
        files.iter().try_for_each(|path| File::open(path)?.set_times(unread))?;
        let sample = files.first().context("the archive is empty")?;
        fs::read(sample)?;
        ensure!(self.files_read(tenant)? == 1, "the temporary folder's file system does not record reads");
        Ok(File::open(sample)?.set_times(unread)?)
    }

    /// Since [`Archive::mark_unread`].
    pub fn files_read(&self, tenant: &Tenant) -> Result<usize> {
        self.files(tenant)?.iter().map(|path| Ok(usize::from(path.metadata()?.accessed()? != UNIX_EPOCH))).sum()
    }

    fn files(&self, tenant: &Tenant) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for day in fs::read_dir(self.0.path().join(format!("tenant={}", tenant.key())))? {
            for file in fs::read_dir(day?.path())? {
                files.push(file?.path());
            }
        }
        Ok(files)
    }
}

impl Tenant {
    /// Through the Svix-style API. Gives their ids.
    pub async fn add_messages(&self) -> Vec<String> {
        let (path, mut ids) = (self.messages_path(), Vec::new());
        for number in 0..100 {
            let message = json!({"eventType": "expunged", "payload": {"number": number}});
            ids.push(self.operator.post(&path, message).await.expect(202).text("id").to_owned());
        }
        ids
    }

    pub async fn expunge(&self, ids: &[String]) -> Result<()> {
        let request = self.operator.request(Method::POST, &format!("{}/bulk-expunge", self.messages_path()));
        self.count("expunges", send(request.json(&json!({"ids": ids})))).await
    }

    fn messages_path(&self) -> String {
        format!("/compat/svix/api/v1/app/{}/msg", self.key())
    }
}
