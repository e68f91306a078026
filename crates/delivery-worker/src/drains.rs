//! The endpoints that this worker is draining, and how far it has come with each.

use std::collections::HashMap;
use std::time::Duration;

use carteiro_core::{EndpointId, TenantId, WakeUp};
use carteiro_sender::{Demand, Room};
use carteiro_store::{Claim, Haul, QueueCursor};
use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

/// A drain that ends keeps a timer for a webhook that is due this soon. It is well past the broker's own mark, so
/// that clocks that differ leave no gap between the two.
const KEEP_TIMER: Duration = Duration::from_secs(carteiro_broker::SOON.as_secs() * 2);

#[derive(Default)]
pub(crate) struct Drains {
    by_endpoint: Mutex<HashMap<EndpointId, Drain>>,
    pub marked: Notify,
}

struct Drain {
    tenant: Option<TenantId>,
    fresh: Lane,
    replays: Lane,
    /// The earliest due time marked since the last claim began. A mark during a claim thus forces another.
    mark: Option<DateTime<Utc>>,
    timer: Option<(QueueCursor, Instant)>,
    paused_until: Option<Instant>,
    served_at: Option<Instant>,
    /// What the endpoint's limits or its bodies' size have lately allowed, so that a claim locks little in vain.
    at_most: usize,
    max_in_flight: Option<usize>,
}

#[derive(Clone, Copy)]
struct Lane {
    after: QueueCursor,
    /// False once a claim has come to its end.
    open: bool,
}

impl Lane {
    fn reopen(&mut self, from: QueueCursor) {
        *self = Self { after: self.after.min(from), open: true };
    }
}

impl Drain {
    fn new(due: DateTime<Utc>) -> Self {
        let lane = Lane { after: QueueCursor::before(due), open: false };
        Self {
            tenant: None,
            fresh: lane,
            replays: lane,
            mark: None,
            timer: None,
            paused_until: None,
            served_at: None,
            at_most: usize::MAX,
            max_in_flight: None,
        }
    }

    fn is_busy(&self) -> bool {
        self.fresh.open || self.replays.open || self.mark.is_some()
    }

    /// Takes in its mark, and its timer and its pause if their time has come.
    fn catch_up(&mut self, now: Instant) {
        if let Some(due) = self.mark.take() {
            self.fresh.reopen(QueueCursor::before(due));
            self.replays.reopen(QueueCursor::before(due));
        }
        if let Some((cursor, _)) = self.timer.take_if(|(_, at)| *at <= now) {
            self.fresh.reopen(cursor);
        }
        self.paused_until.take_if(|until| *until <= now);
    }
}

impl Drains {
    /// Whether that was news: the endpoint was not being drained.
    pub fn mark(&self, WakeUp { endpoint, due }: WakeUp) -> bool {
        let mut drains = self.by_endpoint.lock();
        let drain = drains.entry(endpoint).or_insert_with(|| Drain::new(due));
        let news = !drain.is_busy();
        drain.mark = Some(drain.mark.map_or(due, |earlier| earlier.min(due)));
        self.marked.notify_one();
        news
    }

    /// The endpoints to claim for now, the longest unserved first, and when a timer or a pause next ends.
    pub fn demands(&self) -> (Vec<Demand>, Option<Instant>) {
        let (now, mut demands, mut alarm) = (Instant::now(), Vec::new(), None);
        self.by_endpoint.lock().retain(|&endpoint, drain| {
            drain.catch_up(now);
            alarm = [alarm, drain.timer.map(|(_, at)| at), drain.paused_until].into_iter().flatten().min();
            let Drain { tenant, at_most, max_in_flight, .. } = *drain;
            if drain.is_busy() && drain.paused_until.is_none() {
                demands.push((
                    drain.served_at,
                    Demand { endpoint, tenant, only_replays: !drain.fresh.open, at_most, max_in_flight },
                ));
            }
            drain.is_busy() || drain.timer.is_some()
        });
        demands.sort_unstable_by_key(|(served_at, _)| *served_at);
        (demands.into_iter().map(|(_, demand)| demand).collect(), alarm)
    }

    pub fn claim(&self, endpoint: EndpointId, room: Room) -> Option<Claim> {
        self.with(endpoint, |drain| {
            drain.served_at = Some(Instant::now());
            let replay_room = if drain.replays.open { room.replays } else { 0 };
            Claim {
                endpoint,
                room: room.any,
                replay_room,
                after: drain.fresh.after,
                replays_after: drain.replays.after,
            }
        })
    }

    /// Moves past what a claim found. With no haul, the endpoint is disabled or gone.
    pub fn advance(&self, claim: &Claim, haul: Option<&Haul>) {
        self.with(claim.endpoint, |drain| {
            let Some(haul) = haul else {
                (drain.fresh.open, drain.replays.open, drain.timer) = (false, false, None);
                return;
            };
            for claimed in &haul.claimed {
                if claimed.replayed { &mut drain.replays } else { &mut drain.fresh }.after = claimed.cursor;
            }
            let replays = haul.claimed.iter().filter(|claimed| claimed.replayed).count();
            drain.fresh.open = haul.claimed.len() - replays == claim.room;
            drain.replays.open &= haul.claimed.len() == claim.room || replays == claim.replay_room;
            drain.timer =
                haul.next.filter(|(_, wait)| *wait < KEEP_TIMER).map(|(next, wait)| (next, Instant::now() + wait));
            drain.tenant = Some(haul.tenant);
        });
    }

    /// Goes back for a webhook that was claimed and could not start, after a pause.
    pub fn put_back(&self, endpoint: EndpointId, replayed: bool, cursor: QueueCursor, pause: Duration) {
        self.with(endpoint, |drain| {
            if replayed { &mut drain.replays } else { &mut drain.fresh }.reopen(cursor.just_before());
            drain.paused_until = drain.paused_until.max(Some(Instant::now() + pause));
        });
    }

    pub fn learn(&self, endpoint: EndpointId, started: usize, all_started: bool, max_in_flight: Option<usize>) {
        self.with(endpoint, |drain| {
            drain.at_most = if all_started { drain.at_most.saturating_mul(2) } else { started + 1 };
            drain.max_in_flight = max_in_flight;
        });
    }

    pub fn unfinished(&self) -> Vec<WakeUp> {
        self.by_endpoint.lock().keys().copied().map(WakeUp::for_all).collect()
    }

    fn with<T>(&self, endpoint: EndpointId, change: impl FnOnce(&mut Drain) -> T) -> Option<T> {
        self.by_endpoint.lock().get_mut(&endpoint).map(change)
    }
}
