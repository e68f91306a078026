//! The endpoints that this worker is draining, and whose turn it is.
//!
//! They wait in two lines, each with its own claims, so that an endpoint which is keeping up never waits behind a crowd
//! that is not. A drain is in one place at a time: in a line, in a claim, or asleep until its timer or its pause ends.

use std::collections::{BTreeSet, HashMap};

use carteiro_core::{EndpointId, TenantId, WakeUp};
use carteiro_sender::{Demand, Drained, Room, Want};
use carteiro_store::Claim;
use chrono::{DateTime, TimeDelta, Utc};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::progress::Drain;
use super::rotation::Rotation;

/// An endpoint that is further behind than this has a backlog.
const PROMPT: TimeDelta = TimeDelta::seconds(2);
const MOST_TENANTS_KNOWN: usize = 200_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Line {
    Prompt,
    Backlog,
}

/// The slots, as the drains need to know them.
pub(crate) trait Rooms {
    fn has_room(&self, want: Want, max_in_flight: Option<usize>) -> bool;
    fn share(&self, demands: &[Demand], most: usize) -> Vec<Room>;
}

pub(crate) struct Drains {
    state: Mutex<State>,
    pub marked: Notify,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    InLine,
    InClaim,
    Asleep(Instant),
}

struct State {
    drains: HashMap<EndpointId, (Drain, Stage)>,
    lines: [Rotation; 2],
    alarms: BTreeSet<(Instant, EndpointId)>,
    /// Outlasts the drains, so that an endpoint's next wake-up waits with its own tenant's.
    tenants: HashMap<EndpointId, TenantId>,
    /// The database's.
    clock: Box<dyn Fn() -> DateTime<Utc> + Send>,
}

impl State {
    /// Puts a drain that is in no place where it belongs, or ends it.
    fn place(&mut self, drain: Drain, overdue: bool) {
        let (endpoint, now) = (drain.endpoint, Instant::now());
        let place = match drain.wanted_at(now) {
            None => return,
            Some(at) if at > now => {
                self.alarms.insert((at, endpoint));
                Stage::Asleep(at)
            }
            Some(_) => {
                let line =
                    if overdue || (self.clock)() - drain.position() > PROMPT { Line::Backlog } else { Line::Prompt };
                self.lines[line as usize].push(self.tenants.get(&endpoint).copied(), endpoint);
                Stage::InLine
            }
        };
        self.drains.insert(endpoint, (drain, place));
    }

    fn place_again(&mut self, endpoint: EndpointId, change: impl FnOnce(&mut Drain)) {
        if let Some((mut drain, _)) = self.drains.remove(&endpoint) {
            change(&mut drain);
            self.place(drain, false);
        }
    }

    fn learn(&mut self, endpoint: EndpointId, tenant: TenantId) {
        if self.tenants.len() >= MOST_TENANTS_KNOWN.max(self.drains.len() * 2) {
            self.tenants.retain(|endpoint, _| self.drains.contains_key(endpoint));
        }
        self.tenants.insert(endpoint, tenant);
    }
}

impl Drains {
    pub fn new(clock: impl Fn() -> DateTime<Utc> + Send + 'static) -> Self {
        let (drains, lines, alarms, tenants) = Default::default();
        Self {
            state: Mutex::new(State { drains, lines, alarms, tenants, clock: Box::new(clock) }),
            marked: Notify::new(),
        }
    }

    /// Whether that was news: the endpoint was not being drained. What the sweep finds is `overdue`.
    pub fn mark(&self, WakeUp { endpoint, due }: WakeUp, overdue: bool) -> bool {
        let mut state = self.state.lock();
        let (mut drain, place) = match state.drains.remove(&endpoint) {
            Some((drain, place)) => (drain, Some(place)),
            None => (Drain::new(endpoint, due), None),
        };
        let news = !drain.is_busy();
        drain.mark(due);
        if let Some(Stage::Asleep(at)) = place {
            state.alarms.remove(&(at, endpoint));
        }
        if let Some(place @ (Stage::InLine | Stage::InClaim)) = place {
            state.drains.insert(endpoint, (drain, place));
        } else {
            state.place(drain, overdue);
            self.marked.notify_one();
        }
        news
    }

