//! The notices that are waiting to be mailed: in `notices` until any of the tenant's addresses has had them, and then in
//! `owed_notices` for each address that has not.

use std::time::Duration;

use carteiro_core::{Notice, TenantId};
use carteiro_postgres::{Named, Sql, row};

use crate::{Error, subjects};

/// The rest of a `SELECT` that makes a letter of up to 500 rows of `$notices`, for the tenant `taken.tenant_id`.
macro_rules! letter_of {
    ($notices:literal) => {
        concat!(
            "taken.tenant_id, t.name, t.language, n.* FROM taken,
             LATERAL (SELECT name, notice_emails, language FROM carteiro.tenants WHERE id = taken.tenant_id OFFSET 0) t,
             LATERAL (SELECT array_agg(id ORDER BY id) AS ids, array_agg(event_type ORDER BY id) AS event_types,
                             array_agg(data ORDER BY id) AS data, date_part('epoch', now() - min(created_at)) AS age_seconds
                      FROM (SELECT * FROM ",
            $notices,
            " n WHERE n.tenant_id = taken.tenant_id ORDER BY id LIMIT 500) n) n
             WHERE ids IS NOT NULL"
        )
    };
}

/// A notice waits two seconds for others of the same cause. Whoever moves `next_at` sends the letter, and has two minutes.
static TAKE: Sql = Sql::new(concat!(
    "WITH taken AS (
         INSERT INTO carteiro.mailboxes AS m
         SELECT tenant_id, now() + interval '2 minutes', interval '0' FROM carteiro.notices n
         WHERE created_at < now() - interval '2 seconds' AND NOT EXISTS (TABLE carteiro.restore_hold)
           AND NOT EXISTS (SELECT FROM carteiro.mailboxes WHERE tenant_id = n.tenant_id AND next_at > now() OFFSET 0)
         ORDER BY id LIMIT 1
         ON CONFLICT (tenant_id) DO UPDATE
         SET next_at = excluded.next_at, gap = CASE WHEN m.next_at > now() - interval '1 hour' THEN m.gap ELSE excluded.gap END
         WHERE m.next_at <= now()
         RETURNING tenant_id),
     behind AS (SELECT DISTINCT address FROM carteiro.owed_notices WHERE tenant_id = (TABLE taken))
     SELECT ARRAY(SELECT address FROM unnest(t.notice_emails) address WHERE address NOT IN (TABLE behind)) AS addresses,
            ARRAY(TABLE behind) AS behind, NULL::text AS owed_to, ",
    letter_of!("carteiro.notices")
));

/// An address that the tenant has removed meanwhile gives a letter to nobody.
static TAKE_OWED: Sql = Sql::new(concat!(
    "WITH taken AS (
         SELECT tenant_id, address FROM carteiro.owed_notices
         WHERE next_at <= (SELECT now()) AND NOT EXISTS (TABLE carteiro.restore_hold) ORDER BY next_at LIMIT 1),
     owed AS (
         UPDATE carteiro.owed_notices SET next_at = now() + interval '2 minutes'
         WHERE (tenant_id, address) = (TABLE taken) AND next_at <= now() RETURNING *)
     SELECT ARRAY(SELECT taken.address WHERE taken.address = ANY (t.notice_emails)) AS addresses,
            '{}'::text[] AS behind, taken.address AS owed_to, ",
    letter_of!("owed")
));

/// The gap is 3 s at first, and triples up to 15 minutes. It starts again after an hour with no mail.
static SENT: Sql = Sql::new(
    "WITH sent AS (DELETE FROM carteiro.notices WHERE id = ANY (@ids) RETURNING *),
     owed AS (
         INSERT INTO carteiro.owed_notices (tenant_id, address, id, event_type, data, next_at)
         SELECT tenant_id, address, id, event_type, data, coalesce(
             (SELECT max(next_at) FROM carteiro.owed_notices o WHERE o.tenant_id = sent.tenant_id AND o.address = still.address),
             now() + @wait::float8 * interval '1 second')
         FROM sent, (SELECT DISTINCT unnest(@owed::text[])) still (address))
     UPDATE carteiro.mailboxes m SET (gap, next_at) = (
         SELECT longer, now() + longer FROM least(greatest(m.gap * 3, interval '3 seconds'), interval '15 minutes') longer)
     WHERE tenant_id = @tenant",
);

