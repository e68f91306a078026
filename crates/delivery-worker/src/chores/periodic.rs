//! Running work again and again.

use std::sync::atomic::Ordering;
use std::time::Duration;

use carteiro_store::Error;
use parking_lot::Mutex;
use tokio::time::{Instant, MissedTickBehavior};

use crate::Worker;

/// How often a worker that is not the leader looks for work of a kind that it last found none of.
const IDLE_LOOK_EVERY: Duration = Duration::from_secs(5);

impl Worker {
    /// For work that any worker may do. `look` tells whether it found some. The leader looks
    /// at every `period`, and the others only while they find work, so that an idle fleet costs little more as it grows.
    pub(crate) async fn poll<Look: Future<Output = Result<bool, Error>>>(
        &self,
        period: Duration,
        name: &str,
        look: impl Fn() -> Look,
    ) {
        let next_look = Mutex::new(Instant::now());
        every(period, name, || async {
            let is_due = self.is_leader.load(Ordering::Relaxed) || *next_look.lock() <= Instant::now();
            if is_due && !look().await? {
                *next_look.lock() = Instant::now() + IDLE_LOOK_EVERY;
            }
            Ok(())
        })
        .await;
    }
}

/// After a chore that had to read this many rows: about two hundred times as long as that took.
pub(crate) async fn rest_for_rows(rows: i64) {
    const LONGEST: Duration = Duration::from_secs(300);
    tokio::time::sleep(Duration::from_millis(rows.unsigned_abs()).min(LONGEST)).await;
}

/// The sweep and the gauges cost a little for each endpoint that has work due. Past 5,000 of those, this rest is longer
/// than their period, so that a crowd does not make them take over a core.
pub(crate) async fn rest_after(endpoints: usize) {
    tokio::time::sleep(Duration::from_micros(400) * endpoints.min(50_000) as u32).await;
}

/// Does a chore now and at every `period`, for ever. Of a run of failures, the first is logged.
pub(crate) async fn every<Chore: Future<Output = Result<(), Error>>>(
    period: Duration,
    name: &str,
    chore: impl Fn() -> Chore,
) {
    let mut ticks = tokio::time::interval(period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut failing = false;
    loop {
        ticks.tick().await;
        let done = chore().await;
        if let Err(error) = &done
            && !failing
        {
            tracing::warn!(%error, chore = name, "a chore failed, and will be tried again");
        }
        failing = done.is_err();
    }
}
