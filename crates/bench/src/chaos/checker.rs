//! Judges a run from the publishers' and the receiver's log, and the times of the faults. It asks Carteiro nothing.

use std::ops::Range;

use super::fault::{Fault, InjectedFault};
use super::report::Report;
use crate::driver::{Ending, Log, Request};

/// How long a result may take to be committed, and a sender to notice that its locks are gone, in seconds.
const MARGIN: f64 = 2.0;
/// A receiver sees a killed sender's hang-up and another's request on two sockets, in either order within this.
const RESOLUTION: f64 = 0.05;

/// `gap` is the profile's gap between attempts, in seconds.
pub fn check(log: &Log, injected: &[InjectedFault], gap: f64) -> Report {
    let mut checker = Checker { injected, gap, report: Report::default() };
    for (event, requests) in log.events.iter().zip(log.requests_by_event()) {
        let accepted = requests.iter().any(|request| request.ending == Ending::Accepted);
        checker.report.acknowledged += usize::from(event.acknowledged);
        checker.report.lost += usize::from(event.acknowledged && !accepted);
        if let Some(first) = requests.first() {
            checker.record_wait(event.published, first.arrived);
        }
        for (index, request) in requests.iter().enumerate().skip(1) {
            checker.judge(&requests[..index], request);
        }
    }
    for injection in injected {
        checker.report.recoveries.entry(injection.fault).or_default().times += 1;
    }
    let new_primaries = injected.iter().filter(|injection| injection.fault.changes_the_primary());
    Report {
        slowest_503: log.slowest_unavailable,
        slowest_abort: slowest_abort(log, injected),
        resumptions: new_primaries.map(|injection| resumption(log, injection)).collect(),
        ..checker.report
    }
}

/// Requests that a pause should have held. Each pause is from when it took effect until its lifting was asked for.
/// An older webhook's request may have started just before the pause, or in a sender that was then frozen.
pub fn sent_while_paused(log: &Log, pauses: &[Range<f64>], injected: &[InjectedFault]) -> usize {
    let is_held = |request: &Request, pause: &Range<f64>| {
        let too_late = request.arrived >= pause.start + MARGIN && !sent_on_waking(request, injected);
        pause.contains(&request.arrived) && (too_late || log.events[request.serial].published >= pause.start)
    };
    log.requests.iter().filter(|request| pauses.iter().any(|pause| is_held(request, pause))).count()
}

/// How many acknowledged events a reader of the feed missed, and how many events it saw more than once.
pub fn feed_faults(log: &Log, seen: &[usize]) -> (usize, usize) {
    let mut times = vec![0; log.events.len()];
    seen.iter().for_each(|&serial| times[serial] += 1);
    let missed = log.events.iter().zip(&times).filter(|(event, times)| event.acknowledged && **times == 0).count();
    (missed, times.iter().filter(|&&times| times > 1).count())
}

/// Whether a frozen sender could have had this request ready, and sent it as it woke.
fn sent_on_waking(request: &Request, injected: &[InjectedFault]) -> bool {
    let just_after =
        |injection: &InjectedFault| (injection.end - RESOLUTION..injection.end + MARGIN).contains(&request.arrived);
    injected.iter().any(|injection| injection.fault == Fault::WorkerFrozen && just_after(injection))
}

/// How long after a new primary the receiver had both a webhook that the old one had recorded, which only a worker
/// can send, and one that the new one recorded. Infinite if either never came.
fn resumption(log: &Log, injection: &InjectedFault) -> f64 {
    let first = |acknowledged: Range<f64>| {
        let mut later = log.requests.iter().filter(|request| request.arrived >= injection.end);
        let found = later.find(|request| acknowledged.contains(&log.events[request.serial].acknowledged_at));
        found.map_or(f64::INFINITY, |request| request.arrived - injection.end)
    };
    first(0.0..injection.end).max(first(injection.end..f64::INFINITY))
}

/// The longest that a request went on after its lock session was ended.
fn slowest_abort(log: &Log, injected: &[InjectedFault]) -> f64 {
    let ends = injected.iter().filter(|injection| injection.fault == Fault::LockSessionsEnded);
    let outlasting = ends.flat_map(|injection| {
        let earlier = log.requests.iter().filter(|request| request.arrived < injection.start);
        earlier.map(|request| request.ended - injection.start)
    });
    outlasting.fold(0.0, f64::max)
}

struct Checker<'a> {
    injected: &'a [InjectedFault],
    gap: f64,
    report: Report,
}

impl Checker<'_> {
    fn judge(&mut self, earlier: &[Request], request: &Request) {
        let Some(last) = earlier.iter().max_by(|one, other| one.ended.total_cmp(&other.ended)) else { return };
        // Either request may be the one from a sender that had lost its lock.
        let unlocked = self.was_exposed_to(last, Fault::takes_locks) || sent_on_waking(request, self.injected);
        let unrecorded = unlocked || self.was_exposed_to(last, Fault::loses_results);
        if request.arrived + RESOLUTION < last.ended {
            self.report.overlapping.count(unlocked, last, request);
        }
        let refused = last.ending == Ending::Refused && earlier.iter().all(|other| other.ending != Ending::Accepted);
        if refused && request.arrived >= last.ended + self.gap {
            self.report.retries += 1;
            self.record_wait(last.ended + self.gap, request.arrived);
        } else if refused && !unrecorded {
            self.report.early.count(false, last, request);
        } else {
            self.report.repeated.count(unrecorded, last, request);
            if !sent_on_waking(request, self.injected) {
                self.record_wait(last.ended.min(request.arrived), request.arrived);
            }
        }
    }

    /// Whether the request was under way, or its result not yet safe, during a fault of this kind.
    fn was_exposed_to(&self, request: &Request, kind: fn(Fault) -> bool) -> bool {
        let during = |injection: &InjectedFault| {
            injection.start <= request.ended + MARGIN && request.arrived <= injection.end + MARGIN
        };
        self.injected.iter().any(|injection| kind(injection.fault) && during(injection))
    }

    /// Counts a webhook's wait towards the recovery time of each fault that it outlasted. A wait that began with a later
    /// fault does not count for an earlier one.
    fn record_wait(&mut self, due: f64, arrived: f64) {
        for (index, injection) in self.injected.iter().enumerate() {
            let from = due.max(if injection.fault.stops_delivery() { injection.end } else { injection.start });
            if arrived > from && self.injected.get(index + 1).is_none_or(|next| due < next.start - MARGIN) {
                let slowest = &mut self.report.recoveries.entry(injection.fault).or_default().slowest;
                *slowest = slowest.max(arrived - from);
            }
        }
    }
}

#[cfg(test)]
mod tests;
