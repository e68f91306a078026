//! `carteiro jobs`, and what the commands that start a job share.

mod consent;
mod launch;
mod progress;

use anyhow::Result;
use reqwest::Method;
use uuid::Uuid;

pub use self::consent::Consent;
pub use self::launch::{Launch, Request, Started, Work};
pub use self::progress::watch;
use self::progress::{Job, Outcomes};
use crate::api::{Answer, Connection};
use crate::history::{LARGEST_PAGE, given, present};
use crate::table::{Table, cell};
use crate::{Finding, terminal};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Jobs {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    list: List,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the newest jobs, as `carteiro jobs` does by itself
    List(List),
    /// Show a job's progress until it ends
    Watch(One),
    /// End a job. What it has done stays done
    Stop(One),
}

#[derive(clap::Args)]
struct List {
    /// A tenant's key or alias. A tenant's own API key implies it
    #[arg(long, alias = "tenant-key", value_parser = given)]
    tenant: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
struct One {
    /// The job's key, from `carteiro jobs`
    job_key: Uuid,
    #[command(flatten)]
    connection: Connection,
}

#[derive(serde::Deserialize)]
struct Listed {
    data: Vec<Job>,
}

impl Jobs {
    pub(crate) async fn run(self) -> Result<Finding> {
        match self.action.unwrap_or(Action::List(self.list)) {
            Action::List(List { tenant, connection }) => {
                let (api, query) = (connection.open()?, present([("tenant_key", &tenant)]));
                let answer = api.send(api.get(&["jobs"]).query(&query).query(&[("page_size", LARGEST_PAGE)])).await?;
                print(&answer.parse::<Listed>()?.data, &answer, connection.json)?;
            }
            Action::Watch(One { job_key, connection }) => {
                let ended = progress::watch(&connection.open()?, job_key, 0).await?;
                let Some((job, answer)) = ended else { return Ok(Finding::Interrupted) };
                print(std::slice::from_ref(&job), &answer, connection.json)?;
                job.ensure_done()?;
            }
            Action::Stop(One { job_key, connection }) => {
                let api = connection.open()?;
                let answer = api.send(api.request(Method::POST, &["jobs", &job_key.to_string(), "stop"])).await?;
                print(&[answer.parse()?], &answer, connection.json)?;
            }
        }
        Ok(Finding::Fine)
    }
}

fn print(jobs: &[Job], answer: &Answer, json: bool) -> Result<()> {
    if json {
        return Ok(terminal::json(&answer.body)?);
    }
    if jobs.is_empty() {
        terminal::note("There is no job.");
    }
    Ok(Table::new(["JOB", "CREATED (UTC)", "KIND", "STATE", "PROCESSED", "OUTCOMES"]).print(jobs.iter().map(row))?)
}

fn row(job: &Job) -> [String; 6] {
    let outcomes = job
        .outcomes
        .as_ref()
        .map(|Outcomes { sent, failed, unfinished }| format!("{sent} sent, {failed} failed, {unfinished} unfinished"));
    let processed = format!("{} of {}", job.processed, job.matched);
    [job.job_key.to_string(), job.created_at.clone(), job.kind.clone(), job.state.clone(), processed, cell(outcomes)]
}
