//! Finding the files of a period.

use std::cmp::Reverse;
use std::ops::Range;

use carteiro_core::TenantKey;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStoreExt};

use crate::file::{self, DAY_MS, File};
use crate::{Error, Location};

const LISTS_AT_ONCE: usize = 16;

impl Location {
    /// Those that may hold an event of these times, of one tenant or of all. The one with the newest event is first.
    pub(crate) async fn files(&self, tenant: Option<TenantKey>, times: &Range<i64>) -> Result<Vec<File>, Error> {
        let list = |tenant| self.objects_of(tenant, times);
        let lists = stream::iter(self.tenants(tenant).await?).map(list).buffer_unordered(LISTS_AT_ONCE).boxed();
        Ok(newest_first(lists.try_concat().await?, times))
    }

    /// The one that is given, or else all that have files.
    pub(crate) async fn tenants(&self, given: Option<TenantKey>) -> Result<Vec<TenantKey>, Error> {
        if let Some(tenant) = given {
            return Ok(vec![tenant]);
        }
        let folders = self.objects.list_with_delimiter(None).await?.common_prefixes;
        Ok(folders.iter().filter_map(file::tenant_of).collect())
    }

    /// As it is now, or `None` if it is gone.
    pub(crate) async fn look_up(&self, path: &Path) -> Result<Option<File>, Error> {
        match self.objects.head(path).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            found => Ok(File::of(found?)),
        }
    }

    /// All that is in the tenant's folders of the days of these times.
    async fn objects_of(&self, tenant: TenantKey, times: &Range<i64>) -> Result<Vec<ObjectMeta>, Error> {
        if times.start / DAY_MS == (times.end - 1) / DAY_MS {
            return self.objects_in(file::folder_of_day(tenant, times.start)).await;
        }
        let folder = file::folder_of(tenant);
        let mut days = self.objects.list_with_delimiter(Some(&folder)).await?.common_prefixes;
        let all_days = days.len();
        days.retain(|day| file::day_of(day).is_some_and(|day| day.start < times.end && day.end > times.start));
        // One listing gives a thousand files to a request, where each day would take a request of its own.
        if days.len() == all_days {
            return self.objects_in(folder).await;
        }
        stream::iter(days).map(|day| self.objects_in(day)).buffer_unordered(LISTS_AT_ONCE).boxed().try_concat().await
    }

    /// At any depth.
    pub(crate) async fn objects_in(&self, folder: Path) -> Result<Vec<ObjectMeta>, Error> {
        Ok(self.objects.list(Some(&folder)).try_collect().await?)
    }
}

fn newest_first(objects: Vec<ObjectMeta>, times: &Range<i64>) -> Vec<File> {
    let mut files: Vec<_> = objects.into_iter().filter_map(File::of).filter(|file| file.may_hold(times)).collect();
    files.sort_by_key(|file| Reverse(file.last));
    files
}
