//! The notices that are waiting to be mailed.

use std::time::Duration;

use carteiro_core::{Notice, TenantId};
use carteiro_postgres::{Sql, row};

use crate::{Error, subjects};

/// A notice waits two seconds for others of the same cause. Whoever moves `next_at` sends the letter, and has two minutes.
static TAKE: Sql = Sql::new(
    "WITH taken AS (
         INSERT INTO carteiro.mailboxes AS m
         SELECT tenant_id, now() + interval '2 minutes', interval '0' FROM carteiro.notices n
         WHERE created_at < now() - interval '2 seconds' AND NOT EXISTS (TABLE carteiro.restore_hold)
           AND NOT EXISTS (SELECT FROM carteiro.mailboxes WHERE tenant_id = n.tenant_id AND next_at > now() OFFSET 0)
         ORDER BY id LIMIT 1
         ON CONFLICT (tenant_id) DO UPDATE
         SET next_at = excluded.next_at, gap = CASE WHEN m.next_at > now() - interval '1 hour' THEN m.gap ELSE excluded.gap END
         WHERE m.next_at <= now()
         RETURNING tenant_id)
     SELECT tenant_id, t.*, n.* FROM taken,
         LATERAL (SELECT name, notice_emails, language FROM carteiro.tenants WHERE id = tenant_id OFFSET 0) t,
         LATERAL (SELECT array_agg(id ORDER BY id) AS ids, array_agg(event_type ORDER BY id) AS event_types,
                         array_agg(data ORDER BY id) AS data
                  FROM (SELECT * FROM carteiro.notices n WHERE n.tenant_id = taken.tenant_id ORDER BY id LIMIT 500) n) n
     WHERE ids IS NOT NULL",
);

/// The gap is 3 s at first, and triples up to 15 minutes. It starts again after an hour with no mail.
static SENT: Sql = Sql::new(
    "WITH sent AS (DELETE FROM carteiro.notices WHERE id = ANY (@ids))
     UPDATE carteiro.mailboxes m SET (gap, next_at) = (
         SELECT longer, now() + longer FROM least(greatest(m.gap * 3, interval '3 seconds'), interval '15 minutes') longer)
     WHERE tenant_id = @tenant",
);

row! {
    /// All that a tenant is to be told.
    pub struct Letter {
        pub name: String, pub notice_emails: Vec<String>, pub language: String,
        tenant_id: TenantId, ids: Vec<i64>, event_types: Vec<String>, data: Vec<String>,
    }
}

impl Letter {
    /// Oldest first, each with the type of its event.
    pub fn notices(&self) -> Vec<(&str, Notice)> {
        let read = |data: &String| serde_json::from_str(data).ok();
        self.event_types.iter().zip(&self.data).filter_map(|(kind, data)| Some((kind.as_str(), read(data)?))).collect()
    }
}

impl subjects::Mail<'_> {
    pub async fn take(self) -> Result<Option<Letter>, Error> {
        Ok(self.chores.run(|db| async move { TAKE.all(&*db, &[]).await }).await?.pop())
    }

    pub async fn mark_sent(self, Letter { ids, tenant_id, .. }: &Letter) -> Result<(), Error> {
        self.chores
            .run(|db| async move { SENT.rows(&*db, &[("ids", ids), ("tenant", tenant_id)]).await })
            .await
            .map(drop)
    }

    pub async fn put_off(self, letter: &Letter, wait: Duration) -> Result<(), Error> {
        let sql =
            "UPDATE carteiro.mailboxes SET next_at = now() + $2::float8 * interval '1 second' WHERE tenant_id = $1";
        self.chores.query(sql, &[&letter.tenant_id, &wait.as_secs_f64()]).await.map(drop)
    }

    pub async fn drop_notices(self, older_than: Duration) -> Result<(), Error> {
        let sql = "DELETE FROM carteiro.notices WHERE created_at < now() - $1::float8 * interval '1 second'
                   AND NOT EXISTS (TABLE carteiro.restore_hold)";
        self.chores.query(sql, &[&older_than.as_secs_f64()]).await.map(drop)
    }
}
