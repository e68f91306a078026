//! Follows a job until it ends. The job is the server's, and goes on whatever happens here.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use uuid::Uuid;

use crate::api::{Answer, Api};
use crate::{interruption, terminal};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
pub struct Job {
    pub job_key: Uuid,
    pub kind: String,
    pub state: String,
    /// It grows while the job is being counted.
    pub matched: u64,
    pub processed: u64,
    pub created_at: String,
    pub outcomes: Option<Outcomes>,
    waiting_for_archive: Option<ArchiveWait>,
}

/// What keeps a redaction from being finished.
#[derive(Deserialize)]
struct ArchiveWait {
    archive_is_off: bool,
    cause: Option<String>,
    unreached_count: u64,
    unreached_files: Vec<String>,
}

impl ArchiveWait {
    fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if self.archive_is_off {
            let cure = "Set archive_url again, or delete its files and run `carteiro archive forget`.";
            lines.push(format!("The archive is off. {cure}"));
        }
        lines.extend(self.cause.clone());
        if self.unreached_count > 0 {
            lines.push(format!("Files that cannot be read or changed: {}", self.unreached_count));
            lines.extend(self.unreached_files.iter().cloned());
        }
        lines
    }
}

#[derive(Deserialize)]
pub struct Outcomes {
    pub sent: u64,
    pub failed: u64,
    pub unfinished: u64,
}

impl Job {
    pub fn ensure_done(&self) -> Result<()> {
        let Self { job_key, state, matched, processed, .. } = self;
        if let Some(wait) = &self.waiting_for_archive {
            bail!(
                "job {job_key} is not done: the archive may still hold its data. It goes on once this is mended.\n{}",
                wait.lines().join("\n")
            );
        }
        ensure!(state == "done", "job {job_key} was {state} after {processed} of {matched}. What it did stays done.");
        Ok(())
    }
}

/// Gives the job as it ended or got stuck, or `None` if the user stopped waiting. `expected` is a count of its rows made
/// before.
pub async fn watch(api: &Api, key: Uuid, expected: u64) -> Result<Option<(Job, Answer)>> {
    let interrupted = interruption::catch()?;
    terminal::note(format_args!("Waiting for job {key}. Ctrl-C leaves it running."));
    let advice =
        format!("follow it with `carteiro jobs watch {key}`. `carteiro jobs stop {key}` ends any job but a redaction");
    tokio::select! {
        ended = follow(api, key, expected) => ended.map(Some).with_context(|| format!("cannot follow job {key}")),
        () = interrupted => {
            terminal::note(format_args!("The job goes on: {advice}."));
            Ok(None)
        }
    }
}

async fn follow(api: &Api, key: Uuid, expected: u64) -> Result<(Job, Answer)> {
    let (bar, mut pause) = (terminal::progress("Working", Some(expected)), FIRST_PAUSE);
    loop {
        let answer = api.poll(api.get(&["jobs", &key.to_string()])).await?;
        let job: Job = answer.parse()?;
        if job.state != "running" || job.waiting_for_archive.is_some() {
            return Ok((job, answer));
        }
        bar.set_length(job.matched.max(expected).max(1));
        bar.set_position(job.processed);
        tokio::time::sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}
