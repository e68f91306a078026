//! The fleet's `retention` and `archive_retention`. They are stored, so that no one process's settings can delete history.

use std::fmt;
use std::time::Duration;

use carteiro_postgres::{Connection, Named, Sql, row};
use deadpool_postgres::GenericClient;

use super::unfinished::{Locking, leave_out_unfinished};
use crate::{Error, subjects};

/// No more events than this are looked at, to tell what a retention would take.
const COUNTED: usize = 10_000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Retention {
    /// As its author wrote it.
    pub text: String,
    pub age: Duration,
}

impl Retention {
    /// A hundred years, which also stands for "for ever".
    pub const LONGEST: Duration = Duration::from_secs(36_525 * 24 * 3600);

    pub fn for_ever() -> Self {
        Self { text: "for ever".to_owned(), age: Self::LONGEST }
    }

    pub fn days(days: u64) -> Self {
        Self { text: format!("{days}d"), age: Duration::from_secs(days * 24 * 3600) }
    }
}

impl fmt::Display for Retention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RetentionSetting {
    Events,
    Archive,
}

impl RetentionSetting {
    pub const BOTH: [Self; 2] = [Self::Events, Self::Archive];

    pub fn name(self) -> &'static str {
        match self {
            Self::Events => "retention",
            Self::Archive => "archive_retention",
        }
    }
}

#[derive(Default, PartialEq)]
pub struct StoredRetention {
    /// `None` until a first value is accepted.
    pub in_force: Option<Retention>,
    /// It would take more, and has not been confirmed.
    pub waiting: Option<Retention>,
}

/// What a value of `retention` would take from Postgres now.
pub struct Taken {
    pub events: usize,
    /// Webhooks of those events that a disabled endpoint holds.
    pub unsent: usize,
    /// There were too many to count them all.
    pub is_capped: bool,
}

static READ: Sql = Sql::new("SELECT * FROM carteiro.retention WHERE setting = @setting");

row! {
    struct Row {
        in_force: Option<String>, in_force_seconds: Option<f64>, waiting: Option<String>, waiting_seconds: Option<f64>,
    }
}

const ADD_ROW: &str = "INSERT INTO carteiro.retention (setting) VALUES ($1) ON CONFLICT DO NOTHING";

/// A default is stored only where there is nothing, not even a value that waits.
static PROPOSE: Sql = Sql::new(
    "UPDATE carteiro.retention r
     SET (in_force, in_force_seconds, waiting, waiting_seconds) = (
         SELECT CASE WHEN holds THEN @text::text ELSE r.in_force END,
                CASE WHEN holds THEN @seconds::float8 ELSE r.in_force_seconds END,
                CASE WHEN NOT holds THEN @text END, CASE WHEN NOT holds THEN @seconds END
         FROM (SELECT coalesce(@seconds >= r.in_force_seconds, @may_be_first::boolean) AS holds) verdict)
     WHERE setting = @setting AND (@is_given::boolean OR in_force IS NULL AND waiting IS NULL)",
);

static OLD_EVENTS: Sql = Sql::new(
    "SELECT e.id FROM (SELECT id FROM carteiro.tenants WHERE retention IS NULL AND NOT erasing OFFSET 0) t
     CROSS JOIN LATERAL (
         SELECT id FROM carteiro.events
         WHERE tenant_id = ANY (ARRAY[t.id]) AND id < (SELECT carteiro.first_id_at(now() - @seconds::float8 * interval '1 second'))
         ORDER BY tenant_id, id LIMIT @most) e
     LIMIT @most",
);

async fn read(db: &impl GenericClient, setting: RetentionSetting) -> Result<StoredRetention, Error> {
    let retention = |text: Option<String>, seconds: Option<f64>| {
        Some(Retention { text: text?, age: Duration::try_from_secs_f64(seconds?).ok()? })
    };
    let row: Option<Row> = READ.all(db, &[("setting", &setting.name())]).await?.pop();
    Ok(row.map_or_else(StoredRetention::default, |row| StoredRetention {
        in_force: retention(row.in_force, row.in_force_seconds),
        waiting: retention(row.waiting, row.waiting_seconds),
    }))
}

