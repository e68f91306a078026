//! The fleet's time: Postgres's clock, without its leaps. Due times and ids come from it, so a process whose own clock is
//! off must not judge them by that.
//!
//! A process compares each reading with the last one and its monotonic clock. It takes a leap off every later reading,
//! here and in SQL, until Postgres's clock comes back or proves right.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_postgres::Client;

use crate::TIMEOUT;

/// A smaller change is followed at once.
pub const LEAP: TimeDelta = TimeDelta::minutes(1);
/// A leap is followed if it lasts this long and the process's own clock agrees, as after a machine has slept.
const LASTING: Duration = Duration::from_secs(60);
/// Two clocks agree if they are this close.
const AGREEING: TimeDelta = TimeDelta::hours(1);
/// Nothing is deleted for this long after following a leap, since two clocks on one machine leap together.
const PROBATION: Duration = Duration::from_secs(3600);
/// A session is told the time again after this long, and expects readings for twice as long.
const TELL_EVERY: Duration = Duration::from_secs(300);
/// With no reading for this long, Postgres is taken to be away.
const SILENCE: Duration = Duration::from_secs(2);

/// Every answer of the lock session sets it, which is twice a second at least.
pub struct Clock(Mutex<State>);

struct State {
    /// The fleet's time, and when it was read.
    last: Option<(DateTime<Utc>, Instant)>,
    /// How far Postgres's clock is ahead of the fleet's time, and since when.
    leap: TimeDelta,
    leapt_at: Instant,
    followed_at: Option<Instant>,
    /// How far Postgres's clock is ahead of this machine's.
    skew: TimeDelta,
    /// A session that was last used before this must be told the time again.
    sessions_outdated_at: Instant,
}

impl State {
    fn new(at: Instant) -> Self {
        let zero = TimeDelta::zero();
        Self { last: None, leap: zero, leapt_at: at, followed_at: None, skew: zero, sessions_outdated_at: at }
    }

    fn time_at(&self, at: Instant) -> Option<DateTime<Utc>> {
        self.last.map(|(time, read_at)| time + at.duration_since(read_at))
    }

    fn observe(&mut self, postgres: DateTime<Utc>, own: DateTime<Utc>, at: Instant) {
        self.skew = postgres - own;
        let ahead = postgres - self.time_at(at).unwrap_or(postgres);
        let leap = if ahead.abs() <= LEAP {
            TimeDelta::zero()
        } else if (ahead - self.leap).abs() > LEAP {
            ahead
        } else if at.duration_since(self.leapt_at) >= LASTING && self.skew.abs() <= AGREEING {
            self.followed_at = Some(at);
            TimeDelta::zero()
        } else {
            self.leap
        };
        if leap != self.leap {
            match leap.num_seconds() {
                0 => tracing::info!("the time is that of Postgres's clock again"),
                seconds => tracing::warn!(seconds, "Postgres's clock has leapt; keeping the time without the leap"),
            }
            (self.leap, self.leapt_at, self.sessions_outdated_at) = (leap, at, at);
        }
        self.last = Some((postgres - leap, at));
    }

    fn is_trusted(&self, at: Instant) -> bool {
        let is_on_probation = self.followed_at.is_some_and(|since| at.duration_since(since) < PROBATION);
        self.leap.is_zero() && self.skew.abs() <= AGREEING && !is_on_probation
    }
}

impl Default for Clock {
    fn default() -> Self {
        Self(Mutex::new(State::new(Instant::now())))
    }
}

impl Clock {
    pub fn set(&self, reading: DateTime<Utc>, asked_at: Instant) {
        // An answer that a frozen process reads late would pass for a leap.
        if asked_at.elapsed() < TIMEOUT {
            self.0.lock().observe(reading, Utc::now(), Instant::now());
        }
    }

    pub fn now(&self) -> DateTime<Utc> {
        self.0.lock().time_at(Instant::now()).unwrap_or_else(Utc::now)
    }

    pub(crate) fn is_postgres_silent(&self) -> bool {
        self.0.lock().last.is_none_or(|(_, read_at)| read_at.elapsed() > SILENCE)
    }

