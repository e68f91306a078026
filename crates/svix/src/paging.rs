//! Svix's lists. An `iterator` is the id of the row to go on from, and one that starts with `-` goes back.

use carteiro_api::model::{Narrowing, Stretch};
use carteiro_core::svix::Ksuid;
use serde::Serialize;

use crate::call::{Answer, ok};
use crate::query::Query;
use crate::refusal::Refusal;

/// A page also ends once its payloads take this much.
const PAGE_BYTES: usize = 8 << 20;

pub(crate) struct Paging<Place> {
    pub stretch: Stretch<Place>,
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

impl<Place> Paging<Place> {
    /// For a list that takes `order`.
    pub fn ordered(query: &Query, ascending: bool, place: impl FnOnce(&str) -> Option<Place>) -> Result<Self, Refusal> {
        let order = |text: &str| ["descending", "ascending"].contains(&text).then_some(text == "ascending");
        Self::new(query, query.read("order", "ascending or descending", order)?.unwrap_or(ascending), false, place)
    }

    /// For a list that is newest first. With `after` alone it starts at that time, and `prevIterator` leads on.
    pub fn in_time(query: &Query, prefix: &str, narrowing: &Narrowing) -> Result<Self, Refusal>
    where
        Place: From<Ksuid>,
    {
        let from_after = narrowing.after.is_some() && narrowing.before.is_none();
        Self::new(query, false, from_after, |id| Ksuid::parse(prefix, id).map(Place::from))
    }

    fn new(
        query: &Query,
        ascending: bool,
        backwards: bool,
        place: impl FnOnce(&str) -> Option<Place>,
    ) -> Result<Self, Refusal> {
        let limit = query.number("limit", "from 1 to 250", |limit| (1..=250).contains(limit))?.unwrap_or(50);
        let iterator = query.read("iterator", "one that this list gave", |text| {
            Some((place(text.strip_prefix('-').unwrap_or(text))?, text.starts_with('-')))
        })?;
        let backwards = iterator.as_ref().map_or(backwards, |(_, backwards)| *backwards);
        let past = iterator.map(|(place, _)| place);
        Ok(Self { stretch: Stretch { past, ascending: ascending != backwards, limit }, backwards })
    }

    /// From the rows of the stretch.
    pub fn page<Row>(&self, mut rows: Vec<Row>, bytes: impl Fn(&Row) -> usize) -> Page<Row> {
        let mut total = 0;
        let fit = rows.iter().take(self.stretch.limit).take_while(|row| {
            let fits = total < PAGE_BYTES;
            total += bytes(row);
            fits
        });
        let fit = fit.count();
        let done = fit == rows.len();
        rows.truncate(fit);
        if self.backwards {
            rows.reverse();
        }
        Page { rows, done }
    }

    /// From all the rows of a short list.
    pub fn page_of_all<Row>(&self, mut rows: Vec<Row>, place: impl Fn(&Row) -> Place) -> Page<Row>
    where
        Place: Ord,
    {
        let Stretch { past, ascending, .. } = &self.stretch;
        let order = |this: &Place, that: &Place| if *ascending { this.cmp(that) } else { that.cmp(this) };
        rows.retain(|row| past.as_ref().is_none_or(|past| order(&place(row), past).is_gt()));
        rows.sort_by(|this, that| order(&place(this), &place(that)));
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
