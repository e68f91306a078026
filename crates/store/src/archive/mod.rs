//! Postgres's side of the archive: that there is one, which files are being written, and what must still be erased there.
//! `V10__privacy.sql` explains the tables.

mod erasures;
mod moves;
mod reading;

use std::sync::atomic::Ordering;

use chrono::{DateTime, Utc};
pub use erasures::{Erasure, PendingErasure, Redacted, Sought};
pub use reading::{Read, Revision};
use uuid::Uuid;

use crate::{Error, subjects};
use carteiro_postgres::{FromRow, row};

row! {
    pub struct Record {
        pub id: Uuid,
        /// This database's own id, by which the archive names its owner.
        pub database: Uuid,
        /// After a planned move, the database from which this one may take the archive over.
        pub source: Option<Uuid>,
        /// It started the archive or adopted it, and has not been copied since.
        pub owned: bool,
        /// It is a restored copy, and is held.
        pub is_held: bool,
        pub pass_as_of: Option<DateTime<Utc>>,
        pub pass_done: bool,
        pub expired_at: Option<DateTime<Utc>>,
        pub oldest_erasure: Option<DateTime<Utc>>,
        pub now: DateTime<Utc>,
    }
}

impl subjects::Archive<'_> {
    /// For a process with `archive_url`, which must prune nothing even before the archive is recorded.
    pub fn expect(self) {
        self.expects_archive.store(true, Ordering::Relaxed);
    }

    pub async fn record(self) -> Result<Option<Record>, Error> {
        let sql = "SELECT a.id, o.id AS database, source_id AS source, owned, held_since IS NOT NULL AS is_held,
                          pass_as_of, pass_done, expired_at, now(),
                          (SELECT min(created_at) FROM carteiro.archive_erasures) AS oldest_erasure
                   FROM carteiro.archive a, carteiro.origin o";
        self.management.query_opt(sql, &[]).await?.as_ref().map(Record::from_row).transpose()
    }

    /// Does nothing if there is one already.
    pub async fn create(self, id: Uuid, owned: bool) -> Result<(), Error> {
        let sql = "INSERT INTO carteiro.archive (id, owned) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        self.management.query(sql, &[&id, &owned]).await.map(drop)
    }

    pub async fn database_id(self) -> Result<Uuid, Error> {
        let row = self.management.query_opt("SELECT id FROM carteiro.origin", &[]).await?;
        Ok(row.ok_or(Error::Unexpected("no row in carteiro.origin"))?.try_get("id")?)
    }

    /// Gives this database a new id for the archive to name, which no snapshot or successor of it has.
    pub async fn adopt(self) -> Result<Uuid, Error> {
        let sql = "WITH adopted AS (UPDATE carteiro.archive SET owned = true)
                   UPDATE carteiro.origin SET id = $1, source_id = NULL";
        let id = Uuid::new_v4();
        self.management.query(sql, &[&id]).await.map(|_| id)
    }

    /// How many erasures will now never reach the archive, or `None` if there was no archive.
    pub async fn forget(self) -> Result<Option<i64>, Error> {
        let sql = "WITH erasures AS (DELETE FROM carteiro.archive_erasures RETURNING id)
                   DELETE FROM carteiro.archive RETURNING (SELECT count(*) FROM erasures)";
        Ok(self.management.query_opt(sql, &[]).await?.map(|row| row.try_get(0)).transpose()?)
    }

    /// Gives the time as of which it moves events: that of an unfinished pass, if there is one.
    pub async fn begin_pass(self) -> Result<Option<DateTime<Utc>>, Error> {
        let sql = "UPDATE carteiro.archive SET pass_as_of = CASE WHEN pass_done THEN now() ELSE pass_as_of END, pass_done = false
                   RETURNING pass_as_of";
        Ok(self.archive.query_opt(sql, &[]).await?.map(|row| row.try_get(0)).transpose()?)
    }

    pub async fn end_pass(self, has_expired_files: bool) -> Result<(), Error> {
        let sql =
            "UPDATE carteiro.archive SET pass_done = true, expired_at = CASE WHEN $1 THEN now() ELSE expired_at END";
        self.archive.query(sql, &[&has_expired_files]).await.map(drop)
    }

    /// Only the process that holds the archive's lock needs these connections.
    pub fn close_connections(self) {
        self.archive.close_idle();
    }
}
