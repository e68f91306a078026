//! Results beside their targets, as a Markdown table.

use std::fmt;

pub enum Target {
    AtLeast(f64),
    Under(f64),
    None,
}

#[derive(Default)]
pub struct Table {
    rows: Vec<[String; 4]>,
}

impl Table {
    /// Also shows the row at once, as progress.
    pub fn add(&mut self, measure: impl Into<String>, value: f64, unit: &str, target: Target) {
        let verdict = |met| if met { "met" } else { "MISSED" };
        let (target, verdict) = match target {
            Target::AtLeast(least) => (format!("{least}{unit} or more"), verdict(value >= least)),
            Target::Under(limit) => (format!("under {limit}{unit}"), verdict(value < limit)),
            Target::None => (String::new(), ""),
        };
        let decimals = if value.abs() >= 100.0 || value.fract() == 0.0 { 0 } else { 2 };
        let row = [measure.into(), format!("{value:.decimals$}{unit}"), target, verdict.to_owned()];
        eprintln!("  {}: {} {verdict}", row[0], row[1]);
        self.rows.push(row);
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.rows.is_empty() {
            return Ok(());
        }
        let head = ["Measure", "Result", "Target", "Verdict"].map(str::to_owned);
        let width = |column: usize| self.rows.iter().chain([&head]).map(|row| row[column].chars().count()).max();
        let widths = [0, 1, 2, 3].map(|column| width(column).unwrap_or(0));
        for row in [&head, &widths.map(|width| "-".repeat(width))].into_iter().chain(&self.rows) {
            row.iter().zip(widths).try_for_each(|(cell, width)| write!(out, "| {cell:width$} "))?;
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
