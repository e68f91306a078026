//! Finding archived rows.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use carteiro_core::{EventId, TenantKey, WebhookKey, event_type};
use carteiro_store::archive::Sought;
use carteiro_store::history::{ArchivedRow, Page, Paging};
use chrono::{DateTime, Utc};
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use tokio::time::timeout;

use crate::conditions::Conditions;
use crate::file::{ALL_TIME, File, folder_of, time_of};
use crate::reading::Place;
use crate::{Archive, Error, Location};

const TIMEOUT: Duration = Duration::from_secs(20);
const FILES_AT_ONCE: usize = 8;
const DEEPEST_ROW: usize = 100_000;
const PAGE_BYTES: usize = 16 << 20;

/// All that is given must hold.
#[derive(Default)]
pub struct Search {
    pub tenant: Option<TenantKey>,
    /// Included.
    pub from: Option<DateTime<Utc>>,
    /// Not included.
    pub until: Option<DateTime<Utc>>,
    pub event_id: Option<EventId>,
    pub webhook_key: Option<WebhookKey>,
    pub item_id: Option<String>,
    /// A name or a prefix.
    pub event_type: Option<String>,
}

impl Archive {
    /// Newest first. With no archive, the list is empty.
    pub async fn list(&self, search: &Search, paging: Paging) -> Result<Page<ArchivedRow>, Error> {
        let Some(location) = self.open().await? else { return Ok(paging.around(Vec::new(), None, 0)) };
        let millis = |time: Option<DateTime<Utc>>, otherwise| time.map_or(otherwise, |time| time.timestamp_millis());
        let until = millis(search.until, i64::MAX).min(time_of(paging.window().0) + 1);
        let mut conditions = Conditions::within(millis(search.from, 0)..until)
            .equal(&["event_id"], search.event_id)
            .equal(&["webhook_key"], search.webhook_key)
            .equal(&["item_id"], search.item_id.as_ref());
        if let Some(pattern) = search.event_type.clone() {
            conditions = conditions.and(&["event_type"], move |_, name| event_type::is_held_by(Some(&pattern), name));
        }
        self.in_time(|| location.page(search, &conditions, paging)).await
    }

    /// How many archived events a redaction would change, of one tenant or of all.
    pub async fn count_to_redact(&self, tenant: Option<TenantKey>, sought: &Sought) -> Result<u64, Error> {
        let mut conditions = Conditions::within(ALL_TIME).seeking(sought);
        // A redacted row keeps its id, and nothing else that could be sought.
        conditions.unredacted = matches!(sought, Sought::Event(_));
        self.count_events(tenant, &conditions).await
    }

    pub async fn has_event(&self, tenant: TenantKey, event_id: EventId) -> Result<bool, Error> {
        let conditions = Conditions::within(ALL_TIME).equal(&["event_id"], Some(event_id));
        Ok(self.count_events(Some(tenant), &conditions).await? > 0)
    }

    async fn count_events(&self, tenant: Option<TenantKey>, conditions: &Conditions) -> Result<u64, Error> {
        let Some(location) = self.open().await? else { return Ok(0) };
        let count = || async move {
            let folders = match tenant {
                Some(tenant) => vec![folder_of(tenant)],
                None => location.tenants().await?,
            };
            let mut total = 0;
            // One tenant at a time, since two may have the same `event_id`.
            for folder in folders {
                let seen = Mutex::new(HashSet::new());
                let is_new = move |row_id, id: &str| seen.lock().insert((time_of(row_id), id.to_owned()));
                let once_each = conditions.clone().and(&["event_id"], is_new);
                let mut scan = location.scan(location.files_under(vec![folder], &ALL_TIME).await?, &once_each);
                while let Some((_, places)) = scan.try_next().await? {
                    total += places.len() as u64;
                }
            }
            Ok(total)
        };
        self.in_time(count).await
    }

    /// An erasure may replace a file between its listing and its reading. The search then starts again.
    async fn in_time<T, Work: Future<Output = Result<T, Error>>>(&self, work: impl Fn() -> Work) -> Result<T, Error> {
        let turn = timeout(TIMEOUT, self.0.searches.acquire()).await;
        let _turn = turn.ok().and_then(Result::ok).ok_or(carteiro_store::Error::Busy)?;
        let tries = async {
            for _ in 0..3 {
                match work().await {
                    Err(Error::Storage(
                        object_store::Error::Precondition { .. } | object_store::Error::NotFound { .. },
                    )) => {}
                    ended => return ended,
                }
            }
            work().await
        };
        timeout(TIMEOUT, tries).await.map_err(|_| Error::TooBroad)?
    }
}

impl Location {
    /// The wanted rows of each file, in the order of the files.
    pub(crate) fn scan<'a>(
        &'a self,
        files: Vec<File>,
        conditions: &'a Conditions,
    ) -> BoxStream<'a, Result<(File, Vec<Place>), Error>> {
        let find = move |file: File| async move { self.find(&file, conditions).await.map(|places| (file, places)) };
        stream::iter(files).map(find).buffered(FILES_AT_ONCE).boxed()
    }

    async fn page(&self, search: &Search, conditions: &Conditions, paging: Paging) -> Result<Page<ArchivedRow>, Error> {
        let ((below, window), is_counted) = (paging.window(), matches!(paging, Paging::Numbered { .. }));
        let files = self.files(search.tenant, &conditions.times).await?;
        let (mut newest, mut total, mut scanned) = (Vec::<(Place, usize)>::new(), 0, 0);
        let mut scan = self.scan(files.clone(), conditions);
        while let Some((_, places)) = scan.try_next().await? {
            total += places.len() as u64;
            newest.extend(places.into_iter().filter(|place| place.row_id < below).map(|place| (place, scanned)));
            newest.sort_by_key(|(place, _)| -place.row_id);
            newest.truncate(window.end + 1);
            scanned += 1;
            let beyond = newest.get(window.end).zip(files.get(scanned));
            let is_full = !is_counted && beyond.is_some_and(|((place, _), next)| next.last < time_of(place.row_id));
            if newest.len() > DEEPEST_ROW {
                return Err(Error::TooBroad);
            } else if is_full || (search.webhook_key.is_some() && total > 0) {
                break;
            }
        }
        drop(scan);
        let wanted = newest.get(window.start..newest.len().min(window.end)).unwrap_or_default();
        let rows = self.rows_at(&files, wanted).await?;
        if is_counted && rows.len() < wanted.len() {
            return Err(Error::TooBroad);
        }
        let last = rows.last().filter(|_| window.start + rows.len() < newest.len()).map(|row| row.row_id);
        Ok(paging.around(rows, last, total))
    }

    /// The first of them, as far as a page's bytes allow. Each place is in the file that its number names.
    async fn rows_at(&self, files: &[File], wanted: &[(Place, usize)]) -> Result<Vec<ArchivedRow>, Error> {
        let (mut read, mut rows, mut bytes) = (BTreeMap::new(), Vec::new(), 0);
        for &(place, file) in wanted {
            if !read.contains_key(&(file, place.group, place.row)) {
                if bytes > PAGE_BYTES {
                    break;
                }
                let together = wanted.iter().filter(|(other, of)| (other.group, *of) == (place.group, file));
                let mut places: Vec<_> = together.map(|(place, _)| place.row).collect();
                places.sort_unstable();
                for (row, at) in self.rows(&files[file], place.group, places.clone()).await?.into_iter().zip(places) {
                    bytes += row.weight();
                    read.insert((file, place.group, at), row);
                }
            }
            rows.extend(read.remove(&(file, place.group, place.row)));
        }
        Ok(rows)
    }
}