    /// Puts those whose timer or pause has ended in line, and tells when the next one ends.
    pub fn wake_sleepers(&self) -> Option<Instant> {
        let (mut state, now) = (self.state.lock(), Instant::now());
        while let Some(&(at, endpoint)) = state.alarms.first().filter(|(at, _)| *at <= now) {
            state.alarms.remove(&(at, endpoint));
            state.place_again(endpoint, |_| {});
        }
        state.alarms.first().map(|(at, _)| *at)
    }

    pub fn waiting(&self, line: Line) -> usize {
        self.state.lock().lines[line as usize].len()
    }

    /// Claims for up to `most` webhooks, of the first in line that have room. Those that it passes over have attempts
    /// under way, so there are no more of them than there are slots.
    pub fn plan(&self, line: Line, most: usize, rooms: &impl Rooms) -> Vec<Claim> {
        let (State { drains, lines, tenants, .. }, now) = (&mut *self.state.lock(), Instant::now());
        let (line, mut demands, mut passed) = (&mut lines[line as usize], Vec::new(), Vec::new());
        while demands.len() < most.div_ceil(2)
            && let Some(endpoint) = line.pop()
        {
            let Some((drain, _)) = drains.get_mut(&endpoint) else { continue };
            if rooms.has_room(drain.want(now), drain.max_in_flight) {
                demands.push(drain.demand(tenants.get(&endpoint).copied()));
            } else {
                passed.push(endpoint);
            }
        }
        let mut claims = Vec::new();
        for (Demand { endpoint, .. }, room) in demands.iter().zip(rooms.share(&demands, most)) {
            match drains.get_mut(endpoint).filter(|_| room.any > 0) {
                Some((drain, place)) => {
                    *place = Stage::InClaim;
                    claims.push(drain.claim(room));
                }
                None => passed.push(*endpoint),
            }
        }
        passed.into_iter().for_each(|endpoint| line.push(tenants.get(&endpoint).copied(), endpoint));
        claims
    }

    /// With `None`, the claims failed and are to be made again.
    pub fn advance(&self, claims: &[Claim], drained: Option<&HashMap<EndpointId, Drained>>) {
        let (mut state, now) = (self.state.lock(), Instant::now());
        for &Claim { endpoint, .. } in claims {
            let own = drained.map(|all| all.get(&endpoint));
            own.flatten().into_iter().for_each(|own| state.learn(endpoint, own.tenant));
            state.place_again(endpoint, |drain| own.into_iter().for_each(|own| drain.advance(own, now)));
        }
    }

    /// Takes those whose tenant is unknown out of the line, if there are more than `most`. [`Self::set_tenants`] puts them back.
    pub fn without_tenant(&self, line: Line, most: usize) -> Vec<EndpointId> {
        let line = &mut self.state.lock().lines[line as usize];
        if line.without_tenant() > most { line.take_without_tenant() } else { Vec::new() }
    }

    /// Puts the endpoints back in line, each with its tenant. One that has none was erased.
    pub fn set_tenants(&self, line: Line, without_tenant: &[EndpointId], tenants: Option<Vec<(EndpointId, TenantId)>>) {
        let (mut state, failed) = (self.state.lock(), tenants.is_none());
        tenants.into_iter().flatten().for_each(|(endpoint, tenant)| state.learn(endpoint, tenant));
        for endpoint in without_tenant {
            match state.tenants.get(endpoint).copied() {
                None if !failed => drop(state.drains.remove(endpoint)),
                tenant => state.lines[line as usize].push(tenant, *endpoint),
            }
        }
    }

    pub fn unfinished(&self) -> Vec<WakeUp> {
        self.state.lock().drains.keys().copied().map(WakeUp::for_all).collect()
    }
}

#[cfg(test)]
mod tests;
