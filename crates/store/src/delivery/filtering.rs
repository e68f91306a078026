//! Running filters. Events of all tenants are routed together, so each publisher first runs its own tenant's filters,
//! and routing finds the verdicts ready.

use carteiro_core::{Document, NewEvent, Verdict};

use super::directory::{EndpointRow, TenantCopy};
use super::routes::subscribed;
use crate::{Error, Store, column};

/// Costs are in bytes of data walked. This much takes under a millisecond.
const LIGHT: usize = 16 << 10;
/// The most for one turn, unless a single filter costs more.
const TURN: usize = 1 << 20;
/// What parsing a byte of a filter costs.
const PARSING: usize = 8;

impl Store {
    /// It asks Postgres nothing, but for a large event whose tenant is not in memory, which routing would read anyway.
    pub async fn run_filters(&self, events: &mut [NewEvent]) -> Result<(), Error> {
        let (mut bytes, mut since_yield) = (events.iter().map(|new| new.event.data.as_str().len()).sum::<usize>(), 0);
        for new in events {
            let tenant = match self.directory.get(&new.tenant) {
                None if bytes > LIGHT => {
                    let names = &[&new.tenant];
                    let mut copies =
                        self.delivery.run(|db| async move { self.read_tenants(&*db, names).await }).await?;
                    self.directory.keep(&copies);
                    // One read only: routing reads the other tenants of a batch all at once.
                    bytes = 0;
                    copies.remove(&new.tenant)
                }
                known => known,
            };
            if let Some(tenant) = tenant.filter(|tenant| tenant.endpoints.iter().any(|one| one.row.filter.is_some())) {
                since_yield += self.judge(&tenant, new).await?;
            }
            if since_yield > LIGHT {
                since_yield = 0;
                tokio::task::yield_now().await;
            }
        }
        Ok(())
    }

    /// Gives the cost.
    async fn judge(&self, tenant: &TenantCopy, new: &mut NewEvent) -> Result<usize, Error> {
        let filters: Vec<_> =
            subscribed(tenant, new).filter_map(|one| Some((one.row.id, one.row.filter.clone()?))).collect();
        let each = new.event.data.as_str().len()
            + filters.iter().map(|(_, it)| it.unparsed_bytes()).max().unwrap_or(0) * PARSING;
        let cost = each * filters.len();
        new.verdicts.clear();
        for some in filters.chunks((TURN / each.max(1)).max(1)) {
            let (some, data) = (some.to_vec(), new.event.data.clone());
            let run = move || {
                let document = Document::of(&data);
                column(some, |(endpoint, filter)| Verdict {
                    endpoint,
                    matches: filter.matches(&document),
                    filter: filter.json,
                })
            };
            new.verdicts.extend(if cost <= LIGHT { run() } else { self.in_turn(tenant.id, run).await? });
        }
        Ok(cost)
    }
}

/// A filter with no verdict, as one that has just changed, is run here.
pub(super) fn passes<'a>(row: &EndpointRow, new: &'a NewEvent, document: &mut Option<Document<'a>>) -> bool {
    let Some(filter) = &row.filter else { return true };
    match new.verdicts.iter().find(|verdict| verdict.endpoint == row.id && verdict.filter == filter.json) {
        Some(verdict) => verdict.matches,
        None => filter.matches(document.get_or_insert_with(|| Document::of(&new.event.data))),
    }
}
