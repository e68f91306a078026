//! Memory and processor time, from Linux's `/proc`.

use anyhow::{Context, Result};
use tokio_postgres::Client;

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

/// Seconds of processor time so far, in user and kernel mode together.
#[derive(Clone, Copy)]
pub struct Processor {
    pub carteiro: f64,
    /// All its processes. It is NaN for a Postgres on another machine.
    pub postgres: f64,
    pub driver: f64,
    /// Of all the cores, with the time that they waited for the disk.
    pub idle: f64,
    pub total: f64,
}

impl Processor {
    pub async fn read(carteiro: u32, sql: &Client) -> Result<Self> {
        let machine = std::fs::read_to_string("/proc/stat")?;
        let ticks = machine.split_whitespace().skip(1).take(8).map(str::parse).collect::<Result<Vec<f64>, _>>()?;
        Ok(Self {
            carteiro: Stat::of(carteiro)?.seconds,
            postgres: postgres_seconds(sql).await?,
            driver: Stat::of(std::process::id())?.seconds,
            idle: ticks.iter().skip(3).take(2).sum::<f64>() / TICKS_A_SECOND,
            total: ticks.iter().sum::<f64>() / TICKS_A_SECOND,
        })
    }

    /// Microseconds for each of the events since `earlier`.
    pub fn for_each_event(self, events: f64, earlier: Self) -> Self {
        let each = |part: fn(Self) -> f64| (part(self) - part(earlier)) * 1e6 / events;
        Self {
            carteiro: each(|time| time.carteiro),
            postgres: each(|time| time.postgres),
            driver: each(|time| time.driver),
            idle: each(|time| time.idle),
            total: each(|time| time.total),
        }
    }
}

/// The processor time of all its processes so far. It is NaN for a Postgres on another machine.
pub async fn postgres_seconds(sql: &Client) -> Result<f64> {
    let backend: i32 = sql.query_one("SELECT pg_backend_pid()", &[]).await?.try_get(0)?;
    Ok(server_seconds(backend as u32).unwrap_or(f64::NAN))
}

/// The parent of a backend, with all its children, living or ended.
fn server_seconds(backend: u32) -> Option<f64> {
    let postmaster = Stat::of(backend).ok().filter(|backend| backend.name == "postgres")?.parent;
    let processes = std::fs::read_dir("/proc").ok()?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let children = processes.filter_map(|process| Stat::of(process).ok()).filter(|stat| stat.parent == postmaster);
    let postmaster = Stat::of(postmaster).ok()?;
    Some(postmaster.seconds + postmaster.ended_children_seconds + children.map(|child| child.seconds).sum::<f64>())
}

struct Stat {
    name: String,
    parent: u32,
    seconds: f64,
    ended_children_seconds: f64,
}

impl Stat {
    fn of(process: u32) -> Result<Self> {
        let stat = std::fs::read_to_string(format!("/proc/{process}/stat"))?;
        let named = stat.split_once(" (").and_then(|(_, rest)| rest.rsplit_once(") "));
        let (name, fields) = named.context("a process's stat has no name")?;
        let ticks = |from| fields.split(' ').skip(from).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>();
        Ok(Self {
            name: name.to_owned(),
            parent: fields.split(' ').nth(1).context("a process's stat has no parent")?.parse()?,
            seconds: ticks(11)? / TICKS_A_SECOND,
            ended_children_seconds: ticks(13)? / TICKS_A_SECOND,
        })
    }
}
