//! Tenants with their endpoints, kept in memory so that a publish need not read them. Each copy has its tenant's
//! version, which the statement that records an event checks. A stale copy thus costs a retry, and never a wrong delivery.

use std::sync::Arc;
use std::time::{Duration, Instant};

use carteiro_core::TenantRef;
use carteiro_store::{TenantCopies, TenantCopy};
use parking_lot::Mutex;

/// A copy is dropped when it has gone unused for two of these.
const GENERATION: Duration = Duration::from_secs(60);
/// A generation also ends when its copies take this much.
const GENERATION_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(crate) struct TenantCache(Mutex<Generations>);

#[derive(Default)]
struct Generations {
    current: TenantCopies,
    previous: TenantCopies,
    bytes: usize,
    began: Option<Instant>,
}

impl Generations {
    fn keep(&mut self, name: TenantRef, copy: Arc<TenantCopy>) {
        self.bytes += copy.bytes;
        self.current.insert(name, copy);
    }

    fn age(&mut self) {
        if self.bytes > GENERATION_BYTES || self.began.is_none_or(|began| began.elapsed() > GENERATION) {
            *self =
                Self { previous: std::mem::take(&mut self.current), began: Some(Instant::now()), ..Self::default() };
        }
    }
}

impl TenantCache {
    pub fn get(&self, name: &TenantRef) -> Option<Arc<TenantCopy>> {
        let mut generations = self.0.lock();
        generations.age();
        generations.current.get(name).cloned().or_else(|| {
            let (name, copy) = generations.previous.remove_entry(name)?;
            generations.keep(name, copy.clone());
            Some(copy)
        })
    }

    pub fn keep(&self, copies: &TenantCopies) {
        let mut generations = self.0.lock();
        for (name, copy) in copies {
            generations.age();
            generations.keep(name.clone(), copy.clone());
        }
    }

    pub fn forget(&self, name: &TenantRef) {
        let mut generations = self.0.lock();
        generations.current.remove(name);
        generations.previous.remove(name);
    }
}
