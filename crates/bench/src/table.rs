//! Results beside their targets, as a Markdown table.

use std::fmt;

#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
    Under(f64),
    Between(f64, f64),
    None,
}

impl Target {
    fn describe(self, unit: &str) -> String {
        match self {
            Self::AtLeast(least) => format!("{least}{unit} or more"),
            Self::AtMost(most) => format!("at most {most}{unit}"),
            Self::Under(limit) => format!("under {limit}{unit}"),
            Self::Between(least, most) => format!("{least}{unit} to {most}{unit}"),
            Self::None => String::new(),
        }
    }

    fn is_met_by(self, value: f64) -> bool {
        match self {
            Self::AtLeast(least) => value >= least,
            Self::AtMost(most) => value <= most,
            Self::Under(limit) => value < limit,
            Self::Between(least, most) => (least..=most).contains(&value),
            Self::None => true,
        }
    }

    fn verdict(self, value: f64) -> &'static str {
        match self {
            Self::None => "",
            _ if self.is_met_by(value) => "met",
            _ => "MISSED",
        }
    }
}

/// A measure with its value in each round, for our binary and for any other.
struct Row {
    measure: String,
    unit: String,
    target: Target,
    ours: Vec<f64>,
    others: Vec<f64>,
}

impl Row {
    fn cells(&self) -> [String; 6] {
        let (ours, others, unit) = (median(&self.ours), median(&self.others), &self.unit);
        let target = self.target.describe(unit);
        let verdict = if self.ours.is_empty() { "" } else { self.target.verdict(ours) }.to_owned();
        [self.measure.clone(), figure(ours, unit), target, verdict, figure(others, unit), figure(ours / others, "×")]
    }
}

fn figure(value: f64, unit: &str) -> String {
    let decimals = if value.abs() >= 100.0 || value.fract() == 0.0 { 0 } else { 2 };
    if value.is_finite() { format!("{value:.decimals$}{unit}") } else { "-".to_owned() }
}

#[derive(Default)]
pub struct Table {
    rows: Vec<Row>,
}

impl Table {
    /// Also shows the value at once, as progress. A measure that is added in several rounds ends as their median.
    pub fn add(&mut self, measure: impl Into<String>, value: f64, unit: &str, target: Target) {
        let measure = measure.into();
        eprintln!("  {measure}: {} {}", figure(value, unit), target.verdict(value));
        self.merge(Row { measure, unit: unit.to_owned(), target, ours: vec![value], others: Vec::new() });
    }

    /// The measures in which our binary missed its target.
    pub fn missed(&self) -> Vec<String> {
        let is_missed = |row: &&Row| !row.ours.is_empty() && !row.target.is_met_by(median(&row.ours));
        self.rows.iter().filter(is_missed).map(|row| row.measure.clone()).collect()
    }

    /// Takes in the results of another binary.
    pub fn set_beside(&mut self, others: Self) {
        others.rows.into_iter().for_each(|row| self.merge(Row { ours: Vec::new(), others: row.ours, ..row }));
    }

    fn merge(&mut self, new: Row) {
        match self.rows.iter_mut().find(|row| row.measure == new.measure) {
            Some(row) => {
                row.ours.extend(new.ours);
                row.others.extend(new.others);
            }
            None => self.rows.push(new),
        }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.rows.is_empty() {
            return Ok(());
        }
        let head = ["Measure", "Result", "Target", "Verdict", "The other binary", "Ours to it"].map(str::to_owned);
        let rows: Vec<_> = self.rows.iter().map(Row::cells).collect();
        let columns = if self.rows.iter().all(|row| row.others.is_empty()) { 4 } else { head.len() };
        let width = |column: usize| rows.iter().chain([&head]).map(|row| row[column].chars().count()).max();
        let widths = std::array::from_fn(|column| width(column).unwrap_or(0));
        for row in [&head, &widths.map(|width| "-".repeat(width))].into_iter().chain(&rows) {
            row.iter().zip(widths).take(columns).try_for_each(|(cell, width)| write!(out, "| {cell:width$} "))?;
            writeln!(out, "|")?;
        }
        Ok(())
    }
}

/// By nearest rank. Of no samples it is NaN, which meets no target.
pub fn percentile(samples: &[f64], percent: usize) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.get((sorted.len() * percent).div_ceil(100).saturating_sub(1)).copied().unwrap_or(f64::NAN)
}

pub fn median(samples: &[f64]) -> f64 {
    percentile(samples, 50)
}

#[test]
fn a_percentile_is_the_nearest_rank() {
    let samples: Vec<f64> = (1..=200).rev().map(f64::from).collect();
    assert_eq!([0, 50, 99, 100].map(|percent| percentile(&samples, percent)), [1.0, 100.0, 198.0, 200.0]);
    assert_eq!(median(&[9.0, 1.0, 5.0]), 5.0);
    assert!(median(&[]).is_nan());
}

#[test]
fn a_row_has_the_median_of_each_binary_and_judges_ours() {
    let (mut table, mut others) = (Table::default(), Table::default());
    for (ours, other) in [(9.0, 2.0), (1.0, 1.0), (5.0, 8.0)] {
        table.add("Rate", ours, "/s", Target::AtLeast(3.0));
        others.add("Rate", other, "/s", Target::AtLeast(3.0));
    }
    table.set_beside(others);
    let rows: Vec<_> = table.rows.iter().map(Row::cells).collect();
    assert_eq!(rows, [["Rate", "5/s", "3/s or more", "met", "2/s", "2.50×"]]);
}

#[test]
fn only_a_miss_of_our_binary_counts() {
    let (mut table, mut others) = (Table::default(), Table::default());
    table.add("Slow", 300.0, " ms", Target::Under(250.0));
    table.add("Not measured", f64::NAN, " ms", Target::Under(250.0));
    table.add("Quick", 3.0, " ms", Target::Under(250.0));
    others.add("Quick", 300.0, " ms", Target::Under(250.0));
    others.add("Errors", 1.0, "", Target::AtMost(0.0));
    table.set_beside(others);
    assert_eq!(table.missed(), ["Slow", "Not measured"]);
}
