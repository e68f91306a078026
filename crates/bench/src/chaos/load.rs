//! What the publishers and the receiver do during a run.

use std::cell::Cell;
use std::time::Duration;

use anyhow::Result;
use tokio::time::{MissedTickBehavior, interval};

use crate::driver::{Flow, Mode, Reply};

/// Longer than a worker keeps a timer of its own, so that retries depend on the broker or the sweep.
pub const GAP_SECONDS: u32 = 6;
/// Once the faults are over, an event is lost if nothing arrives for this long.
pub const STALL_TIMEOUT: Duration = Duration::from_secs(40);
pub const MIXED: [Mode; 6] = [Mode::Sync, Mode::Sync, Mode::Async, Mode::Sync, Mode::Async, Mode::Batch(5)];
const BATCHES_A_SECOND: usize = 20;
const BATCHES_AT_ONCE: usize = 2;
const LARGEST_BATCH: usize = 1_000;
const SINGLES_A_SECOND: usize = 20;
/// Batches pause at this many. Otherwise they would outrun the workers, and the checker would time a backlog.
const MOST_ON_THEIR_WAY: usize = 5_000;

/// One event in ten is refused at first. A few are answered slowly, so that every fault finds attempts under way.
pub fn script(serial: usize, earlier: u32) -> Reply {
    let reply = if serial % 10 == 3 && earlier == 0 { Reply::REFUSE } else { Reply::ACCEPT };
    reply.after_ms(if serial.is_multiple_of(23) { 2_500 } else { serial as u64 % 41 })
}

/// `rate` events a second of every kind. What an outage held up is published as soon as it ends.
pub async fn steady(flow: &Flow, rate: usize, duration: Duration) -> Result<()> {
    flow.publisher.pace(&MIXED, rate, duration).await
}

/// Until `faults` ends: batches, as fast as they are delivered or at `rate`, and a few single events.
/// Only the single events go on while `batches_paused` is set.
pub async fn batches_during(
    flow: &Flow,
    rate: usize,
    batches_paused: &Cell<bool>,
    faults: impl Future<Output = Result<()>>,
) -> Result<()> {
    let load_ended = Cell::new(false);
    let batches = async {
        let size = (rate / BATCHES_A_SECOND).clamp(1, LARGEST_BATCH);
        let mut ticks = interval(Duration::from_secs_f64((size * BATCHES_AT_ONCE) as f64 / rate as f64));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while !load_ended.get() {
            ticks.tick().await;
            if !batches_paused.get() && flow.missing() < MOST_ON_THEIR_WAY {
                flow.publisher.flood(Mode::Batch(size), BATCHES_AT_ONCE, size * BATCHES_AT_ONCE).await?;
            }
        }
        Ok(())
    };
    let singles = async {
        while !load_ended.get() {
            flow.publisher.pace(&[Mode::Sync, Mode::Async], SINGLES_A_SECOND, Duration::from_secs(5)).await?;
        }
        Ok(())
    };
    tokio::try_join!(batches, singles, async { faults.await.map(|()| load_ended.set(true)) }).map(drop)
}
