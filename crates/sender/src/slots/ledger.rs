//! The count of what is under way, and the rule for whether there is room for one more.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use carteiro_core::{EndpointId, Outcome};
use carteiro_store::Standing;

const FIRST_WINDOW: usize = 64;
pub(super) const WIDEST_WINDOW: usize = 256;
/// Of every 1,500 slots, this many are open to attempts other than an endpoint's first.
const SHARED_OF_1500: usize = 400;
const JUST_ANSWERED: Duration = Duration::from_secs(2);
/// An endpoint that refuses this quickly has few requests under way: its slots are mostly waiting for Postgres.
const QUICK_REFUSAL: Duration = Duration::from_millis(100);
const REST: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Ledger {
    pub size: usize,
    pub used: usize,
    pub shared_used: usize,
    pub replays: usize,
    pub large_bytes: usize,
    pub connections: usize,
    pub windows: HashMap<EndpointId, Window>,
}

#[derive(Clone, Copy)]
pub(super) struct Window {
    pub width: usize,
    pub used: usize,
    pub replays: usize,
    /// The most that it has used since the last tidying, and how many idle connections it may have.
    pub peak: usize,
    pub connections: usize,
    pub answered_at: Option<Instant>,
    pub timed_out_at: Option<Instant>,
    rests_until: Option<Instant>,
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
        rests_until: None,
    };

    pub fn standing(&self) -> Standing {
        match self.answered_at {
            Some(at) if at.elapsed() < JUST_ANSWERED => Standing::Answering,
            None if self.timed_out_at.is_some() => Standing::TimingOut,
            _ => Standing::Unknown,
        }
    }

    pub fn rest(&mut self) {
        *self = Self { width: 1, rests_until: Some(Instant::now() + REST), ..*self };
    }

    /// A timeout halves the window. An answer doubles it back, and then widens it while it is in use.
    pub fn observe(&mut self, outcome: Outcome, took: Duration) {
        match outcome {
            Outcome::Timeout => {
                *self = Self {
                    width: self.width.div_ceil(2),
                    answered_at: None,
                    timed_out_at: Some(Instant::now()),
                    ..*self
                };
            }
            Outcome::Success | Outcome::HttpStatus => {
                let widen =
                    usize::from((outcome == Outcome::Success || took < QUICK_REFUSAL) && self.used * 2 > self.width);
                self.width = (self.width * 2).min(FIRST_WINDOW).max(self.width + widen).min(WIDEST_WINDOW);
                self.answered_at = Some(Instant::now());
            }
            _ => {}
        }
    }
}

impl Ledger {
    pub fn window(&self, endpoint: EndpointId) -> Window {
        self.windows.get(&endpoint).copied().unwrap_or(Window::NEW)
    }

    pub fn has_room(&self, window: &Window, replay: bool, now: Instant) -> bool {
        let shared = (self.size * SHARED_OF_1500).div_ceil(1500);
        let proven = window.answered_at.is_some_and(|at| now - at < JUST_ANSWERED);
        let open_to_it = if proven { shared } else { shared - shared / 4 };
        let replay_fits =
            window.replays < window.width.div_ceil(2) && (window.used == 0 || self.replays < shared.div_ceil(2));
        self.used < self.size
            && window.rests_until.is_none_or(|until| until <= now)
            && window.used < window.width
            && (window.used == 0 || self.shared_used < open_to_it)
            && (!replay || replay_fits)
    }

    pub fn count(&mut self, window: &mut Window, replay: bool) {
        self.used += 1;
        self.shared_used += usize::from(window.used > 0);
        self.replays += usize::from(replay);
        window.used += 1;
        window.replays += usize::from(replay);
    }
}
