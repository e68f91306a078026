//! The noisy tenant: its keys, its receiver, and a count of the answers that it gets.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use carteiro_testkit::{Answer, Api, Receiver};
use futures_util::future::try_join_all;
use reqwest::RequestBuilder;
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::driver::{Flow, Layout};
use crate::rig::Rig;

pub const SECOND: Duration = Duration::from_secs(1);
/// The code of the 400 for a query that ran for as long as one may.
const QUERY_TIMED_OUT: &str = "CRT0040003";

/// An answer's status, and its body or the start of it.
pub type Answered = (u16, String);

pub struct Tenant {
    /// Its one endpoint is disabled, and holds the tenant's history.
    pub flow: Flow,
    pub admin: Api,
    /// For what the platform does on the tenant's behalf, such as publishing.
    pub operator: Api,
    /// Of the endpoints that a case adds.
    pub receiver: Receiver,
    /// How long each load lasts.
    pub duration: Duration,
    tallies: RefCell<BTreeMap<&'static str, Tally>>,
}

#[derive(Default)]
struct Tally {
    sent: usize,
    served: usize,
    over_its_share: usize,
    unavailable: usize,
}

impl Tenant {
    pub async fn open(rig: &Rig<'_>, duration: Duration) -> Result<Self> {
        let (operator, flow) = (rig.server.api(), rig.flow_with(Layout::ONE, &json!({"disabled": true})).await?);
        let admin = operator.as_role("admin", &flow.route().tenant_key).await;
        Ok(Self { flow, admin, operator, receiver: Receiver::start(200).await, duration, tallies: RefCell::default() })
    }

    pub fn key(&self) -> &str {
        &self.flow.route().tenant_key
    }

    /// Counts one request. A 429 or a 503 may be the server's defence, but any other error means that the load is not
    /// the one intended.
    pub async fn count(&self, what: &'static str, request: impl Future<Output = Result<Answered>>) -> Result<()> {
        self.tallies.borrow_mut().entry(what).or_default().sent += 1;
        let (status, body) = request.await?;
        let mut tallies = self.tallies.borrow_mut();
        let tally = tallies.entry(what).or_default();
        match status {
            200..300 => tally.served += 1,
            400 if body.contains(QUERY_TIMED_OUT) => tally.served += 1,
            429 => tally.over_its_share += 1,
            503 => tally.unavailable += 1,
            _ => bail!("one of the noisy tenant's {what} was answered {status}: {body}"),
        }
        Ok(())
    }

    /// Fails unless a request since the last check was served, or was still open when the load ended.
    pub fn check_admitted(&self) -> Result<()> {
        let mut admitted = 0;
        for (what, Tally { sent, served, over_its_share, unavailable }) in self.tallies.take() {
            let open = sent - served - over_its_share - unavailable;
            eprintln!(
                "    {sent} {what}: {served} served, {over_its_share} got 429, {unavailable} got 503, {open} open"
            );
            admitted += served + open;
        }
        ensure!(admitted > 0, "the server admitted none of the noisy tenant's requests");
        Ok(())
    }

    /// Starts `work` this many times a second, however long each takes.
    pub async fn each_second(&self, times: u32, work: impl AsyncFn() -> Result<()>) -> Result<()> {
        self.spaced(times * self.duration.as_secs() as u32, SECOND / times, work).await
    }

    pub async fn spaced(&self, times: u32, interval: Duration, work: impl AsyncFn() -> Result<()>) -> Result<()> {
        let all = (0..times).map(async |number| {
            sleep(interval * number).await;
            work().await
        });
        self.until_the_end(try_join_all(all)).await
    }

    /// Each client repeats `work` when it ends, but at most once a second.
    pub async fn at_once(&self, clients: usize, work: impl AsyncFn() -> Result<()>) -> Result<()> {
        let all = (0..clients).map(async |_| -> Result<()> {
            loop {
                tokio::join!(work(), sleep(SECOND)).0?;
            }
        });
        self.until_the_end(try_join_all(all)).await
    }

    /// Hangs up on whatever is still open when the load's time is over.
    async fn until_the_end<T>(&self, work: impl Future<Output = Result<T>>) -> Result<()> {
        timeout(self.duration, work).await.ok().transpose().map(drop)
    }
}

pub async fn send(request: RequestBuilder) -> Result<Answered> {
    let Answer { status, text, .. } = Answer::read(request.send().await?).await?;
    Ok((status, text))
}
