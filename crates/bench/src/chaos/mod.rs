//! `make chaos`: a fleet under steady load and seeded faults, judged by what its publishers and receivers saw.

mod checker;
mod fault;
mod fleet;
mod injection;
mod report;

use std::time::Duration;

use anyhow::Result;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::driver::{Flow, Layout, Mode, Reply};
use fault::{Episode, Fault};
use fleet::Fleet;
use report::Report;

/// Longer than a worker keeps a timer of its own, so that retries depend on the broker or the sweep.
const GAP_SECONDS: u32 = 6;
const MODES: [Mode; 6] = [Mode::Sync, Mode::Sync, Mode::Async, Mode::Sync, Mode::Async, Mode::Batch(5)];
/// Once the faults are over, an event is lost if nothing arrives for this long.
const STALL: Duration = Duration::from_secs(40);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Safeguard {
    Lock,
    Sweep,
}

#[derive(clap::Parser)]
pub struct Plan {
    /// Chooses the faults, their order, their victims and their lengths.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How long the load lasts.
    #[arg(long, default_value_t = 300)]
    seconds: u64,
    /// Events a second.
    #[arg(long, default_value_t = 400, value_parser = clap::value_parser!(u16).range(1..))]
    rate: u16,
    /// Only these faults.
    #[arg(long, value_delimiter = ',')]
    faults: Vec<Fault>,
    /// Take a safeguard out, to see the checker object.
    #[arg(long)]
    without: Option<Safeguard>,
    /// Start a Postgres that does not fsync. It still survives its own crash.
    #[arg(long)]
    no_fsync: bool,
}

/// One event in ten is refused at first. A few are answered slowly, so that every fault finds attempts under way.
fn script(serial: usize, earlier: u32) -> Reply {
    let reply = if serial % 10 == 3 && earlier == 0 { Reply::REFUSE } else { Reply::ACCEPT };
    reply.after_ms(if serial.is_multiple_of(23) { 2_500 } else { serial as u64 % 41 })
}

pub async fn run(plan: &Plan) -> Result<Report> {
    let mut fleet = Fleet::start(plan).await?;
    let rules = json!({"timeout_seconds": 10, "gaps_seconds": vec![GAP_SECONDS; 20], "signature": "jwt"});
    let profile = fleet.api().profile(rules).await;
    let flow = Flow::open(&fleet.api(), Layout { tenants: 10, endpoints_each: 5, profile: &profile, script }).await?;
    flow.publisher.aim_at(&fleet.apis())?;

    let (duration, mut random) = (Duration::from_secs(plan.seconds), StdRng::seed_from_u64(plan.seed));
    let load = flow.publisher.pace(&MODES, plan.rate.into(), duration);
    let faults = torment(&mut fleet, &flow, plan, &mut random);
    let ((), mut episodes) = tokio::try_join!(load, faults)?;
    // While events flow, a later wake-up covers for a lost one. These two are lost with none to follow.
    for fault in [Fault::QueuesPurged, Fault::WorkerKilled] {
        episodes.push(injection::inflict(fault, &mut fleet, &flow, &mut random).await?);
    }
    eprintln!("{:6.1} s  waiting for the last events", flow.ledger.now());
    flow.wait_for_receiver(STALL).await;
    fleet.stop().await?;
    Ok(checker::check(&flow.ledger.log(), &episodes, GAP_SECONDS.into()))
}

/// One fault at a time, with a calm after each. They are dealt like cards, so that a long run meets them all.
async fn torment(fleet: &mut Fleet, flow: &Flow, plan: &Plan, random: &mut StdRng) -> Result<Vec<Episode>> {
    let (end, mut episodes) = (Instant::now() + Duration::from_secs(plan.seconds), Vec::new());
    let mut deck = crate::or_all(&plan.faults).to_vec();
    loop {
        deck.shuffle(random);
        for &fault in &deck {
            let calm = Duration::from_millis(random.random_range(3_000..6_000));
            if Instant::now() + calm >= end {
                return Ok(episodes);
            }
            sleep(calm).await;
            episodes.push(injection::inflict(fault, fleet, flow, random).await?);
            fleet.check_alive()?;
        }
    }
}

#[tokio::test]
async fn a_short_seeded_run_keeps_every_promise() {
    use clap::Parser;
    let faults = "--faults=api-killed,terminated,lock-sessions-ended,postgres-crashed,queues-deleted";
    let report = run(&Plan::parse_from(["chaos", "--seconds=32", "--rate=50", "--no-fsync", faults])).await.unwrap();
    println!("{report}");
    report.verdict().unwrap();
    assert!(report.acknowledged >= 1_500 && report.retries > 0 && report.recoveries.len() >= 4);
}
