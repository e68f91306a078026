//! Lists go by cursor, which counts nothing and so costs the same in any history.

use carteiro_core::Invalid;
use carteiro_store::history::{Pagination, Paging};

use crate::visit::Visit;

const ROWS: u32 = 50;

#[derive(Default)]
pub(super) struct Pages {
    pub first: Option<String>,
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
        Self {
            first: v.query.get("cursor").map(|_| v.address_with("cursor", "")),
            next: pagination.next_cursor.map(|cursor| v.address_with("cursor", cursor)),
        }
    }
}
