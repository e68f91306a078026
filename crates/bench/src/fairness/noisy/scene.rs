//! What every case starts from: a process, a neighbour and a noisy tenant.

use std::time::Duration;

use anyhow::{Context, Result};

use super::neighbour::Neighbour;
use super::tenant::Tenant;
use crate::rig::Rig;
use crate::table::Target;
use crate::{Options, Table, usage};

const SECONDS: usize = 10;

pub struct Scene<'a> {
    pub rig: Rig<'a>,
    pub neighbour: Neighbour,
    pub tenant: Tenant,
    /// How long a load lasts.
    pub duration: Duration,
    /// The target for the process's peak memory.
    pub peak_under_mib: f64,
}

impl<'a> Scene<'a> {
    pub async fn serve(options: &'a Options) -> Result<Self> {
        Self::on(Rig::serve(options).await, options).await
    }

    pub async fn on(rig: Rig<'a>, options: &Options) -> Result<Self> {
        let duration = options.seconds(SECONDS);
        let (neighbour, tenant) = (Neighbour::open(&rig).await?, Tenant::open(&rig, duration).await?);
        Ok(Self { rig, neighbour, tenant, duration, peak_under_mib: 400.0 })
    }

    pub async fn another_tenant(&self) -> Result<Tenant> {
        Tenant::open(&self.rig, self.duration).await
    }

    /// Reports what the neighbour got beside `noise`, and gives what that gave.
    pub async fn beside<T>(&self, case: &str, noise: impl Future<Output = Result<T>>, table: &mut Table) -> Result<T> {
        let (observed, outcome) = tokio::join!(self.neighbour.observe(self.duration), noise);
        observed?.report(case, table);
        let peak = usage::peak_mib(self.rig.server.id()).context("the process has ended")?;
        table.add(format!("{case}: peak memory"), peak, " MiB", Target::Under(self.peak_under_mib));
        let outcome = outcome?;
        self.tenant.check_admitted()?;
        self.neighbour.flow.verify_so_far(&self.rig.sql).await?;
        Ok(outcome)
    }
}
