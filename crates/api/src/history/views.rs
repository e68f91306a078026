//! What the dashboard reads that no route gives.

use std::collections::HashMap;

use carteiro_core::{Attempt, EndpointKey, TenantKey, Webhook, WebhookId};
use carteiro_store::catalogue::EventType;
use carteiro_store::history::tally::Sums;
use carteiro_store::history::{EndpointLabel, FormerUrl, Match, Page, Paging, Rate, Stored};
use chrono::{DateTime, Utc};

use crate::actions::scan_error;
use crate::{Api, Caller, Error, Fault, Filters, Permission};

impl Api {
    /// Sums of attempts, by minute for the last two hours at least, and by hour before.
    pub async fn tallies(
        &self,
        caller: &Caller,
        tenant_key: Option<&str>,
        since: DateTime<Utc>,
    ) -> Result<Vec<(DateTime<Utc>, Sums)>, Error> {
        caller.require(Permission::Read)?;
        Ok(self.store().tallies().sums(self.list_scope(caller, tenant_key).await?, since).await?)
    }

    /// Of these endpoints, or of all: those that were attempted since then or are failing now, the worst first.
    pub async fn rates(
        &self,
        caller: &Caller,
        tenant_key: Option<&str>,
        keys: Option<&[EndpointKey]>,
        since: DateTime<Utc>,
    ) -> Result<Vec<Rate>, Error> {
        caller.require(Permission::Read)?;
        let tenant = self.list_scope(caller, tenant_key).await?;
        self.store().tallies().rates(tenant, keys, since, Paging::LARGEST.into()).await.map_err(scan_error)
    }

    /// As [`Api::webhooks`], with `q` read loosely, and with where each webhook holds it.
    pub async fn search_webhooks(
        &self,
        caller: &Caller,
        filters: &Filters,
        paging: Paging,
    ) -> Result<(Page<Stored<Webhook>>, Vec<Match>), Error> {
        caller.require(Permission::Read)?;
        let filter = self.filter(caller, filters).await?;
        let page = self.store().webhooks().search(&filter, paging).await.map_err(scan_error)?;
        let Some(text) = &filter.text else { return Ok((page, Vec::new())) };
        let ids: Vec<_> = page.data.iter().map(|webhook| webhook.id).collect();
        Ok((page, self.store().webhooks().matches(&ids, text).await.map_err(scan_error)?))
    }

    /// How many attempts its schedule still allows. `None` once it is finished.
    pub async fn attempts_left(&self, caller: &Caller, key: &str) -> Result<Option<usize>, Error> {
        let webhook = self.stored_webhook(caller, key).await?;
        if webhook.next_attempt_at.is_none() {
            return Ok(None);
        }
        let rules = &self.named_profile(&webhook.profile).await?.rules;
        Ok(Some(rules.schedule(&webhook.event_type).attempts_left(self.store().webhooks().step_of(&webhook).await?)))
    }

    /// When each of an endpoint's old secrets stops signing, the oldest first.
    pub async fn secret_overlaps(&self, caller: &Caller, key: &str) -> Result<Vec<DateTime<Utc>>, Error> {
        let endpoint = self.endpoint(caller, key).await?;
        let target = self.store().endpoints().target(endpoint.id).await?.ok_or(Fault::EndpointNotFound)?;
        Ok(target.credentials.as_ref().map(|it| it.secrets.overlaps(target.now())).unwrap_or_default())
    }

    /// The changes of URL since then, oldest first, of those endpoints that the caller can reach.
    pub async fn former_urls(
        &self,
        caller: &Caller,
        keys: &[EndpointKey],
        since: DateTime<Utc>,
    ) -> Result<Vec<FormerUrl>, Error> {
        caller.require(Permission::Audit)?;
        let keys = Vec::from_iter(self.endpoint_labels(caller, keys).await?.into_keys());
        Ok(caller.masked(self.store().endpoints().former_urls(&keys, since).await.map_err(scan_error)?))
    }

    /// The whole catalogue's, in alphabetical order.
    pub async fn event_type_names(&self, caller: &Caller) -> Result<Vec<String>, Error> {
        caller.require(Permission::ReadCatalogue)?;
        Ok(self.store().event_types().names(caller.feature_flags()).await?)
    }

    pub async fn event_types_named(&self, caller: &Caller, names: &[String]) -> Result<Vec<EventType>, Error> {
        caller.require(Permission::ReadCatalogue)?;
        Ok(self.store().event_types().named(names, caller.feature_flags()).await?)
    }

    /// Leaves out those that the caller cannot reach.
    pub async fn endpoint_labels(
        &self,
        caller: &Caller,
        keys: &[EndpointKey],
    ) -> Result<HashMap<EndpointKey, EndpointLabel>, Error> {
        caller.require(Permission::Read)?;
        Ok(caller.masked(self.store().endpoint_labels(caller.tenant_id(), keys).await?))
    }

    /// Leaves out those that the caller cannot reach.
    pub async fn tenant_names(&self, caller: &Caller, keys: &[TenantKey]) -> Result<HashMap<TenantKey, String>, Error> {
        caller.require(Permission::Read)?;
        Ok(self.store().tenant_names(caller.tenant_id(), keys).await?)
    }

    /// A page of them, newest first, each with the first bytes of its `request_body`.
    pub async fn latest_attempts(&self, caller: &Caller, key: &str, bytes: i32) -> Result<Vec<Attempt>, Error> {
        let stored = self.stored_webhook(caller, key).await?;
        Ok(caller.masked(self.store().attempts().latest(WebhookId(stored.id), Paging::LARGEST.into(), bytes).await?))
    }
}
