//! An endpoint's own limits, which hold across the fleet. Only endpoints that have them pay for this.

use std::ops::Range;
use std::time::Duration;

use carteiro_core::{EndpointId, LockKey};
use carteiro_store::{Error, Lock, Target, TurnsWanted};
use tokio::time::Instant;

use crate::Sender;
use crate::obstacle::Obstacle;

/// The seat and the turn of one attempt.
#[derive(Default)]
pub struct Pass {
    /// One of `max_in_flight` advisory locks.
    _seat: Option<Lock>,
    /// Its turn under `rate_limit`.
    pub(crate) turn: Option<Instant>,
}

pub(crate) struct Admission {
    pub passes: Vec<Pass>,
    /// What kept back the rest, if there are fewer than were wanted.
    pub obstacle: Obstacle,
}

/// The locks of an endpoint's seats.
fn seat_keys(endpoint: EndpointId, max_in_flight: i32) -> Range<i64> {
    LockKey::Seat(endpoint, 0).number()..LockKey::Seat(endpoint, max_in_flight.unsigned_abs()).number()
}

impl Sender {
    /// Up to `wanted` of those that are free.
    pub(crate) async fn take_seats(
        &self,
        endpoint: EndpointId,
        max_in_flight: i32,
        wanted: usize,
    ) -> Result<Vec<Lock>, Error> {
        if wanted == 0 {
            return Ok(Vec::new());
        }
        self.0.locks.try_lock_any(seat_keys(endpoint, max_in_flight), wanted).await
    }

    /// Up to `wanted` passes, for attempts that can start within `horizon`. It does not wait for any. Calls that are
    /// made at the same time share their statements.
    pub(crate) async fn admit(&self, target: &Target, wanted: usize, horizon: Duration) -> Result<Admission, Error> {
        self.admit_with(Vec::new(), target, wanted, horizon).await
    }

    /// The same, for a caller that has some of the seats already.
    pub(crate) async fn admit_with(
        &self,
        mut seats: Vec<Lock>,
        target: &Target,
        wanted: usize,
        horizon: Duration,
    ) -> Result<Admission, Error> {
        let mut passes: Vec<Pass> = match target.settings.max_in_flight {
            None => (0..wanted).map(|_| Pass::default()).collect(),
            Some(most) => {
                // The limit may have been lowered since they were taken.
                seats.retain(|seat| seat_keys(target.id, most).contains(&seat.key()));
                let more = self.take_seats(target.id, most, wanted.saturating_sub(seats.len())).await?;
                seats.into_iter().chain(more).map(|seat| Pass { _seat: Some(seat), turn: None }).collect()
            }
        };
        let mut obstacle = Obstacle::NoSeat;
        if let Some(per_second) = target.settings.rate_limit.map(i32::unsigned_abs).filter(|_| !passes.is_empty()) {
            let wanted = TurnsWanted { endpoint: target.id, per_second, count: passes.len(), horizon };
            let turns = self.0.paces.take(wanted).await?;
            let (now, spacing) = (Instant::now(), Duration::from_secs(1) / per_second);
            let wait = |place: usize| turns.first_in + spacing * place as u32;
            if turns.count < passes.len() {
                passes.truncate(turns.count);
                // By then the next free turn is well within the horizon.
                obstacle = Obstacle::NoTurn(wait(turns.count).saturating_sub(horizon * 3 / 4));
            }
            passes.iter_mut().enumerate().for_each(|(place, pass)| pass.turn = Some(now + wait(place)));
        }
        Ok(Admission { passes, obstacle })
    }
}
