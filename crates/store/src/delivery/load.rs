//! Reading locked webhooks, just before they are sent.

use std::sync::Arc;

use carteiro_core::{Event, NewEvent, Profile, Progress, State, Status, WebhookId, WebhookKey};
use chrono::{DateTime, Utc};
use futures_util::TryStreamExt;
use tokio_postgres::Row;

use super::Target;
use crate::{Error, Store, column, rows};

/// A webhook with all that its next attempt needs.
#[non_exhaustive]
pub struct Delivery {
    pub id: WebhookId,
    pub key: WebhookKey,
    pub progress: Progress,
    pub status: Status,
    pub total_attempts: i32,
    pub created_at: DateTime<Utc>,
    pub due_at: Option<DateTime<Utc>>,
    pub replayed: bool,
    pub profile: Arc<Profile>,
    pub event: Event,
    pub traceparent: Option<String>,
    pub target: Arc<Target>,
    pub(super) version: i32,
}

const LOAD: &str = "
    SELECT w.*, e.*, q.due_at, q.replayed IS TRUE AS replayed, q.due_at > now() IS TRUE AS pending
    FROM unnest($1::bigint[]) wanted
    CROSS JOIN LATERAL (
        SELECT id, event, webhook_key, endpoint_id, version, state = 'sent' AS sent, failure_reason, step,
               failed_attempts, total_attempts, created_at, profile
        FROM carteiro.webhooks WHERE id = wanted OFFSET 0) w
    CROSS JOIN LATERAL (
        SELECT event_id, event_type, event_datetime, traceparent, data FROM carteiro.events WHERE id = w.event OFFSET 0) e
    LEFT JOIN LATERAL (SELECT due_at, replayed FROM carteiro.queue WHERE webhook_id = w.id OFFSET 0) q ON true";

impl Store {
    /// Those that still exist, in the order given. Their endpoints are read last, so that they are as new as can be.
    pub async fn load(&self, ids: &[WebhookId]) -> Result<Vec<Delivery>, Error> {
        let work = |db: crate::pool::Connection| async move {
            let rows: Vec<Row> = db.query_raw(&db.prepare_cached(LOAD).await?, [ids]).await?.try_collect().await?;
            let endpoints = column(&rows, |row| row.try_get("endpoint_id")).into_iter().collect::<Result<_, _>>()?;
            let targets = self.targets(&*db, endpoints).await?;
            let mut deliveries = Vec::with_capacity(rows.len());
            for row in rows {
                if let Some(target) = targets.get(&row.try_get("endpoint_id")?) {
                    let profile = self.profiles.of_row(&*db, row.try_get("profile")?).await?;
                    deliveries.push(delivery(&row, profile, target.clone())?);
                }
            }
            Ok(deliveries)
        };
        self.delivery.run(work).await
    }
}

impl Delivery {
    /// A webhook that this process has just recorded, and so need not read.
    pub fn first(
        id: WebhookId,
        key: WebhookKey,
        created_at: DateTime<Utc>,
        new: &NewEvent,
        target: Arc<Target>,
    ) -> Self {
        Self {
            id,
            key,
            progress: Progress::NEW,
            status: Status::OnQueue,
            total_attempts: 0,
            created_at,
            due_at: Some(created_at),
            replayed: false,
            profile: target.profile.clone(),
            event: new.event.clone(),
            traceparent: new.traceparent.clone(),
            target,
            version: 0,
        }
    }
}

fn delivery(row: &Row, profile: Arc<Profile>, target: Arc<Target>) -> Result<Delivery, Error> {
    let (state, status) = match (row.try_get("failure_reason")?, row.try_get("sent")?, row.try_get("pending")?) {
        (Some(reason), ..) => (State::Failed(reason), Status::Failed),
        (None, true, _) => (State::Sent, Status::Sent),
        (None, false, true) => (State::Unfinished, Status::PendingShipment),
        (None, false, false) => (State::Unfinished, Status::OnQueue),
    };
    Ok(Delivery {
        id: row.try_get("id")?,
        key: row.try_get("webhook_key")?,
        progress: Progress { state, step: row.try_get("step")?, failed_attempts: row.try_get("failed_attempts")? },
        status,
        total_attempts: row.try_get("total_attempts")?,
        created_at: row.try_get("created_at")?,
        due_at: row.try_get("due_at")?,
        replayed: row.try_get("replayed")?,
        profile,
        event: rows::event(row)?,
        traceparent: row.try_get("traceparent")?,
        target,
        version: row.try_get("version")?,
    })
}
