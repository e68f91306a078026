use carteiro_core::svix::Ksuid;
use carteiro_core::{EndpointId, EndpointKey, Outcome, Trigger, WebhookKey};
use carteiro_postgres::{Binds, FromRow, all, row};
use chrono::{DateTime, TimeDelta, Utc};
use tokio_postgres::Row;
use uuid::Uuid;

use super::messages::MESSAGE;
use super::{App, Message, Narrowing, Stretch};
use crate::audit::entries::NewAuditEntry;
use crate::{Error, subjects};

/// No index has an endpoint's attempts in order of time, so that order means reading them all. Those of an endpoint
/// with more webhooks than this are in the order of the webhooks.
const MOST_SORTED: usize = 10_000;

const BY_TIME: &[&str] = &["a.started_at", "a.webhook_id", "a.number"];

row! {
    pub struct MessageAttempt {
        pub webhook_key: WebhookKey, pub webhook_id: i64, pub number: i32, pub started_at: DateTime<Utc>, pub duration_ms: i32, pub url: String,
        pub trigger: Trigger, pub outcome: Outcome, pub http_status: Option<i16>, pub response: String,
        pub endpoint_key: EndpointKey, pub endpoint_second: i64,
    }
}

/// All that orders an attempt. Its id holds no more than this.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct AttemptPlace {
    started_at: DateTime<Utc>,
    webhook_id: i64,
    number: i32,
}

impl MessageAttempt {
    pub fn ksuid(&self) -> Ksuid {
        let micros = u128::from(self.started_at.timestamp_subsec_micros());
        let webhook = u128::from(self.webhook_id.cast_unsigned());
        Ksuid::at(
            self.started_at,
            Uuid::from_u128(micros << 96 | webhook << 32 | u128::from(self.number.cast_unsigned())),
        )
    }
}

impl From<Ksuid> for AttemptPlace {
    fn from(id: Ksuid) -> Self {
        let bits = id.key.as_u128();
        let started_at = id.time() + TimeDelta::microseconds((bits >> 96) as i64);
        Self { started_at, webhook_id: (bits >> 32) as i64, number: bits as i32 }
    }
}

type Listed = Result<Vec<(MessageAttempt, Message)>, Error>;

impl App {
    pub async fn attempt(&self, message: &Message, place: AttemptPlace) -> Result<Option<MessageAttempt>, Error> {
        let AttemptPlace { webhook_id, number, .. } = place;
        let own = format!("w.event = {} AND w.id = ({webhook_id})::bigint AND a.number = ({number})", message.row_id);
        let found = self.list(Binds::default(), own, &Narrowing::default(), String::new()).await?.pop();
        Ok(found.map(|(attempt, _)| attempt).filter(|attempt| AttemptPlace::from(attempt.ksuid()) == place))
    }

    /// Those of a message, of an endpoint, or of both.
    pub async fn attempts(
        &self,
        (message, endpoint): (Option<&Message>, Option<EndpointId>),
        narrowing: &Narrowing,
        stretch: &Stretch<AttemptPlace>,
    ) -> Listed {
        let mut binds = Binds::default();
        let mut own = vec![
            binds.equal("w.event", message.map(|message| message.row_id)),
            endpoint.map(|EndpointId(id)| format!("w.endpoint_id = ANY (ARRAY[{id}])")),
        ];
        let many = format!("SELECT FROM carteiro.webhooks WHERE endpoint_id = $1 OFFSET {MOST_SORTED} LIMIT 1");
        let order = if message.is_none() && self.store.history.query_opt(&many, &[&endpoint]).await?.is_some() {
            let comparison = if stretch.ascending { ">=" } else { "<=" };
            own.extend(narrowing.period("w.id", &mut binds));
            own.push(stretch.past.map(|past| format!("w.id {comparison} {}", binds.add(past.webhook_id))));
            own.push(stretch.condition(&BY_TIME[1..], |past| {
                format!("{}, {}", binds.add(past.webhook_id), binds.add(past.number))
            }));
            stretch.order(&["w.endpoint_id", "w.id", "a.number"])
        } else {
            own.push(stretch.condition(BY_TIME, |past| {
                format!("{}, {}, {}", binds.add(past.started_at), binds.add(past.webhook_id), binds.add(past.number))
            }));
            stretch.order(BY_TIME)
        };
        self.list(binds, all(own), narrowing, order).await
    }

    async fn list(&self, mut binds: Binds, own: String, narrowing: &Narrowing, order: String) -> Listed {
        let of_attempt = [
            Some(format!("{own} AND e.tenant_id = {}", self.id.0)),
            binds.equal("CASE WHEN a.outcome = 'success' THEN 0 ELSE 2 END::smallint", narrowing.status),
            binds.equal("(coalesce(a.http_status, 0) / 100 * 100)::smallint", narrowing.status_code_class),
            binds.given(&narrowing.after).map(|time| format!("a.started_at >= {time}")),
            binds.given(&narrowing.before).map(|time| format!("a.started_at < {time}")),
        ];
        let sql = format!(
            "SELECT {MESSAGE}, w.webhook_key, a.webhook_id, a.number, a.started_at, a.duration_ms, a.url, a.trigger, a.outcome, a.http_status,
                    coalesce(a.response_excerpt, CASE WHEN a.http_status IS NULL THEN a.error END, '') AS response,
                    p.endpoint_key, carteiro.svix_second(p.svix, p.created_at) AS endpoint_second
             FROM carteiro.webhooks w, LATERAL (SELECT * FROM carteiro.attempts WHERE webhook_id = w.id OFFSET 0) a,
                  LATERAL (SELECT * FROM carteiro.events WHERE id = w.event OFFSET 0) e,
                  LATERAL (SELECT * FROM carteiro.endpoints WHERE id = w.endpoint_id OFFSET 0) p
             WHERE {} {order}",
            all(of_attempt.into_iter().chain(narrowing.of_event(&mut binds)))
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
