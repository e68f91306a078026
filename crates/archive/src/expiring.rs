//! Deleting the files that are past `archive_retention`.

use std::time::Duration;

use carteiro_core::TenantKey;
use carteiro_store::{Retention, RetentionSetting};
use chrono::{DateTime, Utc};

use crate::file::File;
use crate::lock_holder::LockHolder;
use crate::{Error, Location};

/// A look lists every tenant's files. So there are this many within one `archive_retention`, or else one a day.
const LOOKS_IN_A_RETENTION: u32 = 100;
const LONGEST_BETWEEN_LOOKS: Duration = Duration::from_secs(24 * 3600);

impl Location {
    /// How many files an `archive_retention` that reaches back to this time would delete.
    pub async fn count_files_written_before(&self, time: DateTime<Utc>) -> Result<usize, Error> {
        Ok(self.files_written_before(None, time.timestamp_millis()).await?.len())
    }

    async fn files_written_before(&self, tenant: Option<TenantKey>, unix_ms: i64) -> Result<Vec<File>, Error> {
        let mut files = self.files(tenant, &(0..unix_ms)).await?;
        files.retain(|file| file.written < unix_ms);
        Ok(files)
    }
}

impl LockHolder {
    /// A file that cannot be deleted keeps no other.
    pub async fn expire_files_if_due(&self) -> Result<(), Error> {
        let state = self.store.archive().state().await?.ok_or(Error::Interrupted)?;
        let kept_for = self.store.retention().age(RetentionSetting::Archive).await?;
        let Some(kept_for) = kept_for.filter(|kept_for| *kept_for < Retention::LONGEST) else { return Ok(()) };
        if !has_passed((kept_for / LOOKS_IN_A_RETENTION).min(LONGEST_BETWEEN_LOOKS), state.expired_at, state.now) {
            return Ok(());
        }
        self.check().await?;
        let (before, mut last_failure) = (state.now.timestamp_millis() - kept_for.as_millis() as i64, None);
        for tenant in self.location.tenants(None).await? {
            let files = self.location.files_written_before(Some(tenant), before).await?;
            if let Some(newest) = files.iter().map(|file| file.last).max() {
                self.store.events().note_expired_file(tenant, newest).await?;
            }
            for file in files {
                if let Err(error) = self.location.delete(&file.path).await {
                    self.check().await?;
                    last_failure = Some(error);
                }
            }
        }
        match last_failure {
            Some(error) => Err(error),
            None => Ok(self.store.archive().note_expiry().await?),
        }
    }
}

/// It has also passed if `since` is as far in the future, as after the clock was set back.
pub(crate) fn has_passed(period: Duration, since: Option<DateTime<Utc>>, now: DateTime<Utc>) -> bool {
    since.is_none_or(|since| (now - since).abs().to_std().is_ok_and(|age| age >= period))
}
