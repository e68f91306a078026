use carteiro_core::{EventData, Invalid, event_type};
use carteiro_store::catalogue::{EventType, EventTypeFields};
use carteiro_store::history::{Page, Paging};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::actions::{changed, check_prose, present, scan_error};
use crate::{Api, Caller, Error, Fault, Permission};

/// A page holds a hundred.
const EXAMPLE_BYTES: usize = 64 << 10;

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewEventType {
    #[schema(min_length = 1, max_length = 255)]
    pub name: String,
    #[schema(max_length = 2000)]
    pub description: String,
    /// An `event_data` of this type, up to 64 KiB.
    #[schema(value_type = Option<Object>)]
    pub example: Option<Box<RawValue>>,
    /// What a receiver should do about it.
    #[schema(max_length = 2000)]
    pub recommended_action: Option<String>,
}

/// Null removes the example or the recommended action.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct EventTypeChange {
    #[schema(max_length = 2000)]
    pub description: Option<String>,
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<Object>)]
    pub example: Option<Option<Box<RawValue>>>,
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<String>, max_length = 2000)]
    pub recommended_action: Option<Option<String>>,
}

impl Api {
    pub async fn event_types(&self, caller: &Caller, paging: Paging) -> Result<Page<EventType>, Error> {
        caller.require(Permission::ReadCatalogue)?;
        self.store().event_types().list(caller.feature_flags(), paging).await.map_err(scan_error)
    }

    pub(crate) async fn event_type(&self, caller: &Caller, name: &str) -> Result<EventType, Error> {
        caller.require(Permission::ReadCatalogue)?;
        Ok(self
            .store()
            .event_types()
            .find(possible(name)?, caller.feature_flags())
            .await?
            .ok_or(Fault::EventTypeNotFound)?)
    }

    pub(crate) async fn create_event_type(&self, caller: &Caller, new: NewEventType) -> Result<EventType, Error> {
        caller.require(Permission::Operate)?;
        let NewEventType { name, description, example, recommended_action } = new;
        event_type::check("name", &name)?;
        let fields = checked(EventTypeChange {
            description: Some(description),
            example: Some(example),
            recommended_action: Some(recommended_action),
        })?;
        let audit = caller.did("event_type.create", &name, json!({}));
        self.store().event_types().create(&name, &fields, &audit).await?.ok_or_else(|| Fault::Taken.with(&[&"name"]))
    }

    pub(crate) async fn update_event_type(
        &self,
        caller: &Caller,
        name: &str,
        change: EventTypeChange,
    ) -> Result<EventType, Error> {
        caller.require(Permission::Operate)?;
        let details = changed(&[
            ("description", change.description.is_some()),
            ("example", change.example.is_some()),
            ("recommended_action", change.recommended_action.is_some()),
        ]);
        let (fields, audit) = (checked(change)?, caller.did("event_type.update", name, details));
        Ok(self
            .store()
            .event_types()
            .update(possible(name)?, &fields, &audit)
            .await?
            .ok_or(Fault::EventTypeNotFound)?)
    }

    pub(crate) async fn delete_event_type(&self, caller: &Caller, name: &str) -> Result<(), Error> {
        caller.require(Permission::Operate)?;
        let audit = caller.did("event_type.delete", name, json!({}));
        if self.store().event_types().delete(possible(name)?, &audit).await? {
            Ok(())
        } else {
            Err(Fault::EventTypeNotFound.into())
        }
    }
}

fn possible(name: &str) -> Result<&str, Fault> {
    event_type::check("name", name).map(|()| name).map_err(|_| Fault::EventTypeNotFound)
}

fn checked(
    EventTypeChange { description, example, recommended_action }: EventTypeChange,
) -> Result<EventTypeFields, Invalid> {
    check_prose("description", description.as_deref().unwrap_or_default())?;
    check_prose("recommended_action", recommended_action.as_ref().and_then(Option::as_deref).unwrap_or_default())?;
    if let Some(Some(example)) = &example {
        if example.get().len() > EXAMPLE_BYTES {
            return Err(Invalid::new("example", "must be at most 64 KiB", "deve ter no máximo 64 KiB"));
        }
        EventData::parse(example).map_err(|invalid| Invalid::new("example", invalid.english, invalid.portuguese))?;
    }
    Ok(EventTypeFields { description, example, recommended_action })
}
