//! What becomes of an endpoint after an attempt.

use chrono::{DateTime, TimeDelta, Utc};

use crate::{Outcome, Rules};

/// A gateway before a dead server fails as slowly as a timeout does, with a 502 or a 504.
const SLOW_FAILURE: TimeDelta = TimeDelta::seconds(1);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Health {
    /// The start of the present run of failures.
    pub failing_since: Option<DateTime<Utc>>,
    /// The last attempt timed out or failed slowly, so more workers would not help.
    pub timing_out: bool,
    pub disabled: bool,
}

/// What one attempt showed.
#[derive(Debug, Clone, Copy)]
pub struct Observation {
    pub outcome: Outcome,
    pub http_status: Option<i16>,
    pub at: DateTime<Utc>,
    pub took: TimeDelta,
}

impl Health {
    pub fn after(self, rules: &Rules, seen: Observation) -> Self {
        match seen.outcome {
            Outcome::Interrupted => self,
            Outcome::Success => Self { failing_since: None, timing_out: false, ..self },
            outcome => {
                let since = self.failing_since.unwrap_or(seen.at);
                let gone = rules.disable_on_gone && seen.http_status == Some(410);
                let hopeless =
                    rules.disable_after_seconds.is_some_and(|most| seen.at - since >= TimeDelta::seconds(most.into()));
                Self {
                    failing_since: Some(since),
                    timing_out: outcome == Outcome::Timeout || seen.took >= SLOW_FAILURE,
                    disabled: self.disabled || gone || hopeless,
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(rules: &Rules, answers: &[(i64, i16)]) -> Health {
        answers.iter().fold(Health::default(), |health, &(second, status)| {
            let outcome = if status == 200 { Outcome::Success } else { Outcome::HttpStatus };
            let at = DateTime::from_timestamp(second, 0).unwrap();
            health.after(rules, Observation { outcome, http_status: Some(status), at, took: TimeDelta::zero() })
        })
    }

    #[test]
    fn only_an_unbroken_run_of_failures_disables() {
        let rules = Rules { disable_after_seconds: Some(10), ..Rules::default() };
        assert!(after(&rules, &[(0, 500), (10, 500)]).disabled);
        let broken = after(&rules, &[(0, 500), (5, 200), (6, 500), (15, 500)]);
        assert_eq!((broken.disabled, broken.failing_since), (false, DateTime::from_timestamp(6, 0)));
    }

    #[test]
    fn gone_disables_only_where_the_profile_says_so() {
        assert!(!after(&Rules::default(), &[(0, 410)]).disabled);
        assert!(after(&Rules { disable_on_gone: true, ..Rules::default() }, &[(0, 410)]).disabled);
    }
}
