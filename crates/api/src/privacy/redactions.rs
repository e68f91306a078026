//! Removing personal data from events, and keeping the proof of their delivery.

use carteiro_core::{EventId, JobKey, TenantId};
use carteiro_store::archive::Sought;
use carteiro_store::jobs::Task;
use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;

use crate::history::filters::{given, is_blank, optional_uuid, text};
use crate::jobs::bulk::{BulkInput, Started, both_one_tenant_and_all};
use crate::{Api, Caller, Error, Permission};

const ACTION: &str = "event.redact";
/// A shorter text would match by chance, and nothing brings the data back.
const SHORTEST_TEXT: usize = 6;

/// Give exactly one of `event_id`, `item_id` and `q`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewRedaction {
    /// A key or an alias. Give this or `all_tenants`.
    tenant_key: Option<String>,
    all_tenants: Option<bool>,
    #[schema(format = Uuid)]
    event_id: Option<String>,
    #[schema(max_length = 255)]
    item_id: Option<String>,
    /// Text in the decoded data, also of JSON inside a string, or in the item, the ordering key, a channel, a tag or Svix's
    /// `eventId`, in any letter case. Eight or more digits match a whole number, with or without `.`, `-`, `/` and spaces.
    #[schema(min_length = 6, max_length = 255)]
    q: Option<String>,
    /// Only counts.
    dry_run: Option<bool>,
}

impl NewRedaction {
    fn sought(&self) -> Result<Sought, Error> {
        let fields = [("event_id", &self.event_id), ("item_id", &self.item_id), ("q", &self.q)];
        if let Some((field, _)) = fields.into_iter().find(|(_, value)| is_blank(value)) {
            return Err(Error::invalid(
                field,
                "is empty: give exactly one of event_id, item_id and q, with a value",
                "está vazio: informe exatamente um entre event_id, item_id e q, com um valor",
            ));
        }
        let event_id = optional_uuid("event_id", given(&self.event_id))?;
        let item_id = text("item_id", given(&self.item_id).and(self.item_id.as_deref()))?;
        match (event_id, item_id, text("q", given(&self.q))?) {
            (Some(id), None, None) => Ok(Sought::Event(id)),
            (None, Some(id), None) => Ok(Sought::Item(id)),
            (None, None, Some(text)) if text.chars().count() >= SHORTEST_TEXT => Ok(Sought::Text(text)),
            (None, None, Some(_)) => Err(Error::invalid(
                "q",
                format!("must have {SHORTEST_TEXT} characters or more"),
                format!("deve ter {SHORTEST_TEXT} caracteres ou mais"),
            )),
            _ => Err(Error::invalid(
                "body",
                "must have exactly one of event_id, item_id and q",
                "deve ter exatamente um entre event_id, item_id e q",
            )),
        }
    }
}

impl Api {
    pub(crate) async fn start_redaction(&self, caller: &Caller, new: NewRedaction) -> Result<Started, Error> {
        caller.require(Permission::Operate)?;
        let sought = new.sought()?;
        let tenant = match (&new.tenant_key, new.all_tenants.unwrap_or_default()) {
            (Some(named), false) => Some(self.named_tenant(caller, named).await?),
            (None, true) if caller.tenant_id().is_none() => None,
            (None, false) => return Err(Error::required("tenant_key")),
            (_, true) => return Err(both_one_tenant_and_all()),
        };
        let (target, mut details) = match &sought {
            Sought::Event(id) => (Some(id.to_string()), json!({})),
            Sought::Item(_) => (None, json!({"item_id": "***"})),
            Sought::Text(_) => (None, json!({"q": "***"})),
        };
        if tenant.is_none() {
            details["all_tenants"] = true.into();
        }
        let input = BulkInput { dry_run: new.dry_run.unwrap_or_default(), ..BulkInput::default() };
        let mut filter = sought.clone().within(tenant.as_ref().map(|tenant| tenant.id));
        if let Some((tenant, event_id)) = filter.tenant.zip(filter.event_id) {
            let event = self.store().events().find(tenant, event_id).await?;
            filter.created_from = event.and_then(|event| event.id_unused_before());
        }
        let (since, task) = (filter.created_from, Task::Redaction { filter });
        let mut started = self.start_job(caller, task, (ACTION, target, details), &input).await?;
        if let Some(matched) = &mut started.matched {
            *matched += self.0.archive.count_to_redact(tenant.map(|tenant| tenant.tenant_key), &sought, since).await?;
        }
        Ok(started)
    }

    /// It is done in Postgres when this returns. The workers see to the archive, and to an attempt that is under way.
    pub async fn redact_event(&self, caller: &Caller, tenant: TenantId, event_id: EventId) -> Result<(), Error> {
        caller.require(Permission::Operate)?;
        let mut filter = Sought::Event(event_id).within(Some(tenant));
        // An earlier message with the same `eventId` is another message, and is left in the archive.
        filter.created_from = self.store().events().find(tenant, event_id).await?.map(|event| event.recorded_at());
        let (key, task) = (JobKey::random(), Task::Redaction { filter });
        self.store().jobs().create(key, &task, Some(0), &caller.did(ACTION, event_id, json!({"job_key": key}))).await?;
        self.0.sender.advance_job(key).await?;
        Ok(self.store().jobs().leave(key).await?)
    }
}
