//! Migrations. One only ever adds, so a binary accepts a schema that is newer than its own.

use refinery::{Migration, Runner};
use tokio_postgres::error::SqlState;

use crate::{Database, Error};

const MIGRATIONS: &[(&str, &str)] = &[
    ("V1__delivery", include_str!("../migrations/V1__delivery.sql")),
    ("V2__access", include_str!("../migrations/V2__access.sql")),
    ("V3__dashboard", include_str!("../migrations/V3__dashboard.sql")),
];

const OLDEST_POSTGRES: i32 = 15_00_00;

impl Database {
    /// Brings the schema up to date, and gives the names of the migrations that it applied.
    pub async fn migrate(&self) -> Result<Vec<String>, Error> {
        self.check_server().await?;
        let mut session = self.connect("migrate").await?;
        // refinery takes no lock. This one lasts until the session closes.
        session
            .client
            .batch_execute("SET statement_timeout = 0; SELECT pg_advisory_lock(hashtext('carteiro'), 1)")
            .await?;
        // CREATE SCHEMA IF NOT EXISTS would ask for a privilege that the owner of an existing schema may lack.
        if session.client.query_opt("SELECT FROM pg_namespace WHERE nspname = 'carteiro'", &[]).await?.is_none() {
            session.client.batch_execute("CREATE SCHEMA carteiro").await?;
        }
        let migrations: Result<Vec<_>, _> =
            MIGRATIONS.iter().map(|(name, sql)| Migration::unapplied(name, sql)).collect();
        let mut runner = Runner::new(&migrations.map_err(failed)?).set_abort_missing(false);
        runner.set_migration_table_name("carteiro.migrations");
        let report = runner.run_async(&mut session.client).await.map_err(failed)?;
        Ok(report.applied_migrations().iter().map(ToString::to_string).collect())
    }

    /// Refuses a database that lacks one of this binary's migrations.
    pub async fn check_schema(&self) -> Result<(), Error> {
        let session = self.connect("check").await?;
        let applied = session.client.query_one("SELECT count(*) FROM carteiro.migrations", &[]);
        let applied: i64 = match tokio::time::timeout(crate::PATIENCE, applied).await? {
            Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => 0,
            row => row?.try_get(0)?,
        };
        if applied < MIGRATIONS.len() as i64 {
            return Err(Error::Unfit("the database's schema is not up to date; run `carteiro migrate`".into()));
        }
        Ok(())
    }

    /// Refuses a server on which the promises cannot be kept.
    pub async fn check_server(&self) -> Result<(), Error> {
        tokio::time::timeout(crate::PATIENCE, async {
            self.refuse_transaction_pooling().await?;
            let session = self.connect("check").await?;
            let facts = "SELECT current_setting('server_version_num')::int, current_setting('server_encoding')";
            let row = session.client.query_one(facts, &[]).await?;
            if row.try_get::<_, i32>(0)? < OLDEST_POSTGRES {
                return Err(Error::Unfit("Carteiro needs Postgres 15 or later".into()));
            }
            if row.try_get::<_, &str>(1)? != "UTF8" {
                return Err(Error::Unfit("the database's encoding is not UTF8; create it with ENCODING 'UTF8'".into()));
            }
            Ok(())
        })
        .await?
    }
}

fn failed(error: refinery::Error) -> Error {
    let cause = match error.kind() {
        refinery::error::Kind::Connection(_, cause) => cause.downcast_ref::<tokio_postgres::Error>(),
        _ => None,
    };
    let said = cause.and_then(tokio_postgres::Error::as_db_error).map(|db| format!(": {}", db.message()));
    Error::Unfit(format!("a migration failed: {error}{}", said.unwrap_or_default()))
}
