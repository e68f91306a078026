//! What becomes of a webhook after an attempt.

use std::time::Duration;

use http::StatusCode;

use crate::{FailureReason, Outcome, Schedule};

const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(24 * 3600);
/// The least that Svix waits for a receiver that seems overloaded.
const OVERLOAD_WAIT: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// `on_queue` or `pending_shipment`, by its due time.
    Unfinished,
    Sent,
    Failed(FailureReason),
}

/// How far a webhook has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Progress {
    pub state: State,
    /// How many of the schedule's gaps are used up.
    pub step: i16,
    pub failed_attempts: i32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Transition {
    pub to: Progress,
    /// Until the next attempt. There is one exactly when the webhook is unfinished.
    pub wait: Option<Wait>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Wait {
    /// The schedule's gap, which names the delay queue.
    pub gap_seconds: u32,
    /// The gap, lengthened by jitter or `Retry-After`.
    pub actual: Duration,
}

impl Schedule<'_> {
    /// The wait that an answer asks for, to an attempt at this `step`. That is its `Retry-After`, except on Svix's profile.
    /// There a timeout or a 429 makes the gap a minute at least, and `Retry-After` can at most double the gap.
    pub fn asked_wait(
        &self,
        step: i16,
        outcome: Outcome,
        http_status: Option<i16>,
        retry_after: Option<Duration>,
    ) -> Option<Duration> {
        if !self.rules.waits_as_svix {
            return retry_after;
        }
        let gap = Duration::from_secs((*self.gaps_seconds.get(usize::from(step.unsigned_abs()))?).into());
        let is_overloaded =
            outcome == Outcome::Timeout || http_status == Some(StatusCode::TOO_MANY_REQUESTS.as_u16().cast_signed());
        let least = is_overloaded.then_some(OVERLOAD_WAIT);
        let longest = gap.max(least.unwrap_or_default()) * 2;
        retry_after.map(|asked| asked.min(longest)).max(least)
    }

    /// As much of a `Retry-After` as it waits for.
    pub fn honoured(&self, retry_after: Option<Duration>) -> Option<Duration> {
        retry_after.filter(|_| self.rules.honor_retry_after).map(|asked| asked.min(LONGEST_RETRY_AFTER))
    }
}

impl Progress {
    pub const NEW: Self = Self { state: State::Unfinished, step: 0, failed_attempts: 0 };

    /// `None` where the attempt changes nothing. `luck`, from 0 to 1, is how much of the jitter applies.
    pub fn after(
        self,
        schedule: Schedule<'_>,
        outcome: Outcome,
        retry_after: Option<Duration>,
        luck: f64,
    ) -> Option<Transition> {
        match outcome {
            Outcome::Interrupted => None,
            Outcome::Success => Some(self.finish(State::Sent)),
            _ => Some(self.after_failure(schedule, retry_after, luck)),
        }
    }

    /// Gives the webhook up with no attempt.
    pub fn give_up(self, reason: FailureReason) -> Transition {
        self.finish(State::Failed(reason))
    }

    fn after_failure(self, schedule: Schedule<'_>, retry_after: Option<Duration>, luck: f64) -> Transition {
        let counted = Self { failed_attempts: self.failed_attempts.saturating_add(1), ..self };
        if self.state != State::Unfinished {
            return counted.finish(self.state);
        }
        let Some(&gap_seconds) = schedule.gaps_seconds.get(usize::from(self.step.unsigned_abs())) else {
            return counted.give_up(FailureReason::Exhausted);
        };
        let jittered = Duration::from_secs(gap_seconds.into()).mul_f64(1.0 + schedule.rules.jitter * luck);
        let wait = Wait { gap_seconds, actual: jittered.max(schedule.honoured(retry_after).unwrap_or_default()) };
        Transition { to: Self { step: self.step + 1, ..counted }, wait: Some(wait) }
    }

