//! The event that a test shows to an endpoint's template.
//!
//! A test is always recorded as a `carteiro.test`, so that no history, feed or envelope takes it for a real event. Its
//! sample travels inside its data, and so is there again if the test is redelivered.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::{EndpointKey, Event, EventData, TenantKey, event_type};

#[derive(Debug, Clone)]
pub struct Sample {
    pub event_type: String,
    /// Without it, the template sees the test's own data.
    pub data: Option<EventData>,
}

#[derive(Deserialize)]
struct Carried<'a> {
    event_type: String,
    #[serde(borrow)]
    event_data: Option<&'a RawValue>,
}

/// The data of a `carteiro.test` event.
pub fn test_data(tenant: TenantKey, endpoint: EndpointKey, sample: Option<&Sample>) -> String {
    let mut json = format!(r#"{{"tenant_key":"{tenant}","endpoint_key":"{endpoint}""#);
    if let Some(Sample { event_type, data }) = sample {
        json += &format!(r#","event_type":{}"#, Value::from(event_type.as_str()));
        json.extend(data.as_ref().map(|data| format!(r#","event_data":{}"#, data.as_str())));
    }
    json + "}"
}

/// The type and the data that a template sees: the event's own, or those of a test's sample.
pub(crate) fn seen_by_template(event: &Event) -> (Cow<'_, str>, &str) {
    let data = event.data.as_str();
    if event.event_type == event_type::TEST
        && let Ok(sample) = serde_json::from_str::<Carried<'_>>(data)
    {
        return (sample.event_type.into(), sample.event_data.map_or(data, RawValue::get));
    }
    (event.event_type.as_str().into(), data)
}
