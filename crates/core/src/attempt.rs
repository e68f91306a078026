use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::{Outcome, Trigger};

/// One HTTP request for a webhook.
#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
pub struct Attempt {
    /// From 1, in one series whatever the trigger.
    pub number: i32,
    pub trigger: Trigger,
    pub started_at: DateTime<Utc>,
    /// Until the status arrived, or the attempt failed.
    pub duration_ms: i32,
    pub url: String,
    pub outcome: Outcome,
    pub http_status: Option<i16>,
    /// What went wrong, for the receiver's engineer.
    pub error: Option<String>,
    /// As sent, with lower-case names. The values of custom headers read `***`.
    pub request_headers: BTreeMap<String, String>,
    /// The first 4 KiB of the response's body.
    pub response_excerpt: Option<String>,
}
