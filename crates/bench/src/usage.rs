//! A process's memory and processor time, from Linux's `/proc`.

use anyhow::{Context, Result};

/// Linux reports processor time in hundredths of a second, whatever its own tick.
const TICKS_A_SECOND: f64 = 100.0;

pub fn resident_mib(process: u32) -> Result<f64> {
    status_mib(process, "VmRSS:")
}

/// The most that was ever resident.
pub fn peak_mib(process: u32) -> Result<f64> {
    status_mib(process, "VmHWM:")
}

fn status_mib(process: u32, field: &str) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let kib = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
    Ok(kib.with_context(|| format!("process {process} has no {field}"))?.parse::<f64>()? / 1024.0)
}

/// In user and kernel mode together.
pub fn processor_seconds(process: u32) -> Result<f64> {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat"))?;
    let (_, after_name) = stat.rsplit_once(") ").context("a process's stat has no name")?;
    let ticks = after_name.split(' ').skip(11).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()?;
    Ok(ticks / TICKS_A_SECOND)
}
