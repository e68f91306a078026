use std::time::Duration;

use carteiro_sender::{Lane, Pause};
use carteiro_store::QueueCursor;

use super::*;

/// One slot for each endpoint, but for bodies over 100 bytes.
struct OneEach;

impl Rooms for OneEach {
    fn has_room(&self, want: Want, _: Option<usize>) -> bool {
        want.bytes <= 100
    }

    fn share(&self, demands: &[Demand], _: usize) -> Vec<Room> {
        vec![Room { any: 1, replays: 1 }; demands.len()]
    }
}

fn at(second: i64) -> DateTime<Utc> {
    DateTime::from_timestamp(second, 0).unwrap()
}

/// At second 1,000.
fn drains() -> Drains {
    Drains::new(|| at(1000))
}

fn wake_up(endpoint: i32, second: i64) -> WakeUp {
    WakeUp { endpoint: EndpointId(endpoint), due: at(second) }
}

fn endpoints(claims: &[Claim]) -> Vec<i32> {
    claims.iter().map(|claim| claim.endpoint.0).collect()
}

/// Claims for the one endpoint in line, which comes as far as `second`.
fn serve(drains: &Drains, line: Line, second: i64, change: impl FnOnce(&mut Drained)) -> Claim {
    let claims = drains.plan(line, 2, &OneEach);
    let lane = Lane { after: QueueCursor::before(at(second)), open: false };
    let mut drained = Drained {
        tenant: TenantId(1),
        fresh: lane,
        replays: lane,
        next: None,
        started: 1,
        max_in_flight: None,
        pause: None,
    };
    change(&mut drained);
    drains.advance(&claims, Some(&[(claims[0].endpoint, drained)].into()));
    claims[0]
}

#[test]
fn a_fresh_event_does_not_wait_in_line_with_a_crowd() {
    let drains = drains();
    (1..=1000).for_each(|endpoint| _ = drains.mark(wake_up(endpoint, 999), true));
    drains.mark(wake_up(2000, 900), false);
    drains.mark(wake_up(0, 1000), false);
    assert_eq!(endpoints(&drains.plan(Line::Prompt, 100, &OneEach)), [0]);
    assert_eq!(drains.waiting(Line::Backlog), 1001);
}

#[test]
fn tenants_take_turns_however_many_endpoints_each_has() {
    let drains = drains();
    (1..=5).for_each(|endpoint| _ = drains.mark(wake_up(endpoint, 0), true));
    assert!(drains.without_tenant(Line::Backlog, 5).is_empty());
    let without_tenant = drains.without_tenant(Line::Backlog, 4);
    let tenants = [(1, 7), (2, 7), (3, 7), (4, 8)].map(|(endpoint, tenant)| (EndpointId(endpoint), TenantId(tenant)));
    drains.set_tenants(Line::Backlog, &without_tenant, Some(tenants.into()));
    assert_eq!(endpoints(&drains.plan(Line::Backlog, 100, &OneEach)), [1, 4, 2, 3]);
    assert_eq!(drains.unfinished().len(), 4, "an endpoint that is gone is forgotten");
}

#[test]
fn a_drain_goes_on_from_where_it_was_and_ends_when_nothing_is_due() {
    let drains = drains();
    assert!(drains.mark(wake_up(1, 10), true) && !drains.mark(wake_up(1, 20), true));
    assert_eq!(serve(&drains, Line::Backlog, 999, |it| it.fresh.open = true).after, QueueCursor::before(at(10)));
    assert_eq!(serve(&drains, Line::Prompt, 1000, |_| {}).after, QueueCursor::before(at(999)));
    assert!(drains.unfinished().is_empty());
}

#[test]
fn a_mark_during_a_claim_forces_another_from_its_own_time() {
    let drains = drains();
    drains.mark(wake_up(1, 1000), false);
    serve(&drains, Line::Prompt, 1000, |_| {
        drains.mark(wake_up(1, 999), false);
        assert_eq!(drains.waiting(Line::Prompt), 0, "one claim at a time");
    });
    assert_eq!(serve(&drains, Line::Prompt, 1000, |_| {}).after, QueueCursor::before(at(999)));
}

#[test]
fn a_claim_that_failed_is_made_again() {
    let drains = drains();
    drains.mark(wake_up(1, 10), true);
    drains.advance(&drains.plan(Line::Backlog, 2, &OneEach), None);
    assert_eq!(serve(&drains, Line::Backlog, 20, |_| {}).after, QueueCursor::before(at(10)));
}

#[test]
fn a_body_that_found_no_room_is_not_claimed_until_there_is_some() {
    let drains = drains();
    drains.mark(wake_up(1, 1000), false);
    serve(&drains, Line::Prompt, 1000, |it| (it.fresh.open, it.pause) = (true, Some(Pause::Slot(101))));
    assert!(drains.plan(Line::Prompt, 2, &OneEach).is_empty());
    assert_eq!(drains.waiting(Line::Prompt), 1);
}

#[tokio::test(start_paused = true)]
async fn a_pause_outlasts_a_mark_and_a_timer_does_not() {
    let (drains, second) = (drains(), Duration::from_secs(1));
    drains.mark(wake_up(1, 1000), false);
    serve(&drains, Line::Prompt, 1000, |it| (it.fresh.open, it.pause) = (true, Some(Pause::For(second))));
    drains.mark(wake_up(1, 1000), false);
    assert_eq!((drains.wake_sleepers(), drains.waiting(Line::Prompt)), (Some(Instant::now() + second), 0));
    tokio::time::advance(second).await;
    assert_eq!(drains.wake_sleepers(), None);

    serve(&drains, Line::Prompt, 1000, |it| it.next = Some((QueueCursor::before(at(1003)), second * 3)));
    assert_eq!(drains.wake_sleepers(), Some(Instant::now() + second * 3));
    drains.mark(wake_up(1, 1000), false);
    assert_eq!((drains.wake_sleepers(), drains.waiting(Line::Prompt)), (None, 1));
}
