//! A pass: moving the events that are past their retention from Postgres into files.

use std::collections::HashSet;
use std::ops::Range;

use bytes::Bytes;
use carteiro_core::{EventId, TenantKey};
use carteiro_store::OldEvent;
use carteiro_store::archive::Revision;
use chrono::{DateTime, Utc};
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStoreExt;

use crate::conditions::Conditions;
use crate::file::{self, DAY, File, time_of};
use crate::format::Writer;
use crate::turn::Turn;
use crate::{Error, apart};

/// A file's events are deleted in one transaction, which locks them and their webhooks.
const FILE_ROWS: i64 = 20_000;
const FILE_BYTES: usize = 16 << 20;
const GROUP_EVENTS: usize = 800;
const GROUP_BYTES: usize = 2 << 20;
/// While one file is encoded or uploaded, Postgres works on another.
const FILES_AT_ONCE: usize = 3;
/// Erasures are looked for after this many.
const FILES_IN_A_ROUND: usize = 24;
const EVENTS_IN_A_ROUND: i64 = 60_000;
/// After this many changes under its feet, a file's events are left to the next pass.
const TRIES: usize = 3;

/// A file that is not stored yet.
#[derive(Default)]
struct Draft {
    bytes: Option<Bytes>,
    /// How many of the ids it covers.
    covered: usize,
    revision: Revision,
    /// An `event_id` can be used again once its event is archived, but not in the same millisecond.
    events: HashSet<(i64, EventId)>,
}

impl Turn<'_> {
    pub async fn move_events(&self, as_of: DateTime<Utc>, can_erase: bool) -> Result<(), Error> {
        let mut after = None;
        loop {
            let old = self.store.archive().events_to_move(as_of, after, EVENTS_IN_A_ROUND).await?;
            let Some(last) = old.last() else { return Ok(()) };
            after = Some(*last);
            for round in by_file(&old).chunks(FILES_IN_A_ROUND) {
                self.check().await?;
                let files = stream::iter(round.to_vec()).map(|(tenant, ids)| self.move_all(tenant, ids));
                files.buffer_unordered(FILES_AT_ONCE).boxed().try_collect::<()>().await?;
                if can_erase {
                    self.erase().await?;
                }
            }
        }
    }

    async fn move_all(&self, tenant: TenantKey, mut ids: Vec<i64>) -> Result<(), Error> {
        for _ in 0..TRIES {
            ids = self.store.archive().finished_events(&ids).await?;
            loop {
                if ids.is_empty() {
                    return Ok(());
                }
                let draft = self.draft(tenant, &ids).await?;
                let covered = draft.covered;
                if !self.store_file(tenant, &ids[..covered], draft).await? {
                    break;
                }
                ids.drain(..covered);
            }
        }
        Ok(())
    }

    async fn draft(&self, tenant: TenantKey, ids: &[i64]) -> Result<Draft, Error> {
        let (mut writer, mut draft, mut at_once) = (Writer::new()?, Draft::default(), GROUP_EVENTS);
        while draft.covered < ids.len() && writer.bytes() < FILE_BYTES {
            let some = &ids[draft.covered..ids.len().min(draft.covered + at_once)];
            let read = self.store.archive().read_events(tenant, some, GROUP_BYTES).await?;
            // What Postgres sends past the limit is thrown away, so with large events it is asked for fewer.
            at_once =
                if read.covered < some.len() { read.covered } else { GROUP_EVENTS.min(at_once + at_once / 8 + 1) };
            draft.covered += read.covered;
            draft.revision.events += read.revision.events;
            draft.revision.changes += read.revision.changes;
            draft.events.extend(read.rows.iter().map(|row| (time_of(row.row_id), row.event_id)));
            writer = apart(move || writer.add(&read.rows).map(|()| writer)).await?;
        }
        Ok(Draft { bytes: writer.finish()?, ..draft })
    }

    /// False if one of its events changed meanwhile. The file is then gone again.
    async fn store_file(&self, tenant: TenantKey, ids: &[i64], draft: Draft) -> Result<bool, Error> {
        let (Some(bytes), Some((first, last))) = (draft.bytes, ids.first().zip(ids.last())) else { return Ok(true) };
        let times = time_of(*first)..time_of(*last) + 1;
        let path = file::new_path(tenant, &times, self.store.now());
        let older = self.location.files_in(vec![file::folder_of_day(tenant, times.start)], &times).await?;
        // After the listing, so that it holds no file of a process that has taken over.
        if !self.store.archive().begin_write(self.writer, path.as_ref()).await? {
            return Err(Error::Interrupted);
        }
        self.remove_earlier_copies(older, times, draft.events).await?;
        self.location.objects.put(&path, bytes.into()).await?;
        let Some(expired) = self.store.archive().commit_write(path.as_ref(), ids, draft.revision).await? else {
            self.location.delete(&path).await?;
            self.store.archive().forget_write(path.as_ref()).await?;
            return Ok(false);
        };
        self.archive.0.sender.count_failed(expired as u64);
        self.archive.0.metrics.moved.inc_by(draft.revision.events.unsigned_abs());
        Ok(true)
    }

    /// A restore of Postgres brings back events that are in the archive already.
    async fn remove_earlier_copies(
        &self,
        files: Vec<File>,
        times: Range<i64>,
        events: HashSet<(i64, EventId)>,
    ) -> Result<(), Error> {
        let is_copy = move |row_id, id: &str| id.parse().is_ok_and(|id| events.contains(&(time_of(row_id), id)));
        let conditions = Conditions::within(times).and(&["event_id"], is_copy);
        for file in files {
            let _editing = self.editing.lock().await;
            if let Some(file) = self.location.as_it_is_now(file).await? {
                let places = self.location.find(&file, &conditions).await;
                match places {
                    // It was being written beside this one, and has been abandoned.
                    Err(Error::Storage(object_store::Error::NotFound { .. })) => {}
                    places => self.remove(&file, places?).await?,
                }
            }
        }
        Ok(())
    }
}

/// The ids for each file: one tenant's, of one day.
fn by_file(old: &[OldEvent]) -> Vec<(TenantKey, Vec<i64>)> {
    let (mut files, mut rows, mut last) = (Vec::<(TenantKey, Vec<i64>)>::new(), 0, None);
    for event in old {
        let folder = Some((event.tenant, time_of(event.id) / DAY));
        match files.last_mut() {
            Some((_, ids)) if folder == last && rows < FILE_ROWS => ids.push(event.id),
            _ => {
                files.push((event.tenant_key, vec![event.id]));
                rows = 0;
            }
        }
        (rows, last) = (rows + 1 + event.webhooks, folder);
    }
    files
}
