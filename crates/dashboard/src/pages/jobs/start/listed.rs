//! Webhooks that a job is given one by one: those that were ticked, or those that a search found which a job could not
//! repeat. The page lists them, and its form names each, so the job takes those and no other.

use carteiro_api::Filters;
use carteiro_core::{Invalid, WebhookKey};

use super::work::Work;
use crate::forms::filters::PageFilters;
use crate::pages::webhooks::list::Row;
use crate::request::fields::Fields;
use crate::request::viewer::Viewer;
use crate::response::problem::Problem;

/// As many as the API takes.
const MOST_KEYS: usize = 1000;
const MOST_ROWS: usize = 50;

pub(super) struct Listed {
    pub keys: Vec<WebhookKey>,
    /// The first of them.
    pub rows: Vec<Row>,
}

/// Whether the address, or the form that confirms it, is about ticked rows.
pub(super) fn is_ticked(v: &Viewer) -> bool {
    v.query.get("ticked").or(v.form.get("ticked")).is_some()
}

impl Listed {
    pub async fn find(v: &Viewer, work: Work, filters: &PageFilters) -> Result<Self, Problem> {
        let (search, ticked) = if is_ticked(v) {
            (Filters { tenant_key: v.tenant_key(), ..Filters::default() }, Some(keys_in(&v.query)?))
        } else {
            (Filters { status: work.statuses(filters.text("status")), ..filters.for_list() }, None)
        };
        let Some(mut found) = v.api.all_found(v.caller(), &search, ticked, MOST_KEYS).await? else {
            let (field, most) =
                (if filters.text("q").is_empty() { "ordering_key" } else { "q" }, v.language.number(MOST_KEYS as i64));
            let english = format!("finds more than {most} webhooks. Narrow the dates, and take one part at a time");
            let portuguese =
                format!("encontra mais de {most} webhooks. Restrinja as datas e faça uma parte de cada vez");
            return Err(Invalid::new(field, english, portuguese).into());
        };
        let keys = found.iter().map(|webhook| webhook.webhook_key).collect();
        found.truncate(MOST_ROWS);
        Ok(Self { keys, rows: Row::of(v, found, Vec::new()).await? })
    }

    pub fn confirmed(v: &Viewer) -> Result<Self, Problem> {
        Ok(Self { keys: keys_in(&v.form)?, rows: Vec::new() })
    }
}

fn keys_in(fields: &Fields) -> Result<Vec<WebhookKey>, Invalid> {
    let not_a_key = |_| Invalid::new("webhook_key", "must be a UUID", "deve ser um UUID");
    fields.all("webhook_key").into_iter().map(|key| key.parse().map_err(not_a_key)).collect()
}
