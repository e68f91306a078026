//! Fairness: how many attempts each endpoint may have under way in this process.
//!
//! An endpoint's first attempt may take any slot. All further ones share a smaller number, so stalled endpoints cannot
//! take the slots that the others need for their first. A quarter of the shared ones is kept for endpoints that have
//! just answered, and replays get at most half.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use carteiro_core::{EndpointId, Outcome, TenantId};
use parking_lot::Mutex;
use tokio::sync::Notify;

const FIRST_WINDOW: usize = 64;
const WIDEST_WINDOW: usize = 256;
const JUST_ANSWERED: Duration = Duration::from_secs(2);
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

/// An endpoint that may have work waiting.
#[derive(Debug, Clone, Copy)]
pub struct Demand {
    pub endpoint: EndpointId,
    pub tenant: Option<TenantId>,
    pub only_replays: bool,
    pub at_most: usize,
    pub max_in_flight: Option<usize>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Room {
    pub any: usize,
    /// How many of those may be replays.
    pub replays: usize,
}

pub struct Slot {
    shared: Arc<Shared>,
    want: Want,
    /// Whether its connection may stay open afterwards. There are no more of those than there are slots.
    pub(crate) keep_alive: bool,
}

#[derive(Default)]
struct Ledger {
    size: usize,
    used: usize,
    shared_used: usize,
    replays: usize,
    large_bytes: usize,
    connections: usize,
    windows: HashMap<EndpointId, Window>,
}

#[derive(Clone, Copy)]
struct Window {
    width: usize,
    used: usize,
    replays: usize,
    /// The most that it has used since the last tidying, and how many idle connections it may have.
    peak: usize,
    connections: usize,
    answered_at: Option<Instant>,
    timed_out_at: Option<Instant>,
}

impl Window {
    const NEW: Self = Self {
        width: FIRST_WINDOW,
        used: 0,
        replays: 0,
        peak: 0,
        connections: 0,
        answered_at: None,
        timed_out_at: None,
    };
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
        let large = large_bytes(want);
        // A further attempt leaves half the budget to other endpoints' first, and stalled endpoints with the largest
        // bodies leave a quarter to the rest.
        let budget = match window.used {
            0 if large <= MEDIUM_BODY || window.answered_at.is_some() => BODY_BUDGET,
            0 => BODY_BUDGET / 4 * 3,
            _ => BODY_BUDGET / 2,
        };
        if !ledger.has_room(&window, want.replay, Instant::now()) || (large > 0 && ledger.large_bytes + large > budget)
        {
            return None;
        }
        ledger.count(&mut window, want.replay);
        ledger.large_bytes += large;
        window.peak = window.peak.max(window.used);
        if window.connections < window.used && ledger.connections < ledger.size {
            window.connections += 1;
            ledger.connections += 1;
        }
        ledger.windows.insert(want.endpoint, window);
        Some(Slot { shared: self.0.clone(), want, keep_alive: window.used <= window.connections })
    }

