//! Tenants with their endpoints, kept in memory so that a publish need not read them. Each copy has its tenant's
//! version, which the statement that records an event checks. A stale copy thus costs a retry, and never a wrong delivery.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use carteiro_core::{Share, Shares, TenantRef};
use carteiro_store::{TenantCopies, TenantCopy};
use parking_lot::Mutex;

/// A copy is dropped when it has gone unused for two of these.
const GENERATION: Duration = Duration::from_secs(60);
/// A generation also ends when its copies take this much.
const GENERATION_BYTES: usize = 4 << 20;
/// A larger copy has memory of its own, and pushes no other out. If that memory is full, only its name is kept.
const LARGE_BYTES: usize = 256 << 10;
const FOR_ALL_LARGE: usize = 64 << 20;
const FOR_ONE_LARGE: usize = 32 << 20;

pub(crate) struct TenantCache {
    copies: Mutex<Copies>,
    memory_for_large: Shares,
}

#[derive(Default)]
struct Copies {
    current: TenantCopies,
    previous: TenantCopies,
    /// Of the current generation.
    bytes: usize,
    began: Option<Instant>,
    large: HashMap<TenantRef, Large>,
}

struct Large {
    /// With its memory. `None` if it did not fit, or is known to be stale.
    copy: Option<(Arc<TenantCopy>, Share)>,
    used_at: Instant,
}

impl Copies {
    fn keep_small(&mut self, name: TenantRef, copy: Arc<TenantCopy>) {
        self.bytes += copy.bytes;
        self.current.insert(name, copy);
    }

    fn forget_small(&mut self, name: &TenantRef) {
        self.current.remove(name);
        self.previous.remove(name);
    }

    fn age(&mut self) {
        if self.bytes > GENERATION_BYTES || self.began.is_none_or(|began| began.elapsed() > GENERATION) {
            self.previous = std::mem::take(&mut self.current);
            (self.bytes, self.began) = (0, Some(Instant::now()));
            self.large.retain(|_, large| large.used_at.elapsed() < 2 * GENERATION);
        }
    }
}

impl Default for TenantCache {
    fn default() -> Self {
        Self { copies: Mutex::default(), memory_for_large: Shares::new(FOR_ALL_LARGE, FOR_ONE_LARGE) }
    }
}

impl TenantCache {
    pub fn get(&self, name: &TenantRef) -> Option<Arc<TenantCopy>> {
        let mut copies = self.copies.lock();
        copies.age();
        if let Some(copy) = copies.current.get(name) {
            return Some(copy.clone());
        }
        if let Some((name, copy)) = copies.previous.remove_entry(name) {
            copies.keep_small(name, copy.clone());
            return Some(copy);
        }
        let large = copies.large.get_mut(name)?;
        large.used_at = Instant::now();
        large.copy.as_ref().map(|(copy, _memory)| copy.clone())
    }

    /// Whether its last copy was, even if that is no longer kept.
    pub fn is_large(&self, name: &TenantRef) -> bool {
        self.copies.lock().large.contains_key(name)
    }

    pub fn keep(&self, read: &TenantCopies) {
        let mut copies = self.copies.lock();
        for (name, copy) in read {
            copies.age();
            copies.forget_small(name);
            copies.large.remove(name);
            if copy.bytes <= LARGE_BYTES {
                copies.keep_small(name.clone(), copy.clone());
            } else {
                let memory = self.memory_for_large.try_take(copy.subscriptions.tenant, copy.bytes).ok();
                let large = Large { copy: memory.map(|memory| (copy.clone(), memory)), used_at: Instant::now() };
                copies.large.insert(name.clone(), large);
            }
        }
    }

    pub fn forget(&self, name: &TenantRef) {
        let mut copies = self.copies.lock();
        copies.forget_small(name);
        if let Some(large) = copies.large.get_mut(name) {
            large.copy = None;
        }
    }
}
