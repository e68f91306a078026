//! What the checker found.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Result, ensure};

use super::fault::Fault;
use crate::driver::Request;

const EXAMPLES_SHOWN: usize = 3;

#[derive(Default)]
pub struct Report {
    pub acknowledged: usize,
    pub lost: usize,
    /// Attempts that followed a refusal by the gap or more.
    pub retries: usize,
    pub repeated: Tally,
    pub overlapping: Tally,
    pub early: Tally,
    pub recoveries: BTreeMap<Fault, Recovery>,
    /// These two are in seconds.
    pub slowest_503: f64,
    pub slowest_abort: f64,
}

#[derive(Default)]
pub struct Tally {
    pub all: usize,
    /// The pairs of requests that no fault accounts for.
    unexplained: Vec<[Request; 2]>,
}

#[derive(Default)]
pub struct Recovery {
    pub times: usize,
    /// In seconds.
    pub slowest: f64,
}

impl Tally {
    pub fn count(&mut self, explained: bool, earlier: &Request, later: &Request) {
        self.all += 1;
        if !explained {
            self.unexplained.push([*earlier, *later]);
        }
    }
}

impl Report {
    fn tallies(&self) -> [(&'static str, &Tally); 3] {
        [("repeated", &self.repeated), ("overlapping", &self.overlapping), ("early", &self.early)]
    }

    /// Fails if a promise was broken. Slow recoveries are only reported: they depend on the machine.
    pub fn verdict(&self) -> Result<()> {
        ensure!(self.acknowledged > 0, "no event was acknowledged");
        let unexplained = self.tallies().map(|(name, tally)| (name, tally.unexplained.len()));
        let broken = [("lost", self.lost)].into_iter().chain(unexplained).filter(|&(_, count)| count > 0);
        let objections: Vec<_> = broken.map(|(name, count)| format!("{count} {name}")).collect();
        ensure!(objections.is_empty(), "promises were broken: {}", objections.join(", "));
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "acknowledged     {:7}\nlost             {:7}", self.acknowledged, self.lost)?;
        writeln!(out, "retries          {:7}", self.retries)?;
        for (name, Tally { all, unexplained }) in self.tallies() {
            writeln!(out, "{name:16} {all:7}  ({} that no fault explains)", unexplained.len())?;
            for [one, other] in unexplained.iter().take(EXAMPLES_SHOWN) {
                let shown =
                    |request: &Request| format!("{:.3}–{:.3} s {:?}", request.arrived, request.ended, request.ending);
                writeln!(out, "    event {}: {}, then {}", one.serial, shown(one), shown(other))?;
            }
        }
        writeln!(out, "slowest 503      {:7.1} s, {}", self.slowest_503, against(self.slowest_503, 5.0))?;
        writeln!(out, "slowest abort    {:7.1} s, {}", self.slowest_abort, against(self.slowest_abort, 1.0))?;
        let slowest = self.recoveries.values().map(|recovery| recovery.slowest).fold(0.0, f64::max);
        writeln!(out, "slowest recovery {slowest:7.1} s")?;
        for (fault, Recovery { times, slowest }) in &self.recoveries {
            let (name, verdict) = (format!("{fault:?}"), against(*slowest, fault.recovery_bound()));
            writeln!(out, "    {name:20} {times:2}× {slowest:5.1} s, {verdict}")?;
        }
        Ok(())
    }
}

fn against(seconds: f64, bound: f64) -> String {
    format!("{} {bound} s", if seconds <= bound { "within" } else { "OVER" })
}
