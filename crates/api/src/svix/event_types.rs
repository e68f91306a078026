use carteiro_core::event_type;
use carteiro_store::catalogue::EventTypeFields;
use carteiro_store::svix::{PageRequest, SvixEventType, TypeFilter};
use serde_json::Value;

use super::SvixCaller;
use crate::actions::check_prose;
use crate::catalogue::event_types::{EventTypeChange, NewEventType};
use crate::{Api, Caller, Error, Fault, Permission};

impl Api {
    pub async fn svix_event_types(
        &self,
        svix_caller: &SvixCaller,
        filter: TypeFilter,
        page: &PageRequest<String>,
    ) -> Result<Vec<SvixEventType>, Error> {
        svix_caller.caller.require(Permission::ReadCatalogue)?;
        let feature_flags = svix_caller.caller.feature_flags().map(<[String]>::to_vec);
        Ok(self.store().svix().list_event_types(&TypeFilter { feature_flags, ..filter }, page).await?)
    }

    /// Refuses the name or the description that saving would refuse.
    pub fn check_event_type(&self, name: &str, fields: &EventTypeFields) -> Result<(), Error> {
        event_type::check("name", name)?;
        Ok(check_prose("description", fields.description.as_deref().unwrap_or_default())?)
    }

    pub async fn save_event_type(
        &self,
        caller: &Caller,
        name: &str,
        is_new: bool,
        EventTypeFields { description, example, .. }: EventTypeFields,
        notes: &Value,
    ) -> Result<SvixEventType, Error> {
        if is_new {
            let (description, example) = (description.unwrap_or_default(), example.flatten());
            let new = NewEventType { name: name.to_owned(), description, example, recommended_action: None };
            self.create_event_type(caller, new).await?;
        } else {
            self.update_event_type(caller, name, EventTypeChange { description, example, recommended_action: None })
                .await?;
        }
        Ok(self.store().svix().update_event_type_notes(name, notes).await?.ok_or(Fault::EventTypeNotFound)?)
    }

    pub async fn was_event_type_deleted(&self, caller: &Caller, name: &str) -> Result<bool, Error> {
        caller.require(Permission::Operate)?;
        event_type::check("name", name)?;
        Ok(self.store().svix().has_audit_entry("event_type.delete", name).await?)
    }

    pub async fn expunge_event_type(&self, caller: &Caller, name: &str) -> Result<(), Error> {
        self.delete_event_type(caller, name).await
    }
}