impl subjects::Retention<'_> {
    /// The age past which history may be taken now, or `None` if retention must not run, a tenant's own included.
    /// Whatever prunes, archives or expires history asks here before each batch.
    pub(crate) async fn age_to_take(
        self,
        db: &impl GenericClient,
        setting: RetentionSetting,
    ) -> Result<Option<Duration>, Error> {
        let is_restored_copy =
            db.query_opt(&db.prepare_cached("TABLE carteiro.restore_hold").await?, &[]).await?.is_some();
        if is_restored_copy || !self.clock.is_trusted() {
            return Ok(None);
        }
        Ok(Some(read(db, setting).await?.in_force.map_or(Retention::LONGEST, |retention| retention.age)))
    }

    /// The same, for work that has no connection at hand.
    pub async fn age(self, setting: RetentionSetting) -> Result<Option<Duration>, Error> {
        self.management.run(|db| async move { self.age_to_take(&*db, setting).await }).await
    }

    pub async fn stored(self, setting: RetentionSetting) -> Result<StoredRetention, Error> {
        self.management.run(|db| async move { read(&*db, setting).await }).await
    }

    /// A value that is no shorter than the one in force holds at once, and so does a first one that `may_be_first`. Any
    /// other waits. One that is not given, but only the default, changes nothing that is stored.
    pub async fn propose(
        self,
        setting: RetentionSetting,
        value: &Retention,
        is_given: bool,
        may_be_first: bool,
    ) -> Result<(), Error> {
        let named: Named<'_> = &[
            ("setting", &setting.name()),
            ("text", &value.text),
            ("seconds", &value.age.as_secs_f64()),
            ("is_given", &is_given),
            ("may_be_first", &may_be_first),
        ];
        let propose = |db: Connection| async move {
            db.execute(ADD_ROW, &[&setting.name()]).await?;
            PROPOSE.rows(&*db, named).await.map(drop)
        };
        self.management.run(propose).await
    }

    pub async fn confirm(self, setting: RetentionSetting, value: &Retention) -> Result<(), Error> {
        let sql = "INSERT INTO carteiro.retention (setting, in_force, in_force_seconds) VALUES ($1, $2, $3)
                   ON CONFLICT (setting) DO UPDATE SET in_force = $2, in_force_seconds = $3, waiting = NULL, waiting_seconds = NULL";
        self.management.query(sql, &[&setting.name(), &value.text, &value.age.as_secs_f64()]).await.map(drop)
    }

    /// Forgets the value that waits.
    pub async fn cancel(self, setting: RetentionSetting) -> Result<(), Error> {
        let sql = "UPDATE carteiro.retention SET waiting = NULL, waiting_seconds = NULL WHERE setting = $1";
        self.management.query(sql, &[&setting.name()]).await.map(drop)
    }

    /// Leaves out the tenants that have a retention of their own.
    pub async fn taken_by(self, age: Duration) -> Result<Taken, Error> {
        let count = |mut db: Connection| async move {
            let tx = db.transaction().await?;
            let rows = OLD_EVENTS.rows(&tx, &[("seconds", &age.as_secs_f64()), ("most", &(COUNTED as i64))]).await?;
            let mut old = rows.iter().map(|row| row.try_get("id")).collect::<Result<Vec<i64>, _>>()?;
            let unsent = leave_out_unfinished(&tx, &mut old, Locking::None).await?;
            Ok(Taken { events: old.len(), unsent, is_capped: rows.len() == COUNTED })
        };
        // These connections use only indexes, and may take their time.
        let taken = self.archive.run(count).await;
        self.archive.close_idle();
        taken
    }
}
