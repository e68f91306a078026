//! Whatever changes the archive does so under one lock, across the fleet. So an erasure comes wholly before or wholly after
//! the writing of a file.

use std::time::Duration;

use carteiro_store::archive::Record;
use carteiro_store::{Retention, RetentionSetting, Store};
use chrono::{DateTime, Utc};
use object_store::path::Path;
use tokio::sync::Mutex;
use uuid::Uuid;

use crate::{Archive, Error, Location, Settings};

/// Frozen. It has a 4 where a webhook's lock has, so it is never a seat's.
const LOCK: i64 = 0x6172_6368_6976_4065;

pub(crate) struct Turn<'a> {
    pub archive: &'a Archive,
    pub store: &'a Store,
    pub location: &'a Location,
    pub writer: Uuid,
    /// Held from reading an older file until it is replaced.
    pub editing: Mutex<()>,
}

impl Archive {
    /// Finishes the erasures that wait and, if it `may_pass`, makes a pass if one is due. It does nothing while
    /// another process is at it.
    pub(crate) async fn take_turn(&self, may_pass: bool) -> Result<(), Error> {
        let Some(lock) = self.0.sender.locks().try_lock(vec![LOCK], 1).await?.pop() else { return Ok(()) };
        let ended = tokio::select! {
            biased;
            () = lock.lost() => Err(Error::Interrupted),
            ended = self.work(may_pass) => ended,
        };
        self.0.store.archive().close_connections();
        lock.release().await;
        ended
    }

    async fn work(&self, may_pass: bool) -> Result<(), Error> {
        let store = &self.0.store;
        let Some(record) = store.archive().record().await? else { return Ok(()) };
        let settings = self.verified(record.id).await?;
        settings.location.claim(&record).await?;
        let (location, writer) = (&settings.location, Uuid::new_v4());
        let turn = Turn { archive: self, store, location, writer, editing: Mutex::new(()) };
        for path in store.archive().take_over(writer).await? {
            location.delete(&Path::from(path)).await?;
        }
        store.archive().forget_old_writes().await?;

        // An erasure that cannot be finished must not leave Postgres to fill up.
        let erased = turn.erase().await;
        if may_pass
            && settings.is_pass_due(&record)
            && let Some(as_of) = store.archive().begin_pass().await?
        {
            turn.move_events(as_of, erased.is_ok()).await?;
            let expiry = store
                .retention()
                .age(RetentionSetting::Archive)
                .await?
                .filter(|kept_for| is_expiry_due(*kept_for, &record));
            if let Some(kept_for) = expiry {
                turn.check().await?;
                turn.expire(record.now.timestamp_millis() - kept_for.as_millis() as i64).await?;
            }
            store.archive().end_pass(expiry.is_some()).await?;
        }
        erased
    }
}

impl Turn<'_> {
    /// Fails unless the archive is still there, and still this database's to change.
    pub async fn check(&self) -> Result<(), Error> {
        let record = self.store.archive().record().await?.ok_or(Error::Interrupted)?;
        self.location.verify(record.id).await?;
        self.location.claim(&record).await
    }
}

impl Settings {
    pub(crate) fn is_pass_due(&self, record: &Record) -> bool {
        !record.pass_done || has_passed(self.interval, record.pass_as_of, record.now)
    }
}

/// Looking for old files lists every tenant's, so with a long `archive_retention` it is done once a day.
fn is_expiry_due(kept_for: Duration, record: &Record) -> bool {
    let period = (kept_for / 100).min(Duration::from_secs(24 * 3600));
    kept_for < Retention::LONGEST && has_passed(period, record.expired_at, record.now)
}

fn has_passed(period: Duration, since: Option<DateTime<Utc>>, now: DateTime<Utc>) -> bool {
    since.is_none_or(|since| (now - since).abs().to_std().is_ok_and(|age| age >= period))
}
