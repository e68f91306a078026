//! What Carteiro tells a tenant about its endpoints, in its own events and by e-mail.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{EndpointKey, EventId, TenantKey, WebhookKey};

/// The data of one of Carteiro's own events.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Notice {
    pub tenant_key: TenantKey,
    pub endpoint_key: EndpointKey,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub webhook_key: Option<WebhookKey>,
    pub origin: String,
    pub description: Option<String>,
    pub failing_since: Option<DateTime<Utc>>,
    /// Carteiro's own sentence, and never a response's text.
    pub last_error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event_id: Option<EventId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event_type: Option<String>,
}

/// A stored URL without its path and query, which may hold a secret.
pub fn origin_of(url: &str) -> String {
    url.splitn(4, '/').take(3).collect::<Vec<_>>().join("/")
}

#[test]
fn an_origin_has_no_path_or_query() {
    assert_eq!(origin_of("https://bank.example:8443/a/b?token=c/d"), "https://bank.example:8443");
}
