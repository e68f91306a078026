//! Replays, cancellations and backfills: from what a caller chose, to the task of a job.

use carteiro_core::limits::too_many;
use carteiro_core::{JobKey, Status, WebhookKey};
use carteiro_store::history::Filter;
use carteiro_store::jobs::Task;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::actions::check_prose;
use crate::history::filters::{given, uuid};
use crate::{Api, Caller, Error, Fault, Filters, Permission};

pub(super) const MOST_KEYS: usize = 1000;

/// Which webhooks to replay or cancel, and how.
#[derive(Debug, Clone, Default)]
pub struct BulkInput {
    pub filters: Filters,
    pub webhook_keys: Option<Vec<String>>,
    pub all_tenants: bool,
    /// Only counts.
    pub dry_run: bool,
    /// Answers when the job is done, with its count.
    pub wait: bool,
    /// For a replay: leaves test events out.
    pub without_tests: bool,
    /// For a replay: gives each one attempt now, and not its whole schedule again.
    pub once: bool,
    /// For a cancellation.
    pub withdraw: bool,
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewBackfill {
    /// Such as `2026-05-05T13:22:01`, UTC unless it has an offset, or a date. Included.
    pub created_after: String,
    /// In the same forms. Includes the whole second, minute or day that it names.
    pub created_before: Option<String>,
    /// A type, or a prefix such as `payment.*`.
    pub event_type: Option<String>,
    /// Only counts.
    pub dry_run: Option<bool>,
}

/// A dry run has no job, and a job that is not waited for has no count yet.
#[derive(Debug, Clone, Copy)]
pub struct Started {
    pub job_key: Option<JobKey>,
    pub matched: Option<u64>,
}

impl Api {
    pub async fn start_replay(&self, caller: &Caller, input: BulkInput) -> Result<Started, Error> {
        let mut filter = self.chosen(caller, &input).await?;
        if filter.statuses.is_empty() && filter.webhook_keys.is_none() {
            filter.statuses = vec![Status::Failed, Status::PendingShipment];
        }
        let details = audit_details(&filter, &input);
        let task = Task::Replay { filter, without_tests: input.without_tests, once: input.once };
        self.start_job(caller, task, ("webhook.replay", None, details), &input).await
    }

    pub async fn start_cancellation(&self, caller: &Caller, input: BulkInput) -> Result<Started, Error> {
        caller.require(if input.withdraw { Permission::Operate } else { Permission::Administer })?;
        input.reason.as_deref().map_or(Ok(()), |reason| check_prose("reason", reason))?;
        let mut filter = self.chosen(caller, &input).await?;
        let details = audit_details(&filter, &input);
        if !input.withdraw {
            if filter.statuses.is_empty() {
                filter.statuses = vec![Status::OnQueue, Status::PendingShipment];
            }
            return self
                .start_job(caller, Task::Cancellation { filter }, ("webhook.cancel", None, details), &input)
                .await;
        }
        if let Some(field) = filter.endpoint_key.map(|_| "endpoint_key").or(filter.statuses.first().map(|_| "status")) {
            return Err(Error::invalid(
                field,
                "cannot be given with withdraw, which chooses whole events",
                "não pode ser informado junto com withdraw, que escolhe eventos inteiros",
            ));
        }
        self.start_job(caller, Task::Withdrawal { filter }, ("event.withdraw", None, details), &input).await
    }

    pub async fn start_backfill(&self, caller: &Caller, key: &str, new: NewBackfill) -> Result<Started, Error> {
        caller.require(Permission::Administer)?;
        let (endpoint, NewBackfill { created_after, created_before, event_type, dry_run }) =
            (self.endpoint(caller, key).await?, new);
        let filters = Filters { created_after: Some(created_after), created_before, event_type, ..Filters::default() };
        given(&filters.created_after).ok_or_else(|| Error::required("created_after"))?;
        filters.refuse_empty(caller)?;
        let filter = Filter { tenant: Some(endpoint.tenant_id), ..self.filter(caller, &filters).await? };
        let input = BulkInput { dry_run: dry_run.unwrap_or_default(), ..BulkInput::default() };
        let audit = ("endpoint.backfill", Some(endpoint.endpoint_key.to_string()), audit_details(&filter, &input));
        self.start_job(caller, Task::Backfill { filter, endpoint: endpoint.id }, audit, &input).await
    }

    async fn chosen(&self, caller: &Caller, input: &BulkInput) -> Result<Filter, Error> {
        caller.require(if input.all_tenants { Permission::Operate } else { Permission::Replay })?;
        input.filters.refuse_empty(caller)?;
        let mut filter = self.filter(caller, &input.filters).await?;
        if let Some(keys) = &input.webhook_keys {
            filter.webhook_keys = Some(self.reachable_keys(caller, keys).await?);
        }
        match (filter.tenant, input.all_tenants) {
            (None, false) => Err(Error::required("tenant_key")),
            (Some(_), true) => Err(both_one_tenant_and_all()),
            (None, true) if filter_details(&filter).next().is_none() => Err(Error::invalid(
                "all_tenants",
                "needs at least one filter, such as created_after or event_type",
                "exige pelo menos um filtro, como created_after ou event_type",
            )),
            _ => Ok(filter),
        }
    }

    async fn reachable_keys(&self, caller: &Caller, keys: &[String]) -> Result<Vec<WebhookKey>, Error> {
        if keys.len() > MOST_KEYS {
            return Err(too_many("webhook_keys", MOST_KEYS).into());
        }
        let parsed = keys.iter().enumerate().map(|(index, key)| uuid(&format!("webhook_keys[{index}]"), key));
        let keys = parsed.collect::<Result<Vec<_>, _>>()?;
        match caller.tenant_id() {
            Some(own) if self.store().webhooks().any_of_another_tenant(&keys, own).await? => {
                Err(Fault::OtherTenant.into())
            }
            _ => Ok(keys),
        }
    }
}

pub(crate) fn both_one_tenant_and_all() -> Error {
    Error::invalid("all_tenants", "cannot be given with tenant_key", "não pode ser informado junto com tenant_key")
}

fn audit_details(filter: &Filter, input: &BulkInput) -> Value {
    let more = [
        ("all_tenants", input.all_tenants.then_some(json!(true))),
        ("reason", given(&input.reason).map(|it| json!(it))),
    ];
    let more = more.into_iter().filter_map(|(name, value)| Some((name, value?)));
    filter_details(filter).chain(more).collect()
}

/// `q` and `item_id` may be personal data that an erasure must not leave behind, so only their use is noted.
fn filter_details(filter: &Filter) -> impl Iterator<Item = (&'static str, Value)> {
    let details = [
        ("status", Some(&filter.statuses).filter(|statuses| !statuses.is_empty()).map(|statuses| json!(statuses))),
        ("event_type", filter.event_type.as_ref().map(|name| json!(name))),
        ("created_after", filter.created_from.map(|time| json!(time))),
        ("created_before", filter.created_until.map(|time| json!(time - chrono::TimeDelta::seconds(1)))),
        ("endpoint_key", filter.endpoint_key.map(|key| json!(key))),
        ("event_id", filter.event_id.map(|id| json!(id))),
        ("client_id", filter.client_id.map(|id| json!(id))),
        ("item_id", filter.item_id.as_ref().map(|_| json!("***"))),
        ("q", filter.text.as_ref().map(|_| json!("***"))),
        ("webhook_keys", filter.webhook_keys.as_ref().map(|keys| json!(keys))),
    ];
    details.into_iter().filter_map(|(name, value)| Some((name, value?)))
}
