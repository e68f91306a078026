//! The parts of a migration, which lines of `-- step` divide. Each commits by itself, so one that locks a single busy
//! table can never be in a deadlock with the fleet.

use tokio_postgres::Client;

use crate::Error;

/// Every later statement on a table queues behind a migration that waits for it. This is under Postgres's
/// `deadlock_timeout`, so it is always the migration that gives way.
const GIVE_WAY_SOON: &str = "SET LOCAL lock_timeout = '200ms'";

pub(super) enum Step<'a> {
    Transaction(&'a str),
    /// One `CREATE [UNIQUE] INDEX CONCURRENTLY name ON …`. It waits for older transactions, but holds up nobody.
    Index {
        name: &'a str,
        sql: &'a str,
    },
}

impl<'a> Step<'a> {
    pub fn all_of(migration: &'a str) -> Vec<Self> {
        migration.split("\n-- step\n").map(Self::read).collect()
    }

    fn read(sql: &'a str) -> Self {
        let code = sql.lines().filter(|line| !line.trim_start().starts_with("--"));
        let words: Vec<_> = code.flat_map(str::split_whitespace).collect();
        match words[..] {
            ["CREATE", "INDEX", "CONCURRENTLY", name, "ON", ..]
            | ["CREATE", "UNIQUE", "INDEX", "CONCURRENTLY", name, "ON", ..] => Self::Index { name, sql },
            _ => Self::Transaction(sql),
        }
    }

    /// `record` is the SQL that notes the step as done.
    pub async fn run(&self, db: &Client, record: &str) -> Result<(), Error> {
        match self {
            // Statements sent together are one transaction, which holds its locks through no round trip.
            Self::Transaction(sql) => db.batch_execute(&format!("{GIVE_WAY_SOON};\n{sql}\n;{record}")).await?,
            Self::Index { name, sql } => {
                build_index(db, &format!("carteiro.{name}"), sql).await?;
                db.batch_execute(record).await?;
            }
        }
        Ok(())
    }
}

/// A build that was cut short leaves an invalid index, which slows writes and serves no read.
async fn build_index(db: &Client, name: &str, sql: &str) -> Result<(), Error> {
    let valid = "SELECT FROM pg_index WHERE indexrelid = to_regclass($1) AND indisvalid";
    if db.query_opt(valid, &[&name]).await?.is_none() {
        db.batch_execute(&format!("DROP INDEX CONCURRENTLY IF EXISTS {name}")).await?;
        db.batch_execute(sql).await?;
    }
    Ok(())
}
