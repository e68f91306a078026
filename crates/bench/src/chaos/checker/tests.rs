use super::*;
use crate::driver::Ending::{Abandoned, Accepted, Refused};
use crate::driver::Event;

/// One acknowledged event, published at 0, under a gap of 6 s.
fn checked(requests: &[(f64, f64, Ending)], injected: &[(Fault, f64, f64)]) -> Report {
    let requests = requests.iter().map(|&(arrived, ended, ending)| Request { serial: 0, arrived, ended, ending });
    let events = vec![Event { acknowledged: true, ..Event::default() }];
    let injected: Vec<_> = injected.iter().map(|&(fault, start, end)| InjectedFault { fault, start, end }).collect();
    check(&Log { events, requests: requests.collect(), ..Log::default() }, &injected, 6.0)
}

#[track_caller]
fn assert_fails(report: &Report, violation: &str) {
    let verdict = report.verdict().unwrap_err().to_string();
    assert!(verdict.contains(violation), "{verdict}");
}

#[test]
fn a_punctual_retry_passes() {
    let report = checked(&[(0.0, 1.0, Refused), (7.0, 7.1, Accepted)], &[]);
    report.verdict().unwrap();
    assert_eq!((report.acknowledged, report.retries, report.repeated.all), (1, 1, 0));
}

#[test]
fn an_event_that_was_never_accepted_is_lost_whatever_the_fault() {
    for requests in [&[][..], &[(0.0, 1.0, Refused)], &[(0.0, 1.0, Abandoned)]] {
        assert_fails(&checked(requests, &[(Fault::PostgresCrashed, 0.0, 5.0)]), "1 lost");
    }
}

#[test]
fn a_run_with_no_events_proves_nothing() {
    assert_fails(&check(&Log::default(), &[], 6.0), "no event");
}

#[test]
fn a_retry_before_its_gap_is_early_unless_the_refusal_could_not_be_recorded() {
    let requests = [(0.0, 1.0, Refused), (6.999, 7.1, Accepted)];
    assert_fails(&checked(&requests, &[]), "1 early");
    assert_fails(&checked(&requests, &[(Fault::StrayMessages, 0.0, 7.0)]), "1 early");
    assert_fails(&checked(&requests, &[(Fault::WorkerKilled, 4.0, 4.0)]), "1 early");
    let report = checked(&requests, &[(Fault::WorkerKilled, 1.0, 1.0)]);
    report.verdict().unwrap();
    assert_eq!(report.repeated.all, 1);
}

#[test]
fn only_an_attempt_that_a_fault_caught_under_way_may_repeat() {
    let requests = [(10.0, 11.0, Accepted), (20.0, 20.1, Accepted)];
    checked(&requests, &[(Fault::ApiKilled, 11.0, 11.0)]).verdict().unwrap();
    for harmless in [(Fault::ApiKilled, 5.0, 5.0), (Fault::ApiKilled, 15.0, 15.0), (Fault::Terminated, 10.5, 12.0)] {
        assert_fails(&checked(&requests, &[harmless]), "1 repeated");
    }
}

#[test]
fn attempts_may_overlap_only_when_a_sender_lost_its_lock() {
    let requests = [(0.0, 20.0, Abandoned), (17.0, 17.1, Accepted)];
    assert_fails(&checked(&requests, &[]), "1 overlapping");
    assert_fails(&checked(&requests, &[(Fault::WorkerKilled, 1.0, 1.0)]), "1 overlapping");
    let report = checked(&requests, &[(Fault::WorkerFrozen, 1.0, 20.0)]);
    report.verdict().unwrap();
    assert_eq!(report.overlapping.all, 1);
}

#[test]
fn recovery_counts_from_a_kill_and_from_the_end_of_an_outage() {
    let requests = [(0.0, 1.0, Abandoned), (9.0, 9.1, Accepted)];
    let slowest = |fault, end| checked(&requests, &[(fault, 1.0, end)]).recoveries[&fault].slowest;
    assert_eq!(slowest(Fault::WorkerKilled, 1.0), 8.0);
    assert_eq!(slowest(Fault::PostgresCrashed, 6.0), 3.0);
}

