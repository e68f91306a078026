use carteiro_core::svix::Ksuid;
use carteiro_core::{EndpointId, EndpointKey, Trigger, WebhookKey};
use carteiro_postgres::{Binds, FromRow, all, row};
use chrono::{DateTime, TimeDelta, Utc};
use tokio_postgres::Row;
use uuid::Uuid;

use super::messages::MESSAGE_COLUMNS;
use super::{App, Message, MessageFilter, MessageStatus, PageRequest};
use crate::audit::entries::NewAuditEntry;
use crate::{Error, subjects};

/// No index has an endpoint's attempts in order of time, so that order means reading them all. Those of an endpoint
/// with more webhooks than this are in the order of the webhooks.
const MOST_SORTED: usize = 10_000;

/// The 128 bits of an attempt's id hold, from the top: its microsecond (32), its webhook's id (64) and its number (32).
const MICROSECOND_SHIFT: u32 = 96;
const WEBHOOK_SHIFT: u32 = 32;

row! {
    pub struct MessageAttempt {
        pub webhook_key: WebhookKey, pub webhook_id: i64, pub number: i32, pub started_at: DateTime<Utc>,
        pub duration_ms: i32, pub url: String, pub trigger: Trigger, pub status: MessageStatus,
        pub http_status: Option<i16>, pub response: String, pub endpoint_key: EndpointKey, pub endpoint_second: i64,
    }
}

/// All that orders an attempt. Its id holds no more than this.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct AttemptPosition {
    started_at: DateTime<Utc>,
    webhook_id: i64,
    number: i32,
}

impl MessageAttempt {
    pub fn ksuid(&self) -> Ksuid {
        let microsecond = u128::from(self.started_at.timestamp_subsec_micros()) << MICROSECOND_SHIFT;
        let webhook = u128::from(self.webhook_id.cast_unsigned()) << WEBHOOK_SHIFT;
        let number = u128::from(self.number.cast_unsigned());
        Ksuid::at(self.started_at, Uuid::from_u128(microsecond | webhook | number))
    }
}

impl From<Ksuid> for AttemptPosition {
    fn from(id: Ksuid) -> Self {
        let bits = id.key.as_u128();
        let started_at = id.time() + TimeDelta::microseconds((bits >> MICROSECOND_SHIFT) as i64);
        Self { started_at, webhook_id: (bits >> WEBHOOK_SHIFT) as i64, number: bits as i32 }
    }
}

impl App {
    pub async fn attempt(&self, message: &Message, position: AttemptPosition) -> Result<Option<MessageAttempt>, Error> {
        let mut binds = Binds::default();
        let scope = all([
            binds.equal("w.event", Some(message.row_id)),
            binds.equal("w.id", Some(position.webhook_id)),
            binds.equal("a.number::int", Some(position.number)),
        ]);
        let found = self.read_attempts(binds, &scope, &MessageFilter::default(), "").await?.pop();
        Ok(found.map(|(attempt, _)| attempt).filter(|attempt| AttemptPosition::from(attempt.ksuid()) == position))
    }

    /// Those of a message, of an endpoint, or of both.
    pub async fn attempts(
        &self,
        message: Option<&Message>,
        endpoint: Option<EndpointId>,
        filter: &MessageFilter,
        page: &PageRequest<AttemptPosition>,
    ) -> Result<Vec<(MessageAttempt, Message)>, Error> {
        let mut binds = Binds::default();
        let mut scope = vec![
            binds.equal("w.event", message.map(|message| message.row_id)),
            endpoint.map(|EndpointId(id)| format!("w.endpoint_id = ANY (ARRAY[{id}])")),
        ];
        let order = if message.is_none() && self.has_too_many_to_sort(endpoint).await? {
            let comparison = if page.ascending { ">=" } else { "<=" };
            scope.extend(filter.period("w.id", &mut binds));
            scope.push(page.start_after.map(|start| format!("w.id {comparison} {}", binds.add(start.webhook_id))));
            scope.push(page.condition(&["a.webhook_id", "a.number"], |start| {
                format!("{}, {}", binds.add(start.webhook_id), binds.add(start.number))
            }));
            page.order(&["w.endpoint_id", "w.id", "a.number"])
        } else {
            let by_time = ["a.started_at", "a.webhook_id", "a.number"];
            scope.push(page.condition(&by_time, |start| {
                format!("{}, {}, {}", binds.add(start.started_at), binds.add(start.webhook_id), binds.add(start.number))
            }));
            page.order(&by_time)
        };
        self.read_attempts(binds, &all(scope), filter, &order).await
    }

    async fn has_too_many_to_sort(&self, endpoint: Option<EndpointId>) -> Result<bool, Error> {
        let sql = format!("SELECT FROM carteiro.webhooks WHERE endpoint_id = $1 OFFSET {MOST_SORTED} LIMIT 1");
        Ok(self.store.history.query_opt(&sql, &[&endpoint]).await?.is_some())
    }

    async fn read_attempts(
        &self,
        mut binds: Binds,
        scope: &str,
        filter: &MessageFilter,
        order: &str,
    ) -> Result<Vec<(MessageAttempt, Message)>, Error> {
        let status = MessageStatus::of_attempt();
        let of_attempt = [
            Some(format!("{scope} AND e.tenant_id = {}", self.id.0)),
            filter.of_status(&status, &mut binds),
            binds.equal("(coalesce(a.http_status, 0) / 100 * 100)::smallint", filter.status_code_class),
            binds.given(&filter.after).map(|time| format!("a.started_at >= {time}")),
            binds.given(&filter.before).map(|time| format!("a.started_at < {time}")),
        ];
        let sql = format!(
            "SELECT {MESSAGE_COLUMNS}, w.webhook_key, a.webhook_id, a.number, a.started_at, a.duration_ms, a.url, a.trigger,
                    {status} AS status, a.http_status,
                    coalesce(a.response_excerpt, CASE WHEN a.http_status IS NULL THEN a.error END, '') AS response,
                    p.endpoint_key, carteiro.svix_second(p.svix, p.created_at) AS endpoint_second
             FROM carteiro.webhooks w, LATERAL (SELECT * FROM carteiro.attempts WHERE webhook_id = w.id OFFSET 0) a,
                  LATERAL (SELECT * FROM carteiro.events WHERE id = w.event OFFSET 0) e,
                  LATERAL (SELECT * FROM carteiro.endpoints WHERE id = w.endpoint_id OFFSET 0) p
             WHERE {} {order}",
            all(of_attempt.into_iter().chain(filter.of_event(&mut binds)))
        );
        let read = |row: &Row| Ok((MessageAttempt::from_row(row)?, Message::from_row(row)?));
        binds.query(&self.store.history, &sql).await?.iter().map(read).collect()
    }
}

impl subjects::Svix<'_> {
    /// Puts the word that Svix shows in place of what the receiver answered.
    pub async fn expunge_response(self, attempt: &MessageAttempt, audit: &NewAuditEntry) -> Result<(), Error> {
        let sql = "UPDATE carteiro.attempts SET response_excerpt = 'EXPUNGED'
                   FROM (SELECT tenant_id FROM carteiro.webhooks WHERE id = $1 FOR NO KEY UPDATE) w
                   WHERE webhook_id = $1 AND number = $2 RETURNING w.tenant_id";
        self.change(audit, sql, &[&attempt.webhook_id, &attempt.number]).await.map(drop)
    }
}