    /// Shares out up to `most` free slots, without taking them: a first one to each endpoint in the order given, and
    /// further ones in turn by tenant.
    pub fn share(&self, demands: &[Demand], most: usize) -> Vec<Room> {
        let (mut ledger, mut windows) = {
            let ledger = self.0.ledger.lock();
            let windows: Vec<_> = demands.iter().map(|demand| ledger.window(demand.endpoint)).collect();
            (Ledger { windows: HashMap::new(), ..*ledger }, windows)
        };
        let (mut rooms, mut left, now) = (vec![Room::default(); demands.len()], most, Instant::now());
        let idle: Vec<usize> = (0..demands.len()).filter(|&index| windows[index].used == 0).collect();
        let mut turns = turns_by_tenant(demands, &windows);
        let mut grant = |index: usize| {
            let (demand, window, room) = (&demands[index], &mut windows[index], &mut rooms[index]);
            let allowed =
                left > 0 && room.any < demand.at_most && demand.max_in_flight.is_none_or(|most| window.used < most);
            if !allowed || !ledger.has_room(window, demand.only_replays, now) {
                return false;
            }
            // Which kind the claim will find is not known yet. `take` has the last word.
            room.replays += usize::from(
                window.replays + room.replays < window.width.div_ceil(2) && ledger.has_room(window, true, now),
            );
            ledger.count(window, false);
            ledger.replays += usize::from(demand.only_replays);
            (room.any, left) = (room.any + 1, left - 1);
            true
        };
        idle.into_iter().for_each(|index| _ = grant(index));
        while let Some(mut endpoints) = turns.pop_front() {
            if let Some(index) = std::iter::from_fn(|| endpoints.pop_front()).find(|&index| grant(index)) {
                endpoints.push_back(index);
                turns.push_back(endpoints);
            }
        }
        for (room, _) in rooms.iter_mut().zip(demands).filter(|(_, demand)| demand.only_replays) {
            room.any = room.replays;
        }
        rooms
    }

    /// Ends when a slot has been freed since it last ended. For one waiter.
    pub async fn freed(&self) {
        self.0.freed.notified().await;
    }
}

/// Each tenant's demands, the tenant with the fewest attempts under way first.
fn turns_by_tenant(demands: &[Demand], windows: &[Window]) -> VecDeque<VecDeque<usize>> {
    let mut tenants: HashMap<Option<TenantId>, VecDeque<usize>> = HashMap::new();
    demands.iter().enumerate().for_each(|(index, demand)| tenants.entry(demand.tenant).or_default().push_back(index));
    let mut turns: Vec<_> = tenants.into_values().collect();
    turns.sort_by_cached_key(|own| (own.iter().map(|&index| windows[index].used).sum::<usize>(), own.front().copied()));
    turns.into()
}

fn large_bytes(want: Want) -> usize {
    if want.bytes > SMALL_BODY { want.bytes } else { 0 }
}

impl Ledger {
    fn window(&self, endpoint: EndpointId) -> Window {
        self.windows.get(&endpoint).copied().unwrap_or(Window::NEW)
    }

    fn has_room(&self, window: &Window, replay: bool, now: Instant) -> bool {
        let shared = (self.size * 4).div_ceil(15);
        let proven = window.answered_at.is_some_and(|at| now - at < JUST_ANSWERED);
        let open_to_it = if proven { shared } else { shared - shared / 4 };
        let replay_fits =
            window.replays < window.width.div_ceil(2) && (window.used == 0 || self.replays < shared.div_ceil(2));
        self.used < self.size
            && window.used < window.width
            && (window.used == 0 || self.shared_used < open_to_it)
            && (!replay || replay_fits)
    }

    fn count(&mut self, window: &mut Window, replay: bool) {
        self.used += 1;
        self.shared_used += usize::from(window.used > 0);
        self.replays += usize::from(replay);
        window.used += 1;
        window.replays += usize::from(replay);
    }
}

impl Slot {
    /// A timeout halves the endpoint's window. An answer doubles it back, and then widens it while it is in use.
    pub(crate) fn observe(&self, outcome: Outcome) {
        let mut ledger = self.shared.ledger.lock();
        let Some(window) = ledger.windows.get_mut(&self.want.endpoint) else { return };
        match outcome {
            Outcome::Timeout => {
                *window = Window {
                    width: window.width.div_ceil(2),
                    answered_at: None,
                    timed_out_at: Some(Instant::now()),
                    ..*window
                };
            }
            Outcome::Success | Outcome::HttpStatus => {
                let widen = usize::from(outcome == Outcome::Success && window.used * 2 > window.width);
                window.width = (window.width * 2).min(FIRST_WINDOW).max(window.width + widen).min(WIDEST_WINDOW);
                window.answered_at = Some(Instant::now());
            }
            _ => {}
        }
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
