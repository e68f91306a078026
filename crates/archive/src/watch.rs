//! What every process does about the archive for as long as it runs.

use std::time::Duration;

use carteiro_store::archive::ArchiveState;
use chrono::{DateTime, Utc};
use prometheus::{
    GaugeVec, IntCounter, IntGauge, Registry, register_gauge_vec_with_registry, register_int_counter_with_registry,
    register_int_gauge_with_registry,
};
use tokio::time::sleep;

use crate::{Archive, Error, Location};

const CHECK_EVERY: Duration = Duration::from_secs(15);
const RETRY_AFTER: Duration = Duration::from_secs(5);
const LOOK_FOR_WORK_EVERY: Duration = Duration::from_secs(1);

pub(crate) struct Metrics {
    pub moved: IntCounter,
    unreadable: IntGauge,
    not_owned: IntGauge,
    waiting: GaugeVec,
}

impl Metrics {
    pub fn register(registry: &Registry) -> Result<Self, prometheus::Error> {
        Ok(Self {
            moved: register_int_counter_with_registry!(
                "carteiro_archived_events_total",
                "Events moved to the archive.",
                registry
            )?,
            unreadable: register_int_gauge_with_registry!(
                "carteiro_archive_unreadable",
                "1 while there is an archive, or archive_url is set, and this process cannot read the archive's id.",
                registry
            )?,
            not_owned: register_int_gauge_with_registry!(
                "carteiro_archive_not_owned",
                "1 while this database does not own its archive, and so neither writes nor deletes there.",
                registry
            )?,
            waiting: register_gauge_vec_with_registry!(
                "carteiro_archive_waiting_seconds",
                "How long the unfinished pass, or the oldest erasure, has waited for the archive.",
                &["work"],
                registry
            )?,
        })
    }

    fn set_waiting(&self, work: &str, since: Option<DateTime<Utc>>, now: DateTime<Utc>) {
        self.waiting.with_label_values(&[work]).set(since.map_or(0.0, |since| (now - since).as_seconds_f64()));
    }
}

impl Archive {
    /// Never ends, and may be dropped at any moment. A worker moves and erases. Any other process erases only when one
    /// of its requests waits for that.
    pub async fn run(&self, is_worker: bool) {
        let period = self.0.settings.as_ref().map_or(CHECK_EVERY, |settings| settings.interval.min(CHECK_EVERY));
        let after_failure = period.min(RETRY_AFTER);
        let work = || async move {
            tokio::select! {
                () = self.0.erasure_awaited.notified() => {}
                () = sleep(LOOK_FOR_WORK_EVERY), if is_worker => {}
            }
            self.work_if_due(is_worker).await
        };
        tokio::join!(every(period, after_failure, || self.check()), every(Duration::ZERO, after_failure, work));
    }

    async fn check(&self) -> Result<(), Error> {
        let (store, metrics) = (&self.0.store, &self.0.metrics);
        let state = store.archive().state().await?;
        let unfinished_pass = state.as_ref().filter(|state| !state.pass_done).and_then(|state| state.pass_as_of);
        metrics.set_waiting("pass", unfinished_pass, store.now());
        metrics.set_waiting("erasure", store.archive().oldest_erasure().await?, store.now());
        let checked = match (state, &self.0.settings) {
            (Some(state), _) => self.check_recorded(&state).await,
            (None, Some(settings)) => self.record(&settings.location).await,
            (None, None) => Ok(()),
        };
        let is_not_owned = matches!(checked, Err(Error::NotOwned));
        metrics.not_owned.set(is_not_owned.into());
        metrics.unreadable.set((checked.is_err() && !is_not_owned).into());
        checked
    }

    async fn check_recorded(&self, state: &ArchiveState) -> Result<(), Error> {
        let settings = self.verified(state.id).await?;
        if state.is_held { Ok(()) } else { settings.location.claim(state).await }
    }

    /// A held copy starts no archive. It records one that is there, so that its erasures wait for that.
    async fn record(&self, location: &Location) -> Result<(), Error> {
        if self.0.store.restore().held_since().await?.is_some() && location.id().await?.is_none() {
            return Ok(());
        }
        location.start(&self.0.store).await
    }
}

/// Of a run of failures, each new cause is logged.
async fn every<Work: Future<Output = Result<(), Error>>>(
    period: Duration,
    after_failure: Duration,
    work: impl Fn() -> Work,
) {
    let mut last = None;
    loop {
        let failed = work().await.err();
        let cause = failed.as_ref().map(std::mem::discriminant);
        if let Some(error) = failed.filter(|_| cause != last) {
            tracing::warn!(%error, "the archive's work failed, and will be tried again");
        }
        last = cause;
        sleep(if cause.is_some() { after_failure } else { period }).await;
    }
}
