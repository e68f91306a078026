//! Taking rows out of the archive: for an erasure, a redaction, or `archive_retention`.

use std::collections::HashSet;
use std::time::Duration;

use bytes::Bytes;
use carteiro_core::{TenantId, TenantKey, event_type};
use carteiro_store::archive::{Erasure, PendingErasure, Redacted};
use carteiro_store::history::ArchivedRow;
use chrono::{DateTime, Utc};
use futures_util::{StreamExt, TryStreamExt};
use parquet::file::reader::{FileReader, SerializedFileReader};
use tokio::time::{sleep, timeout};

use crate::conditions::Conditions;
use crate::file::{self, File};
use crate::format::{self, Writer};
use crate::reading::Place;
use crate::turn::Turn;
use crate::{Archive, Error, Location, apart};

/// How long a caller waits for an erasure before it is left to the workers.
const TIMEOUT: Duration = Duration::from_secs(25);

impl Archive {
    /// Ends once nothing of this tenant's waits to be erased from the archive.
    pub async fn finish_erasures(&self, tenant: TenantId) -> Result<(), Error> {
        let finish = async {
            while self.0.store.archive().has_pending_erasure(tenant).await? {
                let turn = self.take_turn(false).await;
                if !self.0.store.archive().has_pending_erasure(tenant).await? {
                    break;
                }
                turn?;
                sleep(Duration::from_millis(200)).await;
            }
            Ok(())
        };
        timeout(TIMEOUT, finish).await.map_err(|_| Error::TooBroad)?
    }
}

impl Location {
    /// How many files an `archive_retention` that reaches back to this time would delete.
    pub async fn count_files_written_before(&self, time: DateTime<Utc>) -> Result<usize, Error> {
        let before = time.timestamp_millis();
        Ok(self.files(None, &(0..before)).await?.iter().filter(|file| file.written < before).count())
    }
}

impl Turn<'_> {
    /// One that fails holds up no other.
    pub async fn erase(&self) -> Result<(), Error> {
        let mut ended = Ok(());
        for pending in self.store.archive().pending_erasures().await? {
            if let Err(error) = self.carry_out(&pending).await {
                self.check().await?;
                ended = Err(error);
            }
        }
        ended
    }

    async fn carry_out(&self, pending: &PendingErasure) -> Result<(), Error> {
        let (tenant, recorded) = (pending.tenant_key, Conditions::within(0..pending.created_at.timestamp_millis() + 1));
        match &pending.erasure.0 {
            Erasure::Tenant => {
                let mut all =
                    self.location.objects.list(Some(&file::folder_of(tenant))).collect::<Vec<_>>().await.into_iter();
                while let Some(object) = all.next().transpose()? {
                    self.location.delete(&object.location).await?;
                }
            }
            Erasure::NoticesTo(operator) => {
                let notices =
                    recorded.equal(&["item_id"], Some(tenant)).and(&["event_type"], |_, name| event_type::is_own(name));
                self.remove_all(*operator, &notices).await?;
            }
            Erasure::Event(id) => self.remove_all(tenant, &recorded.equal(&["event_id"], Some(id))).await?,
            Erasure::Redaction(sought) => {
                for (file, places) in self.affected(tenant, &recorded.seeking(sought)).await? {
                    self.redact(pending, &file, places).await?;
                }
            }
        }
        // A disk that was unmounted meanwhile would have looked empty.
        self.check().await?;
        self.store.archive().end_pending_erasure(pending.id).await?;
        if matches!(pending.erasure.0, Erasure::Tenant | Erasure::NoticesTo(_)) {
            self.store.erasures().forget_erased_tenant(tenant).await?;
        }
        Ok(())
    }

    /// Deletes the files that were written before this Unix millisecond.
    pub async fn expire(&self, before: i64) -> Result<(), Error> {
        for tenant in self.location.tenants().await? {
            let key: Option<TenantKey> = tenant.as_ref().strip_prefix("tenant=").and_then(|key| key.parse().ok());
            let mut files = self.location.files_under(vec![tenant], &(0..before)).await?;
            files.retain(|file| file.written < before);
            if let Some((key, newest)) = key.zip(files.iter().map(|file| file.last).max()) {
                self.store.events().note_expired_file(key, newest).await?;
            }
            for file in files {
                self.location.delete(&file.path).await?;
            }
        }
        Ok(())
    }

    async fn affected(&self, tenant: TenantKey, conditions: &Conditions) -> Result<Vec<(File, Vec<Place>)>, Error> {
        let scan = self.location.scan(self.location.files(Some(tenant), &conditions.times).await?, conditions);
        scan.try_filter(|(_, places)| std::future::ready(!places.is_empty())).try_collect().await
    }

    async fn remove_all(&self, tenant: TenantKey, conditions: &Conditions) -> Result<(), Error> {
        for (file, places) in self.affected(tenant, conditions).await? {
            self.remove(&file, places).await?;
        }
        Ok(())
    }

    pub async fn remove(&self, file: &File, places: Vec<Place>) -> Result<(), Error> {
        if places.is_empty() {
            return Ok(());
        }
        match self.edited(file, places, |_| None).await?.0 {
            Some(bytes) => self.location.replace(file, bytes).await,
            None => self.location.delete(&file.path).await,
        }
    }

    async fn redact(&self, pending: &PendingErasure, file: &File, places: Vec<Place>) -> Result<(), Error> {
        let now = self.store.now();
        let (bytes, redacted) = self.edited(file, places, move |row| Some(row.redacted(now))).await?;
        // First, since nothing would find these events again once the file is replaced.
        self.store.archive().note_redacted(pending, &redacted).await?;
        self.location.replace(file, bytes.unwrap_or_default()).await
    }

    /// The file with those rows changed or left out, and which they were.
    async fn edited(
        &self,
        file: &File,
        places: Vec<Place>,
        change: impl Fn(ArchivedRow) -> Option<ArchivedRow> + Send + 'static,
    ) -> Result<(Option<Bytes>, Vec<Redacted>), Error> {
        let bytes = self.location.read(file, 0..file.size).await?;
        apart(move || {
            let (reader, mut writer, mut changed) = (SerializedFileReader::new(bytes)?, Writer::new()?, Vec::new());
            let places: HashSet<_> = places.iter().map(|place| (place.group, place.row)).collect();
            for group in 0..reader.num_row_groups() {
                let mut kept = Vec::new();
                for (place, row) in format::rows(&*reader.get_row_group(group)?, |_| true)?.enumerate() {
                    let row = row?;
                    let is_changed = places.contains(&(group, place));
                    changed.extend(is_changed.then(|| Redacted::of(&row)));
                    kept.extend(if is_changed { change(row) } else { Some(row) });
                }
                writer.add(&kept)?;
            }
            Ok((writer.finish()?, changed))
        })
        .await
    }
}
