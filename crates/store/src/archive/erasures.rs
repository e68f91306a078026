//! Erasures on their way to the archive. Each is recorded in the transaction that erases from Postgres.

use carteiro_core::{EventId, TenantId, TenantKey, WebhookKey, key_hash};
use carteiro_postgres::{Connection, FromRow, Named, Sql, row};
use chrono::{DateTime, Utc};
use deadpool_postgres::GenericClient;
use serde::{Deserialize, Serialize};
use tokio_postgres::types::Json;
use uuid::Uuid;

use crate::audit::entries::NewAuditEntry;
use crate::history::ArchivedRow;
use crate::keyring::keyed_hashes::{begin_replacing, plain_series, replace_in_series};
use crate::{Error, column, subjects};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Erasure {
    Tenant,
    /// Carteiro's own events about the tenant, which this other one was given.
    NoticesTo(TenantKey),
    Event(EventId),
    Redaction(Sought),
}

/// Which of a tenant's events a redaction is for.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sought {
    Event(EventId),
    Item(String),
    /// As `TextMatcher` finds it in the data, the item, the ordering key, a channel or Svix's `eventId`.
    Text(String),
}

row! {
    pub struct PendingErasure { pub id: i64, pub tenant_key: TenantKey, pub erasure: Json<Erasure>, pub job_id: Option<i64>, pub created_at: DateTime<Utc> }
}

/// What Postgres must know of an archived row that is redacted.
pub struct Redacted {
    event_id: EventId,
    event_datetime: DateTime<Utc>,
    webhook_key: Option<WebhookKey>,
    /// The plain hash of its ordering key.
    key_hash: Option<Uuid>,
}

impl Redacted {
    pub fn of(row: &ArchivedRow) -> Self {
        let ordering_key = row.ordering_key.as_deref().or(row.item_id.as_deref());
        let key_hash = ordering_key.and_then(|key| key_hash(&row.event_type, Some(key)));
        Self { event_id: row.event_id, event_datetime: row.event_datetime, webhook_key: row.webhook_key, key_hash }
    }
}

/// An event that is redacted twice, as after a crash, counts once.
static NOTE_REDACTED: Sql = Sql::new(
    "WITH noted AS (
         INSERT INTO carteiro.redacted_events (tenant_id, event_id, event_datetime)
         SELECT id, unnest(@event_id::uuid[]), unnest(@event_datetime::timestamptz[])
         FROM carteiro.tenants WHERE tenant_key = @tenant_key
         ON CONFLICT DO NOTHING RETURNING event_id),
     answers AS (DELETE FROM carteiro.answers WHERE webhook_key = ANY (@webhook_key))
     UPDATE carteiro.jobs SET matched = matched + events, processed = processed + events
     FROM (SELECT count(*) AS events FROM noted) counted WHERE id = @job",
);

impl Erasure {
    /// It does nothing if there is no archive to reach.
    pub(crate) async fn record(&self, tx: &impl GenericClient, tenant: TenantId) -> Result<(), Error> {
        let sql = "INSERT INTO carteiro.archive_erasures (tenant_key, erasure)
                   SELECT tenant_key, $2 FROM carteiro.tenants, carteiro.archive WHERE tenants.id = $1";
        Ok(tx.execute(sql, &[&tenant, &Json(self)]).await.map(drop)?)
    }
}

impl subjects::Archive<'_> {
    /// For an event that is no longer in Postgres.
    pub async fn note_erasure(self, tenant: TenantId, erasure: &Erasure, audit: &NewAuditEntry) -> Result<(), Error> {
        let record = |mut db: Connection| async move {
            let tx = db.transaction().await?;
            erasure.record(&tx, tenant).await?;
            audit.insert(&tx, Some(tenant)).await?;
            Ok(tx.commit().await?)
        };
        self.management.run(record).await
    }

    /// Oldest first.
    pub async fn pending_erasures(self) -> Result<Vec<PendingErasure>, Error> {
        let sql = "SELECT * FROM carteiro.archive_erasures ORDER BY id LIMIT 1000";
        self.archive.query(sql, &[]).await?.iter().map(PendingErasure::from_row).collect()
    }

    pub async fn count_pending_erasures(self) -> Result<i64, Error> {
        let row = self.management.query_opt("SELECT count(*) FROM carteiro.archive_erasures", &[]).await?;
        Ok(row.map_or(Ok(0), |row| row.try_get(0))?)
    }

    pub async fn has_pending_erasure(self, tenant: TenantId) -> Result<bool, Error> {
        let sql =
            "SELECT FROM carteiro.archive_erasures JOIN carteiro.tenants t USING (tenant_key) WHERE t.id = $1 LIMIT 1";
        Ok(self.management.query_opt(sql, &[&tenant]).await?.is_some())
    }

    pub async fn note_redacted(self, pending: &PendingErasure, rows: &[Redacted]) -> Result<(), Error> {
        let named: Named<'_> = &[
            ("tenant_key", &pending.tenant_key),
            ("job", &pending.job_id),
            ("event_id", &column(rows, |row| row.event_id)),
            ("event_datetime", &column(rows, |row| row.event_datetime)),
            ("webhook_key", &column(rows, |row| row.webhook_key)),
        ];
        let hash_key = self.hash_key().await?;
        let note = |mut db: Connection| async move {
            let tx = db.transaction().await?;
            let tenant = "SELECT id FROM carteiro.tenants WHERE tenant_key = $1";
            if let Some(tenant) = tx.query_opt(tenant, &[&pending.tenant_key]).await? {
                let tenant: TenantId = tenant.try_get("id")?;
                let hashes: Vec<_> = rows.iter().filter_map(|row| Some((tenant, row.key_hash?))).collect();
                let series = plain_series(&tx, &hashes).await?;
                begin_replacing(&tx, &column(&series, |one| one.tenant_id)).await?;
                replace_in_series(&tx, hash_key, &series).await?;
            }
            NOTE_REDACTED.rows(&tx, named).await?;
            Ok(tx.commit().await?)
        };
        self.archive.run(note).await
    }

    pub async fn end_pending_erasure(self, id: i64) -> Result<(), Error> {
        self.archive.query("DELETE FROM carteiro.archive_erasures WHERE id = $1", &[&id]).await.map(drop)
    }
}
