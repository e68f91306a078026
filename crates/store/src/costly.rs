//! Work whose cost a tenant chooses: its filters and templates. Each tenant queues behind its own, off the threads that
//! serve everyone, and all tenants together take at most half of the processors.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use carteiro_core::TenantId;
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};

use crate::{Error, Store};

/// For the bodies that one tenant's templates have made, and that are still being sent.
const BODY_BYTES: usize = 16 << 20;

pub(crate) struct Costly {
    threads: Arc<Semaphore>,
    tenants: parking_lot::Mutex<HashMap<TenantId, Weak<Share>>>,
}

struct Share {
    turn: Mutex<()>,
    bytes: Arc<Semaphore>,
}

/// Part of a tenant's memory for rendered bodies.
pub struct BodyShare {
    bytes: OwnedSemaphorePermit,
    _of: Arc<Share>,
}

impl BodyShare {
    pub fn shrink_to(&mut self, bytes: usize) {
        drop(self.bytes.split(self.bytes.num_permits().saturating_sub(bytes)));
    }
}

impl Default for Costly {
    fn default() -> Self {
        let threads = std::thread::available_parallelism().map_or(1, |all| all.get().div_ceil(2));
        Self { threads: Arc::new(Semaphore::new(threads)), tenants: Default::default() }
    }
}

impl Costly {
    fn share_of(&self, tenant: TenantId) -> Arc<Share> {
        let mut tenants = self.tenants.lock();
        tenants.get(&tenant).and_then(Weak::upgrade).unwrap_or_else(|| {
            let share = Arc::new(Share { turn: Mutex::new(()), bytes: Arc::new(Semaphore::new(BODY_BYTES)) });
            tenants.retain(|_, share| share.strong_count() > 0);
            tenants.insert(tenant, Arc::downgrade(&share));
            share
        })
    }
}

impl Store {
    /// `work` must end within tens of milliseconds, since other tenants' turns come between one piece and the next.
    pub async fn in_turn<T: Send + 'static>(
        &self,
        tenant: TenantId,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Error> {
        let share = self.costly.share_of(tenant);
        let _turn = share.turn.lock().await;
        let thread = self.costly.threads.clone().acquire_owned().await.map_err(|_| Error::Busy)?;
        let work = move || {
            let _thread = thread;
            work()
        };
        tokio::task::spawn_blocking(work).await.map_err(|_| Error::Busy)
    }

    pub async fn body_share(&self, tenant: TenantId, bytes: usize) -> Result<BodyShare, Error> {
        let share = self.costly.share_of(tenant);
        let bytes = share.bytes.clone().acquire_many_owned(bytes.min(BODY_BYTES) as u32).await;
        Ok(BodyShare { bytes: bytes.map_err(|_| Error::Busy)?, _of: share })
    }
}
