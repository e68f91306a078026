//! Fairness: how many attempts each endpoint may have under way in this process.
//!
//! An endpoint's first attempt may take any slot. All further ones share a smaller number, so stalled endpoints cannot
//! take the slots that the others need for their first. A quarter of the shared ones is kept for endpoints that have
//! just answered, and replays get at most half.

mod ledger;
mod sharing;

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use carteiro_core::{EndpointId, Outcome, Share};
use carteiro_store::{Lock, LockRoom, Standing};
use parking_lot::Mutex;
pub use sharing::{Demand, Room};
use tokio::sync::Notify;

use self::ledger::{Ledger, Window};

/// Larger bodies share [`BODY_BUDGET`].
const SMALL_BODY: usize = 16 << 10;
const MEDIUM_BODY: usize = 128 << 10;
const BODY_BUDGET: usize = 24 << 20;
const TIDY_EVERY: Duration = Duration::from_secs(5);
const REMEMBER_TIMEOUTS: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub struct Slots(Arc<Shared>);

struct Shared {
    ledger: Mutex<Ledger>,
    freed: Notify,
}

/// What one attempt needs.
#[derive(Debug, Clone, Copy)]
pub struct Want {
    pub endpoint: EndpointId,
    pub bytes: usize,
    pub replay: bool,
}

pub struct Slot {
    shared: Arc<Shared>,
    want: Want,
    /// Whether its connection may stay open afterwards. There are no more of those than there are slots.
    pub(crate) keep_alive: bool,
    /// Its endpoint's, when it was taken.
    pub(crate) standing: Standing,
    /// What else the attempt holds until its result is written: room for its locks, and for the body that a template made.
    pub(crate) lock_room: Option<LockRoom>,
    pub(crate) body_room: Option<Share>,
    /// A seat that a claim took beforehand. It moves to the attempt's pass.
    pub(crate) seat: Option<Lock>,
}

impl Slots {
    pub(crate) fn start(size: usize) -> Self {
        let slots = Self::new(size);
        tokio::spawn(tidy(Arc::downgrade(&slots.0)));
        slots
    }

    fn new(size: usize) -> Self {
        Self(Arc::new(Shared { ledger: Mutex::new(Ledger { size, ..Ledger::default() }), freed: Notify::new() }))
    }

    /// Never waits.
    pub fn take(&self, want: Want) -> Option<Slot> {
        let mut ledger = self.0.ledger.lock();
        let mut window = ledger.window(want.endpoint);
        if !fits(&ledger, &window, want) {
            return None;
        }
        ledger.count(&mut window, want.replay);
        ledger.large_bytes += large_bytes(want);
        window.peak = window.peak.max(window.used);
        if window.connections < window.used && ledger.connections < ledger.size {
            window.connections += 1;
            ledger.connections += 1;
        }
        ledger.windows.insert(want.endpoint, window);
        let (keep_alive, standing) = (window.used <= window.connections, window.standing());
        Some(Slot { shared: self.0.clone(), want, keep_alive, standing, lock_room: None, body_room: None, seat: None })
    }

    /// Whether [`Self::take`] would give one now, to an endpoint that may have `most` under way.
    pub fn has_room(&self, want: Want, most: Option<usize>) -> bool {
        let ledger = self.0.ledger.lock();
        let window = ledger.window(want.endpoint);
        fits(&ledger, &window, want) && most.is_none_or(|most| window.used < most)
    }

    /// How many are free. A backlog leaves a tenth of all the slots to fresh events.
    pub fn free(&self, for_backlog: bool) -> usize {
        let ledger = self.0.ledger.lock();
        (ledger.size - ledger.used).saturating_sub(if for_backlog { ledger.size / 10 } else { 0 })
    }

    /// Ends when a slot has been freed since it last ended. For one waiter.
    pub async fn freed(&self) {
        self.0.freed.notified().await;
    }
}

fn fits(ledger: &Ledger, window: &Window, want: Want) -> bool {
    let large = large_bytes(want);
    // A further attempt leaves half the budget to other endpoints' first, and stalled endpoints with the largest
    // bodies leave a quarter to the rest.
    let budget = match window.used {
        0 if large <= MEDIUM_BODY || window.answered_at.is_some() => BODY_BUDGET,
        0 => BODY_BUDGET / 4 * 3,
        _ => BODY_BUDGET / 2,
    };
    ledger.has_room(window, want.replay, Instant::now()) && (large == 0 || ledger.large_bytes + large <= budget)
}

fn large_bytes(want: Want) -> usize {
    if want.bytes > SMALL_BODY { want.bytes.min(BODY_BUDGET / 2) } else { 0 }
}

impl Slot {
    pub(crate) fn observe(&self, outcome: Outcome, took: Duration) {
        self.change_window(|window| window.observe(outcome, took));
    }

    /// After a fault of ours that leaves the webhook due. While it lasts, the endpoint gets one attempt every few
    /// seconds, and not as many as Postgres can log.
    pub(crate) fn rest(&self) {
        self.change_window(Window::rest);
    }

    fn change_window(&self, change: impl FnOnce(&mut Window)) {
        self.shared.ledger.lock().windows.get_mut(&self.want.endpoint).map(change);
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let ledger = &mut *self.shared.ledger.lock();
        if let Some(window) = ledger.windows.get_mut(&self.want.endpoint) {
            window.used -= 1;
            window.replays -= usize::from(self.want.replay);
            ledger.used -= 1;
            ledger.shared_used -= usize::from(window.used > 0);
            ledger.replays -= usize::from(self.want.replay);
            ledger.large_bytes -= large_bytes(self.want);
        }
        self.shared.freed.notify_one();
    }
}

/// Forgets idle endpoints, and the connections that have closed for want of use.
async fn tidy(shared: Weak<Shared>) {
    while let Some(shared) = shared.upgrade() {
        {
            let ledger = &mut *shared.ledger.lock();
            ledger.windows.retain(|_, window| {
                let peak = std::mem::replace(&mut window.peak, window.used);
                window.connections = window.connections.min(peak);
                peak > 0 || window.timed_out_at.is_some_and(|at| at.elapsed() < REMEMBER_TIMEOUTS)
            });
            ledger.connections = ledger.windows.values().map(|window| window.connections).sum();
        }
        drop(shared);
        tokio::time::sleep(TIDY_EVERY).await;
    }
}

#[cfg(test)]
mod tests;
