//! Svix's lists. An `iterator` is the id of the row to go on from, and one that starts with `-` goes back.

use carteiro_api::model::{MessageFilter, PageRequest};
use carteiro_core::svix::Ksuid;
use serde::Serialize;

use super::{Answer, Query, Refusal, ok};

const DEFAULT_LIMIT: usize = 50;
const HIGHEST_LIMIT: usize = 250;
/// A page also ends once its payloads take this much.
const PAGE_BYTES: usize = 8 << 20;

pub(crate) struct Paging<Position> {
    pub request: PageRequest<Position>,
    /// The rows are read in the opposite of the list's order.
    backwards: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct List<T> {
    data: Vec<T>,
    iterator: Option<String>,
    prev_iterator: Option<String>,
    done: bool,
}

/// One page's rows, in the list's order.
pub(crate) struct Page<Row> {
    pub rows: Vec<Row>,
    done: bool,
}

/// The order of a list.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    Ascending,
    Descending,
}

impl<Position> Paging<Position> {
    /// For a list that takes `order`. `position` reads an iterator.
    pub fn ordered(
        query: &Query,
        default: Order,
        position: impl FnOnce(&str) -> Option<Position>,
    ) -> Result<Self, Refusal> {
        let order = query.read("order", "ascending or descending", |text| match text {
            "ascending" => Some(Order::Ascending),
            "descending" => Some(Order::Descending),
            _ => None,
        })?;
        Self::new(query, order.unwrap_or(default), false, position)
    }

    /// For a list that is newest first. With `after` alone it starts at that time, and `prevIterator` leads on.
    pub fn newest_first(query: &Query, prefix: &str, filter: &MessageFilter) -> Result<Self, Refusal>
    where
        Position: From<Ksuid>,
    {
        let starts_backwards = filter.after.is_some() && filter.before.is_none();
        Self::new(query, Order::Descending, starts_backwards, |id| Ksuid::parse(prefix, id).map(Position::from))
    }

    fn new(
        query: &Query,
        order: Order,
        starts_backwards: bool,
        position: impl FnOnce(&str) -> Option<Position>,
    ) -> Result<Self, Refusal> {
        let expected = format!("from 1 to {HIGHEST_LIMIT}");
        let limit = query.number("limit", &expected, |limit| (1..=HIGHEST_LIMIT).contains(limit))?;
        let iterator = query.read("iterator", "one that this list gave", |text| {
            Some((position(text.strip_prefix('-').unwrap_or(text))?, text.starts_with('-')))
        })?;
        let (start_after, backwards) = match iterator {
            Some((start, backwards)) => (Some(start), backwards),
            None => (None, starts_backwards),
        };
        let ascending = if backwards { order == Order::Descending } else { order == Order::Ascending };
        Ok(Self { request: PageRequest { start_after, ascending, limit: limit.unwrap_or(DEFAULT_LIMIT) }, backwards })
    }

    /// From the rows that were read for the request. `bytes` is the size of a row's payload.
    pub fn page<Row>(&self, mut rows: Vec<Row>, bytes: impl Fn(&Row) -> usize) -> Page<Row> {
        let (mut count, mut total_bytes) = (0, 0);
        while count < rows.len().min(self.request.limit) && total_bytes < PAGE_BYTES {
            total_bytes += bytes(&rows[count]);
            count += 1;
        }
        let done = count == rows.len();
        rows.truncate(count);
        if self.backwards {
            rows.reverse();
        }
        Page { rows, done }
    }

    /// From all the rows of a short list.
    pub fn page_of_all<Row>(&self, mut rows: Vec<Row>, position: impl Fn(&Row) -> Position) -> Page<Row>
    where
        Position: Ord,
    {
        let PageRequest { start_after, ascending, .. } = &self.request;
        let order = |this: &Position, that: &Position| if *ascending { this.cmp(that) } else { that.cmp(this) };
        rows.retain(|row| start_after.as_ref().is_none_or(|start| order(&position(row), start).is_gt()));
        rows.sort_by(|this, that| order(&position(this), &position(that)));
        self.page(rows, |_| 0)
    }
}

impl<Row> Page<Row> {
    pub fn answer<'a, T: Serialize>(&'a self, id: impl Fn(&Row) -> String, show: impl Fn(&'a Row) -> T) -> Answer {
        ok(List {
            data: self.rows.iter().map(show).collect(),
            iterator: self.rows.last().map(&id),
            prev_iterator: self.rows.first().map(|row| format!("-{}", id(row))),
            done: self.done,
        })
    }
}