    /// Whether the time is sure enough to delete by.
    pub fn is_trusted(&self) -> bool {
        self.0.lock().is_trusted(Instant::now())
    }

    /// For a process that is starting: `believed` is the fleet's time, and the others are two clocks' readings.
    pub fn start_at(&self, believed: DateTime<Utc>, postgres: DateTime<Utc>, own: DateTime<Utc>) {
        let (mut state, at) = (self.0.lock(), Instant::now());
        state.last = Some((believed, at));
        state.observe(postgres, own, at);
    }

    /// How far Postgres's clock is ahead of this machine's.
    pub fn skew(&self) -> TimeDelta {
        self.0.lock().skew
    }

    pub fn outdate_sessions(&self) {
        self.0.lock().sessions_outdated_at = Instant::now();
    }

    pub fn is_session_outdated(&self, last_used: Instant) -> bool {
        let mut state = self.0.lock();
        if state.sessions_outdated_at.elapsed() > TELL_EVERY {
            state.sessions_outdated_at = Instant::now();
        }
        last_used <= state.sessions_outdated_at
    }

    /// Reads Postgres's clock, and gives the SQL that makes this session's `now()` the fleet's time: see
    /// `carteiro.without_leap`.
    pub async fn session_settings(&self, db: &Client) -> Result<String, tokio_postgres::Error> {
        let asked_at = Instant::now();
        self.set(db.query_typed_one("SELECT pg_catalog.clock_timestamp()", &[]).await?.try_get(0)?, asked_at);
        let leap = self.0.lock().leap;
        let expected = self.now() + leap;
        Ok(format!(
            "SET search_path = carteiro, pg_catalog, public; SET carteiro.clock_leap = '{}';
             SET carteiro.clock_from = '{}'; SET carteiro.clock_until = '{}';",
            leap.as_seconds_f64(),
            (expected - LEAP).timestamp(),
            (expected + TELL_EVERY * 2).timestamp(),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const YEAR: i64 = 365 * 86_400;

    /// Each reading is its second, and how far Postgres's clock and the process's own are then ahead. Gives how far the
    /// fleet's time ends up ahead, and whether it is trusted.
    fn after(readings: &[(u64, i64, i64)]) -> (i64, bool) {
        let (start, mut ended) = (Instant::now(), (0, false));
        let mut state = State::new(start);
        for &(second, postgres, own) in [(0, 0, 0)].iter().chain(readings) {
            let (at, right) = (start + Duration::from_secs(second), DateTime::UNIX_EPOCH + Duration::from_secs(second));
            state.observe(right + TimeDelta::seconds(postgres), right + TimeDelta::seconds(own), at);
            ended = ((state.time_at(at).unwrap() - right).num_seconds(), state.is_trusted(at));
        }
        ended
    }

    #[test]
    fn a_leap_either_way_is_left_out_until_it_ends() {
        for leap in [YEAR, -YEAR, 7200] {
            assert_eq!(after(&[(1, leap, 0), (9000, leap, 0)]), (0, false));
            assert_eq!(after(&[(1, leap, 0), (9, 0, 0)]), (0, true));
            assert_eq!(after(&[(1, leap, leap), (8, leap, leap), (9, 0, 0)]), (0, true));
        }
    }

    #[test]
    fn a_small_step_is_followed_at_once() {
        assert_eq!(after(&[(1, 30, 0)]), (30, true));
    }

    #[test]
    fn a_lasting_leap_of_both_clocks_is_followed_and_later_trusted() {
        assert_eq!(after(&[(1, YEAR, YEAR), (61, YEAR, YEAR)]), (YEAR, false));
        assert_eq!(after(&[(1, YEAR, YEAR), (61, YEAR, YEAR), (3661, YEAR, YEAR)]), (YEAR, true));
    }

    #[test]
    fn a_wrong_clock_of_the_process_moves_nothing() {
        assert_eq!(after(&[(1, 0, YEAR), (100, 0, YEAR)]), (0, false));
    }
}
