//! What an endpoint would get for an event. Nothing is sent, signed or stored.

use std::collections::BTreeMap;

use carteiro_core::{
    DataFilter, Document, Event, EventData, EventId, Invalid, Saved, Template, TemplateSource, channels, event_type,
};
use carteiro_transport::Unsent;
use chrono::Utc;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::checks::check_template_headers;
use super::input::FilterJson;
use crate::actions::present;
use crate::history::sending::refused;
use crate::http_layer::json::at_most;
use crate::{Api, Caller, Error, Fault, Permission};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPreview {
    #[schema(min_length = 1, max_length = 255)]
    pub event_type: String,
    #[schema(value_type = Object)]
    pub event_data: Box<RawValue>,
    /// The event's.
    #[schema(max_items = 10)]
    #[serde(default, deserialize_with = "at_most::<{ channels::MOST }, _, _>")]
    pub channels: Option<Vec<String>>,
    /// To try in place of the saved one. Null tries none.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<FilterJson>)]
    pub filter: Option<Option<FilterJson>>,
    /// To try in place of the saved one. Null tries none.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<TemplateSource>)]
    pub template: Option<Option<TemplateSource>>,
    /// The endpoint's, to try in place of the saved ones. The dashboard's form has them beside the filter.
    #[serde(skip)]
    pub endpoint_channels: Option<Vec<String>>,
}

#[derive(Serialize, ToSchema)]
pub struct Preview {
    /// Whether the endpoint's event types, channels and filter all let the event through.
    pub matches: bool,
    pub url: String,
    /// Without the signatures. The values of custom headers read `***`.
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl NewPreview {
    pub fn of(event_type: String, event_data: Box<RawValue>) -> Self {
        Self { event_type, event_data, channels: None, filter: None, template: None, endpoint_channels: None }
    }
}

impl Api {
    pub async fn preview(&self, caller: &Caller, key: &str, new: NewPreview) -> Result<Preview, Error> {
        caller.require(Permission::Administer)?;
        let endpoint = self.endpoint(caller, key).await?;
        let target = self.store().endpoints().target(endpoint.id).await?.ok_or(Fault::EndpointNotFound)?;
        event_type::check("event_type", &new.event_type)?;
        let data = EventData::parse(&new.event_data)?;
        let event = Event { event_id: EventId::random(), event_type: new.event_type, event_datetime: Utc::now(), data };

        let wanted = channels::parse(new.endpoint_channels.as_ref().unwrap_or(&endpoint.channels))?;
        let is_subscribed = channels::admit(&wanted, &channels::parse(&new.channels.unwrap_or_default())?)
            && event_type::patterns_matching(&event.event_type).any(|pattern| endpoint.event_types.contains(&pattern));
        let (filter, data) = (new.filter.map_or(endpoint.filter, |given| given.map(|json| json.0)), event.data.clone());
        let run = move || {
            filter.map_or(Ok(true), |json| Ok::<_, Invalid>(DataFilter::parse(&json)?.matches(&Document::of(&data))))
        };
        let matches = self.store().in_turn(endpoint.tenant_id, run).await?? && is_subscribed;

        let source = new.template.unwrap_or(endpoint.template).filter(|source| !source.is_empty());
        if let Some(source) = &source {
            check_template_headers(source, &endpoint.header_names, endpoint.oauth2.is_some(), &target.profile.rules)?;
        }
        let template = source.map(|source| Saved::<Template>::from(source.to_json().as_str()));
        let Unsent { url, headers, body } =
            self.0.sender.preview(&target, template.as_ref(), &event).await.map_err(refused)??;
        Ok(Preview { matches, url, headers, body })
    }
}
