//! Tallies gathered into the bars of a chart.

use std::borrow::Borrow;

use carteiro_api::model::{ANSWER_CLASSES_MS, Sums};
use chrono::{DateTime, Offset, TimeDelta, Utc};

use crate::locale::clock::Clock;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Period {
    /// In the address.
    pub name: &'static str,
    pub english: &'static str,
    pub portuguese: &'static str,
    bars: i32,
    bar_minutes: i64,
    /// The axis names every bar that starts at a multiple of this.
    label_minutes: i64,
}

const DAY: i64 = 24 * 60;

pub(super) const PERIODS: [Period; 4] = [
    Period { name: "1h", english: "1 hour", portuguese: "1 hora", bars: 60, bar_minutes: 1, label_minutes: 10 },
    Period { name: "24h", english: "24 hours", portuguese: "24 horas", bars: 24, bar_minutes: 60, label_minutes: 180 },
    Period { name: "7d", english: "7 days", portuguese: "7 dias", bars: 28, bar_minutes: 360, label_minutes: DAY },
    Period {
        name: "30d",
        english: "30 days",
        portuguese: "30 dias",
        bars: 30,
        bar_minutes: DAY,
        label_minutes: 5 * DAY,
    },
];

impl Period {
    /// The last bar is the one that holds the present.
    pub fn start(&self, clock: &Clock) -> DateTime<Utc> {
        let minute = clock.now.timestamp() / 60;
        let last = minute - (minute + shift(clock)) % self.bar_minutes;
        DateTime::UNIX_EPOCH + TimeDelta::minutes(last - i64::from(self.bars - 1) * self.bar_minutes)
    }
}

/// Minutes by which bars move to meet the viewer's midnight: whole hours, since older tallies are whole hours.
fn shift(clock: &Clock) -> i64 {
    i64::from(clock.now.with_timezone(&clock.zone).offset().fix().local_minus_utc()).div_euclid(3600) * 60
}

pub(super) struct Bar {
    pub index: i32,
    pub start: DateTime<Utc>,
    pub sums: Sums,
    /// Its text on the axis, and whether a narrow screen leaves that out.
    pub label: Option<(String, bool)>,
}

pub(super) struct Chart {
    pub bars: Vec<Bar>,
    pub total: Sums,
    /// The count at the top of the axis: even, so that the middle is whole too.
    pub top: i64,
}

impl Chart {
    pub fn new(period: Period, clock: &Clock, tallies: &[(DateTime<Utc>, Sums)]) -> Self {
        let mut bars: Vec<_> = (0..period.bars).map(|index| Bar::new(period, clock, index)).collect();
        let mut total = Sums::default();
        for (time, sums) in tallies {
            if let Some(bar) = bars.iter_mut().rfind(|bar| bar.start <= *time) {
                bar.sums.absorb(sums);
                total.absorb(sums);
            }
        }
        let tallest = bars.iter().map(|bar| bar.sums.successes + bar.sums.failures).max().unwrap_or_default();
        let round = (0..17).flat_map(|power| [2, 4, 6, 8, 10].map(|digit| digit * 10_i64.pow(power)));
        Self { bars, total, top: round.filter(|&top| top >= tallest).min().unwrap_or(tallest) }
    }

    /// A place along the axis, counted in bars, as a percentage.
    pub fn across(&self, index: impl Borrow<i32>, within: f64) -> String {
        format!("{:.2}%", (f64::from(*index.borrow()) + within) * 100.0 / self.bars.len() as f64)
    }

    /// The top and the height of a bar's successes, and of the failures that stand on them.
    pub fn stack(&self, sums: &Sums) -> [(&'static str, String, String); 2] {
        // One failure among a million attempts must still show.
        let height = |count: i64| if count == 0 { 0.0 } else { (count as f64 * 100.0 / self.top as f64).max(1.0) };
        let (below, above) = (height(sums.successes), height(sums.failures));
        [("delivered", below, below), ("failed", below + above, above)]
            .map(|(class, top, height)| (class, format!("{:.2}%", 100.0 - top), format!("{height:.2}%")))
    }

    pub fn answers(&self) -> i64 {
        self.total.answers.iter().sum()
    }

    /// As a percentage, rounded up so that a rare class shows.
    pub fn share_of_largest(&self, count: impl Borrow<i64>) -> u64 {
        let largest = self.total.answers.into_iter().fold(1, i64::max);
        (count.borrow().unsigned_abs() * 100).div_ceil(largest.unsigned_abs())
    }

    /// The time within which this percentage of the answers came.
    pub fn answered_within(&self, percent: i64) -> Option<i32> {
        let mut seen = 0;
        let class = self.total.answers.iter().position(|count| {
            seen += count;
            seen > 0 && seen * 100 >= self.answers() * percent
        });
        class.map(|class| ANSWER_CLASSES_MS[class])
    }

    /// Each class of response time, from the first that is not empty to the last.
    pub fn histogram(&self) -> Vec<(i32, i64)> {
        let classes = ANSWER_CLASSES_MS.into_iter().zip(self.total.answers);
        let mut classes: Vec<_> = classes.skip_while(|(_, count)| *count == 0).collect();
        while classes.pop_if(|(_, count)| *count == 0).is_some() {}
        classes
    }
}

impl Bar {
    fn new(period: Period, clock: &Clock, index: i32) -> Self {
        let start = period.start(clock) + TimeDelta::minutes(period.bar_minutes) * index;
        let minute = start.timestamp() / 60 + shift(clock);
        let label = (minute % period.label_minutes == 0).then(|| {
            // Noon, because summer time may have moved an earlier midnight by an hour.
            let day = clock.day(&(start + TimeDelta::hours(12)));
            let text = if period.label_minutes < DAY { clock.format(&start, "%H:%M") } else { day };
            (text, minute / period.label_minutes % 2 == 1)
        });
        Self { index, start, sums: Sums::default(), label }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::locale::language::Language;

    fn clock() -> Clock {
        let now = "2026-05-05T13:22:01Z".parse().unwrap();
        Clock { zone: chrono_tz::America::Sao_Paulo, now, language: Language::English }
    }

    #[test]
    fn a_days_bar_runs_from_the_viewers_midnight() {
        let at = |time: &str, failures| (time.parse().unwrap(), Sums { failures, ..Sums::default() });
        let chart = Chart::new(PERIODS[3], &clock(), &[at("2026-05-05T02:00:00Z", 1), at("2026-05-05T03:00:00Z", 11)]);
        let last_two: Vec<_> = chart.bars[28..].iter().map(|bar| bar.sums.failures).collect();
        assert_eq!((last_two, chart.total.failures, chart.top), (vec![1, 11], 12, 20));
    }

    #[test]
    fn a_percentile_is_the_first_class_that_reaches_it() {
        let mut sums = Sums::default();
        (sums.answers[1], sums.answers[4], sums.answers[7]) = (50, 45, 5);
        let chart = Chart::new(PERIODS[0], &clock(), &[(clock().now, sums)]);
        assert_eq!([50, 95, 99].map(|percent| chart.answered_within(percent)), [Some(10), Some(100), Some(1000)]);
        assert_eq!(Chart::new(PERIODS[0], &clock(), &[]).answered_within(50), None);
    }
}
