//! Work whose cost a tenant chooses: its filters and templates. It runs off the threads that serve everyone.

use carteiro_core::{Shares, TenantId};

use crate::{Error, Store};

/// Half of the processors, and one of them for a tenant.
pub(crate) fn threads() -> Shares {
    Shares::new(std::thread::available_parallelism().map_or(1, |all| all.get().div_ceil(2)), 1)
}

impl Store {
    /// `work` must end within tens of milliseconds, since other tenants' turns come between one piece and the next.
    pub async fn in_turn<T: Send + 'static>(
        &self,
        tenant: TenantId,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Error> {
        let thread = self.processor.take(tenant, 1).await;
        let work = move || {
            let _thread = thread;
            work()
        };
        tokio::task::spawn_blocking(work).await.map_err(|_| Error::Busy)
    }
}