static SENT_OWED: Sql =
    Sql::new("DELETE FROM carteiro.owed_notices WHERE tenant_id = @tenant AND address = @address AND id = ANY (@ids)");

static PUT_OFF: Sql = Sql::new(
    "WITH later AS (UPDATE carteiro.mailboxes SET next_at = now() + @wait::float8 * interval '1 second' WHERE tenant_id = @tenant)
     DELETE FROM carteiro.notices WHERE tenant_id = @tenant AND created_at < now() - @oldest::float8 * interval '1 second'
     RETURNING id",
);

static PUT_OFF_OWED: Sql = Sql::new(
    "WITH bound AS (SELECT now() - @oldest::float8 * interval '1 second'),
     later AS (UPDATE carteiro.owed_notices SET next_at = now() + @wait::float8 * interval '1 second'
               WHERE tenant_id = @tenant AND address = @address AND created_at >= (TABLE bound))
     DELETE FROM carteiro.owed_notices WHERE tenant_id = @tenant AND address = @address AND created_at < (TABLE bound)
     RETURNING id",
);

row! {
    /// All that a tenant, or one of its addresses, is to be told.
    pub struct Letter {
        /// The tenant's.
        pub name: String,
        pub language: String,
        pub addresses: Vec<String>,
        /// The addresses that are owed earlier notices. They get these with those, so that none comes out of order.
        behind: Vec<String>,
        /// The one address, if the letter is made of what is owed to it.
        owed_to: Option<String>,
        age_seconds: f64,
        tenant_id: TenantId, ids: Vec<i64>, event_types: Vec<String>, data: Vec<String>,
    }
}

impl Letter {
    /// Oldest first, each with the type of its event.
    pub fn notices(&self) -> Vec<(&str, Notice)> {
        let read = |data: &String| serde_json::from_str(data).ok();
        self.event_types.iter().zip(&self.data).filter_map(|(kind, data)| Some((kind.as_str(), read(data)?))).collect()
    }

    /// How long its oldest notice has waited.
    pub fn age(&self) -> Duration {
        Duration::try_from_secs_f64(self.age_seconds).unwrap_or_default()
    }
}

impl subjects::Mail<'_> {
    pub async fn take(self) -> Result<Option<Letter>, Error> {
        Ok(self.chores.run(|db| async move { TAKE.all(&*db, &[]).await }).await?.pop())
    }

    pub async fn take_owed(self) -> Result<Option<Letter>, Error> {
        Ok(self.chores.run(|db| async move { TAKE_OWED.all(&*db, &[]).await }).await?.pop())
    }

    /// The `refused` addresses are owed it, and are tried again after `wait`.
    pub async fn mark_sent(self, letter: &Letter, refused: &[String], wait: Duration) -> Result<(), Error> {
        let sql = if letter.owed_to.is_some() { &SENT_OWED } else { &SENT };
        let named: Named<'_> = &[
            ("tenant", &letter.tenant_id),
            ("ids", &letter.ids),
            ("address", &letter.owed_to),
            ("owed", &[refused, &letter.behind].concat()),
            ("wait", &wait.as_secs_f64()),
        ];
        self.chores.run(|db| async move { sql.rows(&*db, named).await }).await.map(drop)
    }

    /// It deletes the notices that are older than `oldest`, and gives their number.
    pub async fn put_off(self, letter: &Letter, wait: Duration, oldest: Duration) -> Result<usize, Error> {
        let sql = if letter.owed_to.is_some() { &PUT_OFF_OWED } else { &PUT_OFF };
        let named: Named<'_> = &[
            ("tenant", &letter.tenant_id),
            ("address", &letter.owed_to),
            ("wait", &wait.as_secs_f64()),
            ("oldest", &oldest.as_secs_f64()),
        ];
        Ok(self.chores.run(|db| async move { sql.rows(&*db, named).await }).await?.len())
    }

    pub async fn drop_notices(self, older_than: Duration) -> Result<(), Error> {
        let sql = "WITH bound AS (SELECT now() - $1::float8 * interval '1 second' WHERE NOT EXISTS (TABLE carteiro.restore_hold)),
                        owed AS (DELETE FROM carteiro.owed_notices WHERE created_at < (TABLE bound))
                   DELETE FROM carteiro.notices WHERE created_at < (TABLE bound)";
        self.chores.query(sql, &[&older_than.as_secs_f64()]).await.map(drop)
    }
}
