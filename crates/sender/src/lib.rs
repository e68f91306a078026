//! The one path that every attempt takes, whether first, retried, manual or replayed: sign, send, record, unlock, and
//! wake the endpoint if the webhook is unfinished. It depends on `carteiro-store`, `carteiro-broker` and
//! `carteiro-core`.

mod admission;
mod attempt;
mod http;
mod manual;
mod metrics;
mod slots;
pub mod trace;

use std::sync::Arc;

pub use admission::{Admission, Pass};
pub use attempt::{Attempted, Start};
use carteiro_broker::Broker;
use carteiro_core::{ClientCertificate, Invalid, Status, WakeUp};
use carteiro_store::{Locks, Results, Store};
pub use http::{Egress, Guard, proxy_address};
pub use manual::Refusal;
use prometheus::Registry;
pub use slots::{Demand, Room, Slot, Slots, Want};
use tokio_util::task::TaskTracker;

use crate::http::Http;
use crate::metrics::Metrics;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    #[error("cannot register a metric: {0}")]
    Metrics(#[from] prometheus::Error),
    #[error("cannot set up the HTTP client: {0}")]
    Client(#[from] reqwest::Error),
}

#[derive(Clone)]
pub struct Sender(Arc<Shared>);

struct Shared {
    store: Store,
    broker: Broker,
    http: Http,
    slots: Slots,
    /// For webhooks that are known by key: first and manual attempts.
    locks: Locks,
    results: Results,
    metrics: Metrics,
    tasks: TaskTracker,
}

impl Sender {
    /// `slots` is how many attempts the process makes at once, and so how many webhooks it has locked.
    pub fn start(
        store: Store,
        broker: Broker,
        egress: Egress,
        slots: usize,
        registry: &Registry,
    ) -> Result<Self, StartError> {
        let waker = broker.clone();
        Ok(Self(Arc::new(Shared {
            http: Http::new(egress)?,
            slots: Slots::start(slots),
            locks: store.lock_session(),
            results: Results::start(store.clone(), move |wake_up| waker.wake(wake_up)),
            metrics: Metrics::register(registry)?,
            tasks: TaskTracker::new(),
            store,
            broker,
        })))
    }

    /// The URL as it is stored, if an endpoint may have it. A name's addresses are checked at every connection.
    pub fn check_url(&self, url: &str) -> Result<String, Invalid> {
        self.0.http.guard().check_url(url).map(String::from)
    }

    pub fn check_certificate(&self, certificate: &ClientCertificate) -> Result<(), Invalid> {
        self.0.http.check_certificate(certificate)
    }

    /// Tells the workers of work that is due now.
    pub fn wake(&self, wake_up: WakeUp) {
        self.0.broker.wake(wake_up);
    }

    /// For the metrics: webhooks that were failed in bulk, as when their endpoint was deleted.
    pub fn count_failed(&self, webhooks: u64) {
        self.0.metrics.finished.with_label_values(&[Status::Failed.as_str()]).inc_by(webhooks);
    }

    pub fn slots(&self) -> &Slots {
        &self.0.slots
    }

    pub fn locks(&self) -> &Locks {
        &self.0.locks
    }

    /// Runs work that must end even if its caller hangs up, and that [`Self::finish`] waits for.
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> tokio::task::JoinHandle<T> {
        self.0.tasks.spawn(work)
    }

    /// Waits until every attempt under way has ended and is recorded.
    pub async fn finish(&self) {
        self.0.tasks.close();
        self.0.tasks.wait().await;
    }
}
