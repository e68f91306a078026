//! Migrations. One only ever adds, so a binary accepts a schema that is newer than its own.

mod runner;
mod step;
#[cfg(test)]
mod tests;

use tokio_postgres::error::SqlState;

use crate::{Database, Error};

/// A file of `migrations/`.
struct Migration {
    version: i32,
    name: &'static str,
    sql: &'static str,
}

macro_rules! migrations {
    ($($version:literal $name:literal)*) => {
        const MIGRATIONS: &[Migration] = &[$(Migration {
            version: $version,
            name: $name,
            sql: include_str!(concat!("../../../migrations/V", $version, "__", $name, ".sql")),
        }),*];

        /// The highest of these versions, as SQL for `concat!`.
        macro_rules! newest_migration {
            () => { concat!("greatest(0", $(", ", $version,)* ")") };
        }
    };
}

migrations! {
    1 "delivery"
    2 "access"
    3 "dashboard"
    4 "mixed_fleets"
    5 "tenant_versions"
    6 "shaping"
    7 "reaching"
    8 "incidents"
    9 "order_and_feed"
    10 "privacy"
    11 "endpoint_tallies"
    12 "svix"
    13 "oldest_release"
    14 "copies"
    15 "closing"
    16 "resends_and_deleted_history"
    17 "retention_and_clock"
    18 "keyed_hashes"
    19 "portal_links"
}

const OLDEST_POSTGRES: i32 = 15_00_00;

impl Database {
    /// Brings the schema up to date beside a working fleet, and gives the names of the migrations that it applied. It
    /// waits for as long as a backup, or another `migrate`, is in its way.
    pub async fn migrate(&self) -> Result<Vec<String>, Error> {
        self.check_server().await?;
        let session = self.connect("migrate").await?;
        runner::refuse_unmarked_fleet(&session.client).await?;
        runner::run(&session.client, MIGRATIONS).await
    }

    /// Refuses a database that lacks one of this binary's migrations.
    pub async fn check_schema(&self) -> Result<(), Error> {
        let session = self.connect("check").await?;
        let applied = session.client.query_one("SELECT ARRAY(SELECT version FROM carteiro.migrations)", &[]);
        let applied: Vec<i32> = match tokio::time::timeout(crate::PATIENCE, applied).await? {
            Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => Vec::new(),
            row => row?.try_get(0)?,
        };
        if MIGRATIONS.iter().any(|migration| !applied.contains(&migration.version)) {
            return Err(Error::Unfit("the database's schema is not up to date; run `carteiro migrate`".into()));
        }
        Ok(())
    }

    /// Refuses a server on which the promises cannot be kept.
    pub async fn check_server(&self) -> Result<(), Error> {
        // This has a limit of its own, which grows with the hosts. An outer one would hide what is wrong with each.
        let session = self.connect("check").await?;
        // It is not prepared, since a pooler in transaction mode is not yet ruled out.
        let facts = "SELECT current_setting('server_version_num')::int, current_setting('server_encoding')";
        let row = tokio::time::timeout(crate::PATIENCE, session.client.query_typed_one(facts, &[])).await??;
        drop(session);
        if row.try_get::<_, i32>(0)? < OLDEST_POSTGRES {
            return Err(Error::Unfit("Carteiro needs Postgres 15 or later".into()));
        }
        if row.try_get::<_, &str>(1)? != "UTF8" {
            return Err(Error::Unfit("the database's encoding is not UTF8; create it with ENCODING 'UTF8'".into()));
        }
        tokio::time::timeout(crate::PATIENCE, self.refuse_transaction_pooling()).await?
    }
}
