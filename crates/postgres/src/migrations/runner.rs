//! Applying migrations without holding up the fleet that is using the tables.

use std::hash::Hasher;
use std::time::{Duration, Instant};

use siphasher::sip::SipHasher13;
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;

use super::Migration;
use super::step::Step;
use crate::Error;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const BETWEEN_WARNINGS: Duration = Duration::from_secs(5);

/// A session that waited inside `pg_advisory_lock` would hold a snapshot, which an index build would wait for in turn.
const TRY_LOCK: &str = "SELECT pg_try_advisory_lock(hashtext('carteiro'), 1)";
const UNLOCK: &str = "SELECT pg_advisory_unlock(hashtext('carteiro'), 1)";

/// `migration_steps` has a row only while a migration is half applied. CREATE SCHEMA IF NOT EXISTS
/// would ask for a privilege that an existing schema's owner may lack.
const PREPARE: &str = "
    DO $$ BEGIN
        IF to_regnamespace('carteiro') IS NULL THEN CREATE SCHEMA carteiro; END IF;
        IF to_regclass('carteiro.migrations') IS NULL THEN
            CREATE TABLE carteiro.migrations (
                version int PRIMARY KEY, name varchar(255), applied_on varchar(255), checksum varchar(255));
        END IF;
        IF to_regclass('carteiro.migration_steps') IS NULL THEN
            CREATE TABLE carteiro.migration_steps (version int PRIMARY KEY, done int NOT NULL);
        END IF;
    END $$";

const PROGRESS: &str = "
    SELECT (SELECT checksum FROM carteiro.migrations WHERE version = $1) AS checksum,
           coalesce((SELECT done FROM carteiro.migration_steps WHERE version = $1), 0) AS done";

const OLDEST_TRANSACTION: &str = "
    SELECT format('%s (pid %s)', application_name, pid) FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid() AND pid IN (
        SELECT pid FROM pg_locks JOIN pg_class ON oid = relation WHERE relnamespace = to_regnamespace('carteiro'))
    ORDER BY xact_start LIMIT 1";

/// Gives the names of the migrations that it applied.
pub async fn run(db: &Client, migrations: &[Migration]) -> Result<Vec<String>, Error> {
    db.batch_execute(crate::DURABLE_COMMITS).await?;
    db.batch_execute("SET statement_timeout = 0; SET lock_timeout = 0; SET client_connection_check_interval = '1s'")
        .await?;
    let (mut applied, mut pause, mut warned_at) = (Vec::new(), FIRST_PAUSE, Instant::now());
    loop {
        if db.query_one(TRY_LOCK, &[]).await?.try_get(0)? {
            match apply_missing(db, migrations, &mut applied).await {
                // A `serve` that is starting needs this lock, so it is not kept through the pause.
                Err(error) if gave_way(&error) => db.batch_execute(UNLOCK).await?,
                result => return result.map(|()| applied),
            }
        }
        if warned_at.elapsed() >= BETWEEN_WARNINGS {
            let oldest = db.query_opt(OLDEST_TRANSACTION, &[]).await?;
            let oldest_transaction: Option<String> = oldest.map(|row| row.try_get(0)).transpose()?;
            tracing::warn!(oldest_transaction, "waiting to migrate: a table is busy, or another migrate is running");
            warned_at = Instant::now();
        }
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

fn gave_way(error: &Error) -> bool {
    error.is(&SqlState::LOCK_NOT_AVAILABLE) || error.is(&SqlState::T_R_DEADLOCK_DETECTED)
}

async fn apply_missing(db: &Client, migrations: &[Migration], applied: &mut Vec<String>) -> Result<(), Error> {
    db.batch_execute(PREPARE).await?;
    for migration in migrations {
        let title = format!("V{}__{}", migration.version, migration.name);
        let failed = |cause: &dyn std::fmt::Display| Error::Unfit(format!("a migration failed: {title}: {cause}"));
        let checksum = checksum(migration);
        let progress = db.query_one(PROGRESS, &[&migration.version]).await?;
        match progress.try_get::<_, Option<&str>>("checksum")? {
            Some(stored) if stored == checksum.to_string() => continue,
            Some(_) => return Err(failed(&"the database has a different migration with this number")),
            None => {}
        }
        match apply(db, migration, checksum, progress.try_get::<_, i32>("done")? as usize).await {
            Err(error) if error.db().is_some() && !gave_way(&error) => return Err(failed(&error)),
            result => result?,
        }
        applied.push(title);
    }
    Ok(())
}

/// Frozen, since every database has the checksums of the migrations that were applied to it.
pub fn checksum(Migration { version, name, sql }: &Migration) -> u64 {
    const END_OF_TEXT: &[u8] = &[0xFF];
    let mut hasher = SipHasher13::new();
    for part in [name.as_bytes(), END_OF_TEXT, &version.to_le_bytes(), sql.as_bytes(), END_OF_TEXT] {
        hasher.write(part);
    }
    hasher.finish()
}

/// Goes on after the steps that are `done`.
async fn apply(db: &Client, migration: &Migration, checksum: u64, done: usize) -> Result<(), Error> {
    let Migration { version, name, sql } = migration;
    let steps = Step::all_of(sql);
    for (number, step) in (1..).zip(&steps).skip(done) {
        let record = if number < steps.len() {
            format!("INSERT INTO carteiro.migration_steps (version, done) VALUES ({version}, {number})")
        } else {
            format!(
                "INSERT INTO carteiro.migrations (version, name, applied_on, checksum)
                 VALUES ({version}, '{name}', to_char(now() AT TIME ZONE 'UTC', 'YYYY-MM-DD\"T\"HH24:MI:SS\"Z\"'), '{checksum}')"
            )
        };
        step.run(db, &format!("DELETE FROM carteiro.migration_steps WHERE version = {version}; {record}")).await?;
    }
    Ok(())
}
