use carteiro_core::{ClientId, EndpointKey, EventId, Status, TenantId, WebhookKey};
use chrono::{DateTime, Utc};

use super::sql::Binds;

/// The year 2200. An id has no room for times much later.
const LAST_SECOND: i64 = 7_258_118_400;

/// Which webhooks or events. All that is given must hold.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub tenant: Option<TenantId>,
    /// Empty for any.
    pub statuses: Vec<Status>,
    pub event_type: Option<String>,
    /// Included.
    pub created_from: Option<DateTime<Utc>>,
    /// Not included.
    pub created_until: Option<DateTime<Utc>>,
    pub endpoint_key: Option<EndpointKey>,
    pub event_id: Option<EventId>,
    pub client_id: Option<ClientId>,
    pub item_id: Option<String>,
    /// Literal text in the body or the keys, in any letter case.
    pub text: Option<String>,
    pub webhook_keys: Option<Vec<WebhookKey>>,
}

impl Filter {
    /// The range of time, as a range of the `id` column.
    pub(super) fn period(&self, id: &str, binds: &mut Binds) -> [Option<String>; 2] {
        [(">=", self.created_from), ("<", self.created_until)].map(|(comparison, time)| {
            let second = time?.timestamp().clamp(0, LAST_SECOND);
            let time = binds.add(DateTime::from_timestamp(second, 0));
            Some(format!("{id} {comparison} carteiro.first_id_at({time})"))
        })
    }
}
