//! `make chaos`: a fleet under steady load and seeded faults, judged by what its publishers and receivers saw.

mod balancer;
mod checker;
mod cluster;
mod evidence;
mod fault;
mod fleet;
mod injection;
mod load;
mod plan;
mod report;
mod scenario;

use std::cell::Cell;
use std::time::Duration;

use anyhow::Result;
use carteiro_testkit::RabbitMq;
use futures_util::future::{join_all, try_join_all};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use strum::VariantArray;
use tokio::time::{Instant, sleep};

use crate::driver::{Flow, Layout, Reply};
use fault::{Episode, Fault};
use fleet::Fleet;
pub use plan::Plan;
use report::Report;
use scenario::{Kind, Scenario};

/// Longer than a worker keeps a timer of its own, so that retries depend on the broker or the sweep.
const GAP_SECONDS: u32 = 6;
/// Once the faults are over, an event is lost if nothing arrives for this long.
const STALL: Duration = Duration::from_secs(40);

/// One event in ten is refused at first. A few are answered slowly, so that every fault finds attempts under way.
fn script(serial: usize, earlier: u32) -> Reply {
    let reply = if serial % 10 == 3 && earlier == 0 { Reply::REFUSE } else { Reply::ACCEPT };
    reply.after_ms(if serial.is_multiple_of(23) { 2_500 } else { serial as u64 % 41 })
}

pub async fn run(plan: &Plan) -> Result<Report> {
    let deck = plan.deck(RabbitMq::is_wanted())?;
    let mut fleet = Fleet::start(plan).await?;
    let profile = profile(&fleet, &[GAP_SECONDS; 20]).await;
    let flow = Flow::open(&fleet.api(), Layout { tenants: 10, endpoints_each: 5, profile: &profile, script }).await?;
    flow.publisher.aim_at(&fleet.apis())?;
    let mut scenarios = Vec::new();
    for &kind in Kind::VARIANTS {
        scenarios.push(Scenario::open(kind, &fleet, plan.rate()).await?);
    }

    let (random, over, resting) = (StdRng::seed_from_u64(plan.seed), Cell::new(false), &Cell::new(false));
    let mut torment =
        Torment { fleet: &mut fleet, flow: &flow, scenarios: &scenarios, random, resting, episodes: Vec::new() };
    let playing = try_join_all(scenarios.iter().map(|scenario| scenario.play(&over)));
    tokio::try_join!(torment.under_load(plan, deck, &over), playing)?;
    let episodes = torment.episodes;
    eprintln!("{:6.1} s  waiting for the last events", flow.ledger.now());
    tokio::join!(flow.wait_for_receiver(STALL), join_all(scenarios.iter().map(Scenario::wait_for_receiver)));
    let stopped = fleet.stop().await;
    if let Some(folder) = &plan.keep {
        evidence::write(folder, &fleet, &flow, &scenarios, &episodes)?;
    }
    stopped?;
    let scenarios = scenarios.iter().map(|each| (each.kind, each.check(&flow.ledger, &episodes))).collect();
    Ok(Report { scenarios, ..checker::check(&flow.ledger.log(), &episodes, GAP_SECONDS.into()) })
}

async fn profile(fleet: &Fleet, gaps_seconds: &[u32]) -> String {
    fleet.api().profile(json!({"timeout_seconds": 10, "gaps_seconds": gaps_seconds, "signature": "jwt"})).await
}

struct Torment<'a> {
    fleet: &'a mut Fleet,
    flow: &'a Flow,
    scenarios: &'a [Scenario],
    random: StdRng,
    resting: &'a Cell<bool>,
    episodes: Vec<Episode>,
}

impl Torment<'_> {
    /// Sets `over` when the load ends.
    async fn under_load(&mut self, plan: &Plan, deck: Vec<Fault>, over: &Cell<bool>) -> Result<()> {
        let (flow, resting) = (self.flow, self.resting);
        if plan.cluster {
            let kinds = deck.len();
            let faults = self.deal(deck, |dealt, _| dealt >= kinds && flow.ledger.log().events.len() >= plan.events);
            load::batches_during(flow, plan.rate(), resting, faults).await?;
        } else {
            let duration = Duration::from_secs(plan.seconds);
            let end = Instant::now() + duration;
            tokio::try_join!(load::steady(flow, plan.rate(), duration), self.deal(deck, |_, next| next >= end))?;
        }
        over.set(true);
        // While events flow, a later wake-up covers for a lost one. These two are lost with none to follow.
        if RabbitMq::is_wanted() {
            self.inflict(Fault::QueuesPurged).await?;
        }
        self.inflict(Fault::WorkerKilled).await
    }

    /// One fault at a time, with a calm before each. They are dealt like cards, so that a long run meets them all.
    /// `enough` is asked with how many have struck, and when the next would.
    async fn deal(&mut self, mut deck: Vec<Fault>, enough: impl Fn(usize, Instant) -> bool) -> Result<()> {
        loop {
            deck.shuffle(&mut self.random);
            for &fault in &deck {
                let calm = Duration::from_millis(self.random.random_range(3_000..6_000));
                if enough(self.episodes.len(), Instant::now() + calm) {
                    return Ok(());
                }
                sleep(calm).await;
                self.inflict(fault).await?;
            }
        }
    }

    async fn inflict(&mut self, fault: Fault) -> Result<()> {
        self.episodes.push(injection::inflict(fault, self.fleet, self.flow, &mut self.random).await?);
        if fault.needs_a_cluster() {
            sleep(Duration::from_secs_f64(fault.recovery_bound())).await;
            self.mend_cluster().await?;
        }
        self.scenarios.iter().try_for_each(|scenario| scenario.flow.publisher.aim_at(&self.fleet.apis()))?;
        self.fleet.check_alive()
    }

    /// The batches rest meanwhile. On a machine that they fill, a standby would never catch up.
    async fn mend_cluster(&self) -> Result<()> {
        self.resting.set(true);
        self.fleet.cluster()?.run("start", &[]).await?;
        self.fleet.wait_for_broker().await;
        self.resting.set(false);
        Ok(())
    }
}

#[tokio::test]
async fn a_short_seeded_run_keeps_every_promise() {
    use clap::Parser;
    let faults = "--faults=api-killed,terminated,lock-sessions-ended,postgres-crashed,queues-deleted";
    let report = run(&Plan::parse_from(["chaos", "--seconds=32", "--rate=50", "--no-fsync", faults])).await.unwrap();
    println!("{report}");
    report.verdict_on_counts().unwrap();
    assert!(report.acknowledged >= 1_500 && report.retries > 0 && report.recoveries.len() >= 4);
}