#[test]
fn a_request_that_outlives_its_lock_session_is_timed() {
    let report = checked(&[(0.0, 3.0, Abandoned), (4.0, 9.0, Accepted)], &[(Fault::LockSessionsEnded, 1.0, 1.0)]);
    assert_eq!(report.slowest_abort, 2.0);
}

#[test]
fn a_slow_recovery_503_or_abort_fails_the_run_but_not_its_counts() {
    let sent_again_at = |at| checked(&[(0.0, 1.0, Abandoned), (at, 20.0, Accepted)], &[(Fault::ApiKilled, 1.0, 1.0)]);
    sent_again_at(11.0).verdict().unwrap();
    for (report, violation) in [
        (sent_again_at(11.1), "ApiKilled"),
        (Report { slowest_503: 5.1, ..sent_again_at(2.0) }, "503"),
        (Report { slowest_abort: 1.1, ..sent_again_at(2.0) }, "abort"),
    ] {
        assert_fails(&report, violation);
        report.verdict_on_counts().unwrap();
    }
}

#[test]
fn delivery_has_resumed_when_an_old_and_a_new_event_have_both_arrived() {
    let events =
        [9.0, 30.5].map(|at| Event { published: 9.0, acknowledged: true, acknowledged_at: at, ..Event::default() });
    let arriving = |arrivals: &[f64]| {
        let request = |(serial, &arrived)| Request { serial, arrived, ended: arrived, ending: Accepted };
        let requests = arrivals.iter().enumerate().map(request).collect();
        let log = Log { events: events.to_vec(), requests, ..Log::default() };
        check(&log, &[InjectedFault { fault: Fault::PrimaryKilled, start: 10.0, end: 30.0 }], 6.0)
    };
    arriving(&[35.0, 31.0]).verdict().unwrap();
    assert_eq!(arriving(&[31.0, 32.0]).resumptions, [2.0]);
    assert_fails(&arriving(&[35.5, 31.0]), "new primary 1");
    assert_fails(&arriving(&[31.0, 35.5]), "new primary 1");
    assert_eq!(arriving(&[31.0]).resumptions, [f64::INFINITY]);
}

#[test]
fn a_pause_holds_a_new_event_at_once_and_an_older_one_after_the_margin() {
    let broken_rules = |published, arrived, injected: &[InjectedFault]| {
        let requests = vec![Request { serial: 0, arrived, ended: arrived, ending: Accepted }];
        let log = Log { events: vec![Event { published, ..Event::default() }], requests, ..Log::default() };
        sent_while_paused(&log, &[1.0..2.0, 10.0..20.0], injected)
    };
    assert_eq!([10.2, 19.9, 20.1].map(|arrived| broken_rules(10.1, arrived, &[])), [1, 1, 0]);
    assert_eq!([9.5, 10.2, 12.1].map(|arrived| broken_rules(9.0, arrived, &[])), [0, 0, 1]);
    let freeze = [InjectedFault { fault: Fault::WorkerFrozen, start: 9.0, end: 15.0 }];
    assert_eq!([9.0, 10.1].map(|published| broken_rules(published, 15.1, &freeze)), [0, 1]);
}

#[test]
fn a_reader_must_see_each_acknowledged_event_and_none_twice() {
    let events = [true, true, false].map(|acknowledged| Event { acknowledged, ..Event::default() }).to_vec();
    let log = Log { events, ..Log::default() };
    assert_eq!(
        [&[1, 0][..], &[0, 1, 2], &[1], &[0, 1, 0]].map(|seen| feed_faults(&log, seen)),
        [(0, 0), (0, 0), (1, 0), (0, 1)]
    );
}

#[test]
fn a_scenario_fails_the_run_by_its_counts_or_by_having_done_nothing() {
    let sound = || checked(&[(0.0, 1.0, Accepted)], &[]);
    let with = |report| Report { scenarios: vec![("Order".to_owned(), report)], ..sound() };
    with(Report { broken_rules: vec![("out of order", 0)], slowest_503: 9.0, ..sound() }).verdict().unwrap();
    assert_fails(&with(Report { broken_rules: vec![("out of order", 2)], ..sound() }), "2 out of order under Order");
    assert_fails(&with(checked(&[], &[])), "1 lost under Order");
    assert_fails(&with(Report::default()), "no event was acknowledged under Order");
}
