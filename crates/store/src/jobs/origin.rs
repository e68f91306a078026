//! What a job was asked to do, and by whom. The audit entry that started it is the one record of that.

use serde::Deserialize;
use serde_json::{Value, json};

/// An [`Origin`] as JSON, for `jobs j`.
pub(super) const OF_JOB: &str = "
    (SELECT jsonb_build_object(
         'withdraw', a.action = 'event.withdraw',
         'created_by', carteiro.shown_actor(a.actor, a.actor_type, a.key_id),
         'reason', a.details -> 'reason',
         'filter', (a.details - '{job_key,matched,reason,all_tenants}'::text[]) || jsonb_strip_nulls(jsonb_build_object(
             CASE a.action WHEN 'endpoint.backfill' THEN 'endpoint_key' ELSE 'event_id' END, a.target)))
     FROM carteiro.audit a WHERE a.details ->> 'job_key' = j.job_key::text LIMIT 1)";

#[derive(Deserialize)]
pub(super) struct Origin {
    pub withdraw: bool,
    pub created_by: Option<String>,
    pub reason: Option<String>,
    pub filter: Value,
}

impl Default for Origin {
    fn default() -> Self {
        Self { withdraw: false, created_by: None, reason: None, filter: json!({}) }
    }
}
