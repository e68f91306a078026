use std::collections::HashMap;

use carteiro_core::svix::Ksuid;
use carteiro_core::{EndpointId, EventId, WebhookKey};
use chrono::{DateTime, Utc};
use serde_json::value::RawValue;
use tokio_postgres::Row;

use super::{App, Narrowing, Stretch, first_id_at};
use crate::Error;
use carteiro_postgres::{Binds, all};
use carteiro_postgres::{FromRow, row};

pub(super) const MESSAGE: &str = "
    e.id AS row_id, e.event_id, e.event_type, e.event_datetime, e.channels, e.svix_claim, octet_length(e.data) AS size,
    e.redacted_at IS NOT NULL AS is_redacted";

/// Svix's numbers: 0 for success, 1 for pending, 2 for failed and 3 for sending.
const STATUS: &str = "CASE WHEN w.state = 'sent' THEN 0 WHEN w.state = 'failed' THEN 2 WHEN w.total_attempts = 0 THEN 1 ELSE 3 END::smallint";
const STANDING: &str =
    "w.webhook_key, w.endpoint_id, (SELECT due_at FROM carteiro.queue WHERE webhook_id = w.id) AS next_attempt";

row! {
    /// An event, without its data.
    pub struct Message {
        pub row_id: i64, pub event_id: EventId, pub event_type: String, pub event_datetime: DateTime<Utc>,
        pub channels: Option<Vec<String>>, pub svix_claim: Option<String>, pub is_redacted: bool,
        /// Bytes of its data.
        pub size: i32,
    }
}

row! {
    /// How a message stands at one endpoint.
    pub struct Standing {
        pub webhook_key: WebhookKey, pub endpoint_id: EndpointId, pub status: i16, pub next_attempt: Option<DateTime<Utc>>,
    }
}

impl App {
    /// It has the id that was asked for, even if a redaction has replaced that.
    pub async fn message(&self, event_id: EventId) -> Result<Option<Message>, Error> {
        let sql =
            format!("SELECT {MESSAGE} FROM carteiro.events e WHERE event_id = ANY ($1) AND tenant_id = $2 LIMIT 1");
        let row = self.store.management.query_opt(&sql, &[&self.store.stored_ids(event_id).await?, &self.id]).await?;
        Ok(row.as_ref().map(Message::from_row).transpose()?.map(|message| Message { event_id, ..message }))
    }

    /// Whether the message came from the request that has this claim. A redaction leaves only its keyed hash.
    pub async fn has_claim(&self, message: &Message, claim: Option<&str>) -> Result<bool, Error> {
        let hashed = match claim {
            Some(claim) if message.is_redacted => Some(self.store.hash_key().await?.hash(claim).to_string()),
            _ => None,
        };
        Ok(message.svix_claim.as_deref() == claim || hashed.is_some() && message.svix_claim == hashed)
    }

    pub async fn messages(&self, narrowing: &Narrowing, stretch: &Stretch<Ksuid>) -> Result<Vec<Message>, Error> {
        let mut binds = Binds::default();
        let own = [
            Some(format!("e.tenant_id = ANY (ARRAY[{}])", self.id.0)),
            stretch.condition(&["e.id"], |past| {
                format!("coalesce({}, {})", self.row_of(*past, &mut binds), first_id_at(past.time(), &mut binds))
            }),
        ];
        let narrowed = [narrowing.of_event(&mut binds), narrowing.period("e.id", &mut binds)].concat();
        let (condition, order) = (all(own.into_iter().chain(narrowed)), stretch.order(&["e.tenant_id", "e.id"]));
        let sql = format!("SELECT {MESSAGE} FROM carteiro.events e WHERE {condition} {order}");
        binds.query(&self.store.history, &sql).await?.iter().map(Message::from_row).collect()
    }

    /// Those that have a webhook for this endpoint.
    pub async fn messages_to(
        &self,
        EndpointId(endpoint): EndpointId,
        narrowing: &Narrowing,
        stretch: &Stretch<Ksuid>,
    ) -> Result<Vec<(Message, Standing)>, Error> {
        let mut binds = Binds::default();
        let own = [
            Some(format!("w.endpoint_id = ANY (ARRAY[{endpoint}]) AND e.tenant_id = {}", self.id.0)),
            binds.equal(STATUS, narrowing.status),
            stretch.condition(&["w.id"], |past| {
                format!(
                    "coalesce((SELECT max(id + 0) FROM carteiro.webhooks WHERE event = {} AND endpoint_id + 0 = {endpoint}), {})",
                    self.row_of(*past, &mut binds),
                    first_id_at(past.time(), &mut binds)
                )
            }),
        ];
        let narrowed = [narrowing.of_event(&mut binds), narrowing.period("w.id", &mut binds)].concat();
        let sql = format!(
            "SELECT {MESSAGE}, {STANDING}, {STATUS} AS status
             FROM carteiro.webhooks w, LATERAL (SELECT * FROM carteiro.events WHERE id = w.event OFFSET 0) e WHERE {} {}",
            all(own.into_iter().chain(narrowed)),
            stretch.order(&["w.endpoint_id", "w.id"])
        );
        let read = |row: &Row| Ok((Message::from_row(row)?, Standing::from_row(row)?));
        binds.query(&self.store.history, &sql).await?.iter().map(read).collect()
    }

    pub async fn standings(&self, message: &Message) -> Result<Vec<Standing>, Error> {
        let sql = format!("SELECT {STANDING}, {STATUS} AS status FROM carteiro.webhooks w WHERE w.event = $1");
        self.store.management.query(&sql, &[&message.row_id]).await?.iter().map(Standing::from_row).collect()
    }

    /// By `row_id`. A message that has lost its data has none.
    pub async fn payloads(&self, row_ids: &[i64]) -> Result<HashMap<i64, Box<RawValue>>, Error> {
        let sql =
            "SELECT id, data FROM carteiro.events WHERE id = ANY ($1) AND tenant_id + 0 = $2 AND redacted_at IS NULL";
        let read = |row: &Row| {
            let json = serde_json::from_slice(row.try_get("data")?);
            Ok((row.try_get("id")?, json.map_err(|_| Error::Unexpected("event data that is not JSON"))?))
        };
        self.store.management.query(sql, &[&row_ids, &self.id]).await?.iter().map(read).collect()
    }

    /// SQL for the message's `row_id`, which is null once retention has taken it.
    fn row_of(&self, message: Ksuid, binds: &mut Binds) -> String {
        let event_id = binds.add(message.event_id(self.key));
        format!("(SELECT id FROM carteiro.events WHERE event_id = {event_id} AND tenant_id = {})", self.id.0)
    }
}