    fn finish(self, state: State) -> Transition {
        Transition { to: Self { state, ..self }, wait: None }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::Rules;

    #[test]
    fn eighth_failure_marks_the_webhook_failed() {
        let rules = Rules { gaps_seconds: vec![60, 300, 900, 3600, 10800, 21600, 43200], ..Rules::default() };
        let (mut progress, mut waits) = (Progress::NEW, Vec::new());
        for _ in 0..8 {
            let transition = progress.after(rules.schedule("a"), Outcome::Timeout, None, 1.0).unwrap();
            waits.extend(transition.wait.map(|wait| wait.actual.as_secs() as u32));
            progress = transition.to;
        }
        assert_eq!(waits, rules.gaps_seconds);
        assert_eq!((progress.state, progress.failed_attempts), (State::Failed(FailureReason::Exhausted), 8));
    }

    #[test]
    fn retry_after_lengthens_a_gap_only_if_honoured_and_up_to_a_day() {
        let wait = |honor_retry_after, asked| {
            let rules = Rules { gaps_seconds: vec![10], honor_retry_after, ..Rules::default() };
            let next =
                Progress::NEW.after(rules.schedule("a"), Outcome::HttpStatus, Some(Duration::from_secs(asked)), 0.0);
            next.unwrap().wait.unwrap().actual.as_secs()
        };
        assert_eq!([wait(false, 30), wait(true, 30), wait(true, 1), wait(true, u64::MAX)], [10, 30, 10, 86400]);
    }

    #[test]
    fn as_in_svix_retry_after_at_most_doubles_a_gap_and_an_overloaded_receiver_gets_a_minute() {
        let rules =
            Rules { gaps_seconds: vec![5, 300], honor_retry_after: true, waits_as_svix: true, ..Rules::default() };
        for (step, outcome, status, asked, expected) in [
            (0, Outcome::HttpStatus, Some(503), None, 5),
            (0, Outcome::HttpStatus, Some(503), Some(8), 8),
            (0, Outcome::HttpStatus, Some(503), Some(3600), 10),
            (0, Outcome::HttpStatus, Some(429), Some(1), 60),
            (0, Outcome::HttpStatus, Some(429), Some(3600), 120),
            (0, Outcome::Timeout, None, None, 60),
            (1, Outcome::Timeout, None, None, 300),
            (1, Outcome::HttpStatus, Some(429), Some(3600), 600),
        ] {
            let schedule = rules.schedule("a");
            let asked_wait = schedule.asked_wait(step, outcome, status, asked.map(Duration::from_secs));
            let next = Progress { step, ..Progress::NEW }.after(schedule, outcome, asked_wait, 0.0).unwrap();
            assert_eq!(next.wait.unwrap().actual.as_secs(), expected, "{step} {status:?} {asked:?}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_schedule_sends_more_often_than_it_says_and_no_finished_webhook_is_due(
            gaps_seconds in prop::collection::vec(0..604_800_u32, 0..12),
            jitter in 0.0..1.0_f64,
            honor_retry_after: bool,
            attempts in prop::collection::vec(
                (prop::sample::select(Outcome::ALL), prop::option::of(0..200_000_u64), 0.0..1.0_f64), 0..30),
        ) {
            let rules = Rules { gaps_seconds, jitter, honor_retry_after, ..Rules::default() };
            let mut progress = Progress::NEW;
            let mut failures = 0;
            for (outcome, retry_after, luck) in attempts {
                let next = progress.after(rules.schedule("a"), outcome, retry_after.map(Duration::from_secs), luck);
                prop_assert_eq!(next.is_none(), outcome == Outcome::Interrupted);
                let Some(Transition { to, wait }) = next else { continue };
                failures += usize::from(outcome.is_failure());
                prop_assert_eq!(to.failed_attempts as usize, failures);
                prop_assert_eq!(wait.is_some(), to.state == State::Unfinished);
                prop_assert_eq!(to.state == State::Sent, outcome == Outcome::Success || progress.state == State::Sent);
                let gaps_left = failures <= rules.gaps_seconds.len();
                prop_assert_eq!(wait.is_some(), progress.state == State::Unfinished && outcome.is_failure() && gaps_left);
                if let Some(wait) = wait {
                    let gap = Duration::from_secs(rules.gaps_seconds[failures - 1].into());
                    prop_assert!(wait.actual >= gap);
                    prop_assert!(honor_retry_after || wait.actual <= gap.mul_f64(1.0 + jitter));
                }
                progress = to;
            }
        }
    }
}
