//! What the publishers and the receiver of one flow saw. Times are seconds since the ledger began.

use std::ops::Range;
use std::time::Instant;

use anyhow::{Context, Result};
use parking_lot::{Mutex, MutexGuard};

#[derive(Clone, Copy, Default)]
pub struct Event {
    /// When its publisher first began to send it.
    pub published: f64,
    pub acknowledged: bool,
    pub acknowledged_at: f64,
    pub requests: u32,
    pub accepted: bool,
    /// Its `ordering_key`, which no other endpoint's events have.
    pub key: Option<usize>,
    /// The `Carteiro-Sequence` of its first request.
    pub sequence: Option<u64>,
    /// A later request had another.
    pub renumbered: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Accepted,
    Refused,
    /// The sender hung up before the answer.
    Abandoned,
    UnderWay,
}

#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub serial: usize,
    pub arrived: f64,
    /// When the receiver began to answer, or saw the sender hang up. Infinite while it is under way.
    pub ended: f64,
    pub ending: Ending,
}

#[derive(Default)]
pub struct Log {
    /// By serial.
    pub events: Vec<Event>,
    /// In order of arrival.
    pub requests: Vec<Request>,
    /// Events that the receiver has accepted, once or more.
    pub delivered: usize,
    pub acceptances: usize,
    /// Publishes answered with 503.
    pub unavailable: usize,
    /// The longest that a publish waited for its 503.
    pub slowest_unavailable: f64,
    /// Publishes that got no answer.
    pub unanswered: usize,
}

pub struct Ledger {
    start: Instant,
    log: Mutex<Log>,
}

impl Ledger {
    pub fn begin() -> Self {
        Self { start: Instant::now(), log: Mutex::default() }
    }

    pub fn now(&self) -> f64 {
        self.start.elapsed().as_secs_f64()
    }

    /// What to add to its times, to have those of the other.
    pub fn began_after(&self, other: &Self) -> f64 {
        (self.start - other.start).as_secs_f64()
    }

    pub fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock()
    }

    /// Gives the serials of `count` new events.
    pub fn publishing(&self, count: usize) -> Range<usize> {
        let mut log = self.log();
        let first = log.events.len();
        log.events.resize(first + count, Event { published: self.now(), ..Event::default() });
        first..first + count
    }

    pub fn acknowledge(&self, serials: Range<usize>) {
        let now = self.now();
        for event in &mut self.log().events[serials] {
            (event.acknowledged, event.acknowledged_at) = (true, now);
        }
    }

    pub fn unavailable(&self, asked: f64) {
        let mut log = self.log();
        log.unavailable += 1;
        log.slowest_unavailable = log.slowest_unavailable.max(self.now() - asked);
    }

    /// Gives the request's index in the log, and how many came before it for the same event.
    pub fn arrive(&self, serial: usize, sequence: Option<u64>) -> Result<(usize, u32)> {
        let mut log = self.log();
        let event = log.events.get_mut(serial).context("a request for an event that nobody published")?;
        let earlier = event.requests;
        event.requests += 1;
        event.renumbered |= sequence.is_some_and(|number| *event.sequence.get_or_insert(number) != number);
        log.requests.push(Request { serial, arrived: self.now(), ended: f64::INFINITY, ending: Ending::UnderWay });
        Ok((log.requests.len() - 1, earlier))
    }

    pub fn end(&self, index: usize, ending: Ending) {
        let log = &mut *self.log();
        let request = &mut log.requests[index];
        (request.ended, request.ending) = (self.now(), ending);
        if ending == Ending::Accepted {
            log.acceptances += 1;
            log.delivered += usize::from(!std::mem::replace(&mut log.events[request.serial].accepted, true));
        }
    }
}

impl Log {
    /// Milliseconds from publish to arrival, for the requests from this index in the log on.
    pub fn latencies(&self, from: usize) -> Vec<f64> {
        let latency = |request: &Request| (request.arrived - self.events[request.serial].published) * 1e3;
        self.requests[from..].iter().map(latency).collect()
    }

    /// Milliseconds from publish to first arrival, for each event. One that has not arrived counts until `now`.
    pub fn waits(&self, now: f64) -> Vec<f64> {
        let arrivals = self.requests_by_event().into_iter().map(|all| all.first().map_or(now, |first| first.arrived));
        arrivals.zip(&self.events).map(|(arrived, event)| (arrived - event.published) * 1e3).collect()
    }

    /// The requests of each event, by serial, in order of arrival.
    pub fn requests_by_event(&self) -> Vec<Vec<Request>> {
        let mut by_event = vec![Vec::new(); self.events.len()];
        self.requests.iter().for_each(|request| by_event[request.serial].push(*request));
        by_event
    }
}
