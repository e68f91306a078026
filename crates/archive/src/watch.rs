//! What every process does about the archive for as long as it runs.

use std::time::Duration;

use carteiro_store::RetentionSetting;
use carteiro_store::archive::Record;
use chrono::{DateTime, Utc};
use prometheus::{
    GaugeVec, IntCounter, IntGauge, Registry, register_gauge_vec_with_registry, register_int_counter_with_registry,
    register_int_gauge_with_registry,
};
use tokio::time::sleep;

use crate::{Archive, Error, Location, Settings};

const CHECK_EVERY: Duration = Duration::from_secs(15);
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

    fn set_waiting(&self, record: Option<&Record>) {
        let age = |since: fn(&Record) -> Option<DateTime<Utc>>| {
            record.and_then(|it| Some((it.now - since(it)?).as_seconds_f64()))
        };
        self.waiting
            .with_label_values(&["pass"])
            .set(age(|it| it.pass_as_of.filter(|_| !it.pass_done)).unwrap_or_default());
        self.waiting.with_label_values(&["erasure"]).set(age(|it| it.oldest_erasure).unwrap_or_default());
    }
}

impl Archive {
    /// Never ends, and may be dropped at any moment. A worker moves and erases too.
    pub async fn run(&self, is_worker: bool) {
        let settings = self.0.settings.as_ref();
        let period = settings.map_or(CHECK_EVERY, |settings| settings.interval.min(CHECK_EVERY));
        let work = async {
            if let Some(settings) = settings.filter(|_| is_worker) {
                every(LOOK_FOR_WORK_EVERY, period, || self.work_if_due(settings)).await;
            }
        };
        tokio::join!(every(period, period.min(LOOK_FOR_WORK_EVERY * 5), || self.check()), work);
    }

    async fn check(&self) -> Result<(), Error> {
        let record = self.0.store.archive().record().await?;
        self.0.metrics.set_waiting(record.as_ref());
        let checked = match (record, &self.0.settings) {
            (Some(record), _) => self.check_recorded(&record).await,
            (None, Some(settings)) => self.record(&settings.location).await,
            (None, None) => Ok(()),
        };
        let is_not_owned = matches!(checked, Err(Error::NotOwned));
        self.0.metrics.not_owned.set(is_not_owned.into());
        self.0.metrics.unreadable.set((checked.is_err() && !is_not_owned).into());
        checked
    }

    async fn check_recorded(&self, record: &Record) -> Result<(), Error> {
        let settings = self.verified(record.id).await?;
        if record.is_held { Ok(()) } else { settings.location.claim(record).await }
    }

    /// A held copy starts no archive. It records one that is there, so that its erasures wait for that.
    async fn record(&self, location: &Location) -> Result<(), Error> {
        if self.0.store.restore().held_since().await?.is_some() && location.id().await?.is_none() {
            return Ok(());
        }
        location.start(&self.0.store).await
    }

    async fn work_if_due(&self, settings: &Settings) -> Result<(), Error> {
        let store = &self.0.store;
        let Some(record) = store.archive().record().await?.filter(|record| !record.is_held) else { return Ok(()) };
        let is_pass_due =
            settings.is_pass_due(&record) && store.retention().age(RetentionSetting::Events).await?.is_some();
        if is_pass_due || record.oldest_erasure.is_some() { self.take_turn(is_pass_due).await } else { Ok(()) }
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
