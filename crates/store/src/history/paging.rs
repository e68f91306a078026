//! Every list is in falling order of a `row_id`, and is read by page number or by cursor.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use base64::prelude::*;
use carteiro_core::TenantId;
use serde::{Serialize, Serializer};
use tokio_postgres::Row;

use crate::Error;
use carteiro_postgres::Pool;
use carteiro_postgres::{Binds, all};

#[derive(Debug, Clone, Copy)]
pub enum Paging {
    /// From 1. It counts the rows, and costs what it skips.
    Numbered { page: u32, size: u32 },
    /// It costs the same at any depth.
    Cursor { after: Option<Cursor>, size: u32 },
}

/// The place after a row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cursor(pub(super) i64);

#[derive(Debug, Clone, Serialize)]
pub struct Page<T> {
    pub data: Vec<T>,
    pub pagination: Pagination,
}

#[derive(Debug, Clone, Serialize)]
pub struct Pagination {
    /// Absent from a page by cursor.
    #[serde(flatten)]
    pub numbers: Option<PageNumbers>,
    pub rows_per_page: u32,
    pub next_cursor: Option<Cursor>,
}

#[derive(Debug, Clone, Serialize)]
pub struct PageNumbers {
    pub current_page: u32,
    pub next_page: Option<u32>,
    pub total_pages: u64,
    pub total_rows: u64,
}

/// What a list selects, and the expression that orders it.
pub(crate) struct Listing<'a> {
    pub columns: &'a str,
    pub from: &'a str,
    pub condition: String,
    pub id: &'a str,
}

impl Paging {
    pub const LARGEST: u32 = 100;
    pub const FIRST: Self = Self::Cursor { after: None, size: Self::LARGEST };

    fn size(self) -> u32 {
        let (Self::Numbered { size, .. } | Self::Cursor { size, .. }) = self;
        size.clamp(1, Self::LARGEST)
    }

    pub(super) fn offset(self) -> u64 {
        match self {
            Self::Numbered { page, .. } => u64::from(page.saturating_sub(1)) * u64::from(self.size()),
            Self::Cursor { .. } => 0,
        }
    }

    /// One more than the page holds, to learn whether another follows.
    pub(super) fn limit(self) -> u64 {
        u64::from(self.size()) + 1
    }

    pub(super) fn after(self) -> Option<Cursor> {
        match self {
            Self::Cursor { after, .. } => after,
            Self::Numbered { .. } => None,
        }
    }

    pub(crate) async fn list<T>(
        self,
        pool: &Pool,
        listing: Listing<'_>,
        binds: &Binds,
        read: impl Fn(&Row) -> Result<T, Error>,
    ) -> Result<Page<T>, Error> {
        self.list_of_tenant(pool, None, listing, binds, read).await
    }

    /// For a long table with an index on `(tenant_id, id)`, which this holds the planner to as `selection` does.
    pub(crate) async fn list_of_tenant<T>(
        self,
        pool: &Pool,
        tenant: Option<TenantId>,
        Listing { columns, from, condition, id }: Listing<'_>,
        binds: &Binds,
        read: impl Fn(&Row) -> Result<T, Error>,
    ) -> Result<Page<T>, Error> {
        let condition = all([Some(condition), tenant.map(|TenantId(id)| format!("tenant_id = ANY (ARRAY[{id}])"))]);
        let leading = if tenant.is_some() { "tenant_id DESC, " } else { "" };
        let rest = all([self.after().map(|Cursor(after)| format!("{id} < ({after})::bigint"))]);
        let (offset, limit) = (self.offset(), self.limit());
        let page = format!(
            "SELECT ({id})::bigint AS row_id, {columns} FROM {from} WHERE {condition} AND {rest}
             ORDER BY {leading}{id} DESC OFFSET {offset} LIMIT {limit}"
        );
        let count = format!("SELECT count(*) FROM {from} WHERE {condition}");
        self.page(binds.query(pool, &page).await?, binds.query(pool, &count), read).await
    }

    /// `count` runs only where the rows themselves do not tell the total.
    pub(super) async fn page<T>(
        self,
        mut rows: Vec<Row>,
        count: impl Future<Output = Result<Vec<Row>, Error>>,
        read: impl Fn(&Row) -> Result<T, Error>,
    ) -> Result<Page<T>, Error> {
        let (size, seen) = (self.size(), self.offset() + rows.len() as u64);
        let more = rows.len() > size as usize;
        rows.truncate(size as usize);
        let next_cursor = rows.last().filter(|_| more).map(|row| row.try_get("row_id").map(Cursor)).transpose()?;
        let numbers = match self {
            Self::Cursor { .. } => None,
            Self::Numbered { page, .. } => {
                let total_rows = if more || (rows.is_empty() && page > 1) { total(&count.await?)? } else { seen };
                Some(self.numbers(page, more, total_rows))
            }
        };
        let data = rows.iter().map(read).collect::<Result<_, _>>()?;
        Ok(Page { data, pagination: Pagination { numbers, rows_per_page: size, next_cursor } })
    }
}

pub(super) fn total(counts: &[Row]) -> Result<u64, Error> {
    counts.iter().map(|row| Ok(row.try_get::<_, i64>(0)?.unsigned_abs())).sum()
}

/// For a list that is not in Postgres.
impl Paging {
    /// The page is these places among the rows whose `row_id` is below the first value. One more row tells that another
    /// page follows.
    pub fn window(self) -> (i64, Range<usize>) {
        let offset = self.offset() as usize;
        (self.after().map_or(i64::MAX, |Cursor(after)| after), offset..offset + self.size() as usize)
    }

    /// `last` is the last `row_id` of a page that another follows.
    pub fn around<T>(self, data: Vec<T>, last: Option<i64>, total_rows: u64) -> Page<T> {
        let numbers = match self {
            Self::Cursor { .. } => None,
            Self::Numbered { page, .. } => Some(self.numbers(page, last.is_some(), total_rows)),
        };
        Page { data, pagination: Pagination { numbers, rows_per_page: self.size(), next_cursor: last.map(Cursor) } }
    }

    fn numbers(self, page: u32, more: bool, total_rows: u64) -> PageNumbers {
        let (next_page, total_pages) = (page.checked_add(1).filter(|_| more), total_rows.div_ceil(self.size().into()));
        PageNumbers { current_page: page, next_page, total_pages, total_rows }
    }
}

impl<T> Page<T> {
    pub fn map<U>(self, change: impl FnMut(T) -> U) -> Page<U> {
        Page { data: self.data.into_iter().map(change).collect(), pagination: self.pagination }
    }

    /// A list that is never longer than a page.
    pub fn whole(data: Vec<T>) -> Self {
        let total_rows = data.len() as u64;
        let numbers = PageNumbers { current_page: 1, next_page: None, total_pages: total_rows.min(1), total_rows };
        Self {
            data,
            pagination: Pagination { numbers: Some(numbers), rows_per_page: Paging::LARGEST, next_cursor: None },
        }
    }
}

/// The leading byte tells a cursor from other text of its length, and keeps it from starting with a dash.
const CURSOR_FORMAT: u8 = 0x71;

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&BASE64_URL_SAFE_NO_PAD.encode([&[CURSOR_FORMAT][..], &self.0.to_be_bytes()].concat()))
    }
}

impl FromStr for Cursor {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).map_err(drop)?;
        let id = bytes.strip_prefix(&[CURSOR_FORMAT]).and_then(|id| id.try_into().ok()).ok_or(())?;
        Ok(Self(i64::from_be_bytes(id)))
    }
}

impl Serialize for Cursor {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
