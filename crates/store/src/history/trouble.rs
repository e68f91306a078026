//! What is wrong at an endpoint, where its own row does not say: a template that fails, and webhooks that pile up.

use carteiro_core::{Attempt, EndpointId, EndpointKey, TenantId};
use carteiro_postgres::{Binds, all};

use super::{Listing, Page, Paging, attempts};
use crate::endpoints::shown::{self, Endpoint};
use crate::queue::writes::waits_for;
use crate::{Error, subjects};

/// A count of waiting webhooks stops here.
pub const MOST_WAITING_COUNTED: i64 = 10_000;

/// What follows `SELECT` for the latest attempt at the endpoint `p`. No index has an endpoint's attempts by time, so it looks
/// at the last webhooks that were made while the endpoint was enabled, and at the first on its queue.
const FROM_LATEST_ATTEMPT: &str = "
    FROM ((SELECT id FROM carteiro.webhooks
           WHERE endpoint_id = ANY (ARRAY[p.id])
             AND id < carteiro.first_id_at(coalesce(p.disabled_at, (SELECT now())) + interval '1 millisecond')
           ORDER BY endpoint_id DESC, id DESC LIMIT 20)
          UNION (SELECT webhook_id FROM carteiro.queue WHERE endpoint_id = p.id ORDER BY replayed, due_at LIMIT 20)) recent,
         LATERAL (SELECT * FROM carteiro.attempts WHERE webhook_id = recent.id ORDER BY number DESC LIMIT 1) a
    ORDER BY a.started_at DESC LIMIT 1";

/// A condition on `endpoints p`. Such a failure says nothing of the receiver, and so leaves `failing_since` alone.
pub(super) fn template_fails() -> String {
    format!("(p.template IS NOT NULL AND (SELECT a.stage = 'template' {FROM_LATEST_ATTEMPT}) IS TRUE)")
}

/// How many rows of `queue q` meet the condition, up to the limit.
pub(super) fn count_waiting(condition: &str) -> String {
    format!(
        "(SELECT count(*) FROM (SELECT FROM carteiro.queue q WHERE {condition} LIMIT {MOST_WAITING_COUNTED}) waiting)"
    )
}

impl subjects::Endpoints<'_> {
    /// Those whose latest attempt failed, at the receiver or in the template.
    pub async fn list_failing(self, tenant: Option<TenantId>, paging: Paging) -> Result<Page<Endpoint>, Error> {
        let mut binds = Binds::default();
        let is_failing = format!("p.deleted_at IS NULL AND (p.failing_since IS NOT NULL OR {})", template_fails());
        let condition = all([binds.equal("p.tenant_id", tenant), Some(is_failing)]);
        let listing = Listing { columns: shown::COLUMNS, from: "carteiro.endpoints p", condition, id: "p.id" };
        paging.list(&self.history, listing, &binds, |row| shown::read(&self.keyring, row)).await
    }

    pub async fn latest_attempt(self, endpoint: EndpointId) -> Result<Option<Attempt>, Error> {
        let sql = format!(
            "SELECT latest.* FROM carteiro.endpoints p, LATERAL (SELECT {} {FROM_LATEST_ATTEMPT}) latest WHERE p.id = $1",
            attempts::COLUMNS
        );
        self.management.query_opt(&sql, &[&endpoint]).await?.as_ref().map(attempts::read).transpose()
    }

    /// How many webhooks wait behind the head of their series. A tenant or an endpoint that is not given is any.
    pub async fn count_behind(self, tenant: Option<TenantId>, endpoint: Option<EndpointKey>) -> Result<i64, Error> {
        let mut binds = Binds::default();
        let chosen = all([binds.equal("p.tenant_id", tenant), binds.equal("p.endpoint_key", endpoint)]);
        let is_behind = "q.sequence > (SELECT head FROM carteiro.series WHERE id = q.series)";
        let behind = count_waiting(&format!("{} AND {is_behind}", waits_for("p.id")));
        let sql =
            format!("SELECT coalesce(sum({behind}), 0)::bigint FROM carteiro.endpoints p WHERE p.ordered AND {chosen}");
        Ok(binds.query(&self.history, &sql).await?.pop().ok_or(Error::Unexpected("no count"))?.try_get(0)?)
    }
}
