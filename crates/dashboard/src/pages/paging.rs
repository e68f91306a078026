//! Lists go by cursor, which counts nothing and so costs the same in any history. A cursor leads only forwards, so the
//! address also keeps those of the pages before.

use carteiro_api::model::{Pagination, Paging};
use carteiro_core::Invalid;

use crate::request::visit::Visit;

const ROWS: u32 = 50;
/// Further back than this, the way leads to the first page.
const REMEMBERED: usize = 40;
/// The first page, among the cursors.
const START: &str = "0";

#[derive(Default)]
pub(crate) struct Pages {
    /// Where that is not the previous one.
    pub first: Option<String>,
    pub previous: Option<String>,
    pub next: Option<String>,
}

impl Pages {
    pub fn wanted(v: &Visit) -> Result<Paging, Invalid> {
        let cut = |()| {
            Invalid::new("cursor", "is not whole: copy the full address", "está incompleto: copie o endereço todo")
        };
        Ok(Paging::Cursor { after: v.query.get("cursor").map(str::parse).transpose().map_err(cut)?, size: ROWS })
    }

    pub fn around(v: &Visit, pagination: &Pagination) -> Self {
        let link = |cursor: &str, before: &[&str]| {
            let (cursor, before) = (if cursor == START { "" } else { cursor }, before.join("."));
            v.query.clone().without(&["lang"]).with("cursor", cursor).with("before", before).at(&v.path)
        };
        let here = v.query.get("cursor");
        let before: Vec<_> = v.query.text("before").split('.').filter(|it| here.is_some() && !it.is_empty()).collect();
        let trail = [&before[before.len().saturating_sub(REMEMBERED)..], &[here.unwrap_or(START)]].concat();
        Self {
            first: here.filter(|_| before != [START]).map(|_| link(START, &[])),
            previous: before.split_last().map(|(last, rest)| link(last, rest)),
            next: pagination.next_cursor.map(|cursor| link(&cursor.to_string(), &trail)),
        }
    }

    /// The wanted page of a list that is all in memory. Past its end, that is the last.
    pub fn of_whole<'a, T>(v: &Visit, all: &'a [T], rows: usize) -> (&'a [T], Self) {
        let last = all.len().div_ceil(rows).max(1);
        let page = v.query.text("page").parse().unwrap_or(1_usize).clamp(1, last);
        let link = |page: usize| v.address_with("page", page);
        let (previous, next) = ((page > 1).then(|| link(page - 1)), (page < last).then(|| link(page + 1)));
        (
            all.chunks(rows).nth(page - 1).unwrap_or_default(),
            Self { first: (page > 2).then(|| link(1)), previous, next },
        )
    }

    pub fn is_later(&self) -> bool {
        self.first.is_some() || self.previous.is_some()
    }
}
