//! This process's part of Postgres's table of locks. When that table is full, the server refuses statements and new
//! connections, other programs' too.
//!
//! | Sixteenths of the part | Are for |
//! |---|---|
//! | 6 | Any attempt, and jobs. A tenant may have half. |
//! | 3 | Attempts at endpoints that have just answered. A tenant may have half. |
//! | 3 | Attempts at endpoints that are not timing out. A tenant may have a sixty-fourth, so some are left when many hang. |
//! | 3 | The locks that claims try, for one statement. |
//! | 1 | Spare webhook keys. |

use std::sync::atomic::{AtomicUsize, Ordering};

use carteiro_core::{Share, Shares, TenantId};

use crate::{Error, Store};

/// Until Postgres has been asked: about a sixth of a default server's table.
const FIRST_PART: usize = 1280;
/// The part changes as processes come and go. So each pool has this many units for good, and a lock's price in them changes.
const UNITS: usize = 1 << 30;
/// All the jobs of a process count as one more tenant.
const JOBS: TenantId = TenantId(0);

/// How an endpoint's latest attempts went, which decides the locks that its next may use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Answering,
    Unknown,
    TimingOut,
}

pub struct LockTable {
    part: AtomicUsize,
    common: LockPool,
    answering: LockPool,
    reserve: LockPool,
}

/// Room for some locks. It goes back on drop.
pub struct LockRoom {
    pub locks: usize,
    _share: Share,
}

struct LockPool {
    shares: Shares,
    sixteenths: usize,
}

impl LockPool {
    /// `tenants` can fill it.
    fn new(sixteenths: usize, tenants: usize) -> Self {
        Self { shares: Shares::new(UNITS, UNITS / tenants), sixteenths }
    }

    fn take(&self, part: usize, tenant: TenantId, locks: usize) -> Option<LockRoom> {
        let price = UNITS / (part * self.sixteenths / 16).max(1) * locks;
        // A request for more than a tenant may have is given only that much.
        let share = self.shares.try_take(tenant, price).ok().filter(|share| share.units() == price)?;
        Some(LockRoom { locks, _share: share })
    }
}

impl Default for LockTable {
    fn default() -> Self {
        let (common, answering, reserve) = (LockPool::new(6, 2), LockPool::new(3, 2), LockPool::new(3, 64));
        Self { part: AtomicUsize::new(FIRST_PART), common, answering, reserve }
    }
}

impl LockTable {
    pub fn part(&self) -> usize {
        self.part.load(Ordering::Relaxed)
    }

    /// Never waits.
    pub fn take(&self, tenant: TenantId, standing: Standing, locks: usize) -> Option<LockRoom> {
        let pools: &[&LockPool] = match standing {
            Standing::Answering => &[&self.common, &self.answering, &self.reserve],
            Standing::Unknown => &[&self.common, &self.reserve],
            Standing::TimingOut => &[&self.common],
        };
        pools.iter().find_map(|pool| pool.take(self.part(), tenant, locks))
    }

    /// Room for the first of these numbers of locks that there is room for.
    pub(crate) fn take_for_a_job(&self, choices: &[usize]) -> Option<LockRoom> {
        choices.iter().find_map(|&locks| self.common.take(self.part(), JOBS, locks))
    }

    /// How many webhooks one claim may find, and how many spare keys the process may keep. Two claims run at once, and
    /// each tries up to half as many locks again as it finds.
    pub fn sixteenth(&self) -> usize {
        self.part().div_ceil(16)
    }
}

impl Store {
    pub fn lock_table(&self) -> &LockTable {
        &self.lock_table
    }

    /// Works out this process's part again, from the server's settings and the processes that are connected to it.
    pub async fn measure_lock_table(&self) -> Result<(), Error> {
        let row = self.delivery.query_opt("SELECT carteiro.locks_for_a_process()", &[]).await?;
        let part: i64 = row.ok_or(Error::Unexpected("no row where there must be one"))?.try_get(0)?;
        self.lock_table.part.store(part.max(1) as usize, Ordering::Relaxed);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn take_all(table: &LockTable, tenants: i32, standing: Standing) -> Vec<LockRoom> {
        let of_tenant = |tenant| std::iter::from_fn(move || table.take(TenantId(tenant), standing, 1));
        (1..=tenants).flat_map(of_tenant).collect()
    }

    #[test]
    fn all_tenants_together_hold_three_quarters_of_the_part_whatever_it_is() {
        let table = LockTable::default();
        for part in [1280, 6400, 640] {
            table.part.store(part, Ordering::Relaxed);
            assert_eq!(take_all(&table, 1000, Standing::Answering).len(), part / 4 * 3);
        }
    }

    #[test]
    fn tenants_that_hang_leave_room_for_another() {
        for (tenants, standing) in [(50, Standing::Unknown), (5000, Standing::TimingOut)] {
            let table = LockTable::default();
            let _hanging = take_all(&table, tenants, standing);
            assert!(table.take(TenantId(-1), Standing::Unknown, 3).is_some());
            assert!(table.take(TenantId(-1), Standing::Answering, 100).is_some());
        }
    }
}
