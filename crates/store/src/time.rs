//! Judging Postgres's clock by what the database has seen.

use carteiro_postgres::{FromRow, LEAP, row};
use chrono::{DateTime, TimeDelta, Utc};

use crate::{Database, Error, Store, TIMEOUT};

/// The last time that the database is known to have seen: that of its newest id, or else of its making.
const READINGS: &str = "
    SELECT pg_catalog.clock_timestamp() AS postgres,
           coalesce(to_timestamp(greatest((SELECT max(id) >> 20 FROM carteiro.events),
                                          pg_sequence_last_value('carteiro.id_floor')) / 1000.0),
                    (SELECT min(created_at) FROM carteiro.profiles)) AS last_seen";

row! {
    struct Readings { postgres: DateTime<Utc>, last_seen: DateTime<Utc> }
}

async fn read_clock(database: &Database) -> Result<Readings, Error> {
    let session = database.connect("check").await?;
    Readings::from_row(&tokio::time::timeout(TIMEOUT, session.client.query_typed_one(READINGS, &[])).await??)
}

/// Refuses a clock that differs from this machine's, or that has given out ids in the future.
pub async fn check_clock(database: &Database) -> Result<(), Error> {
    let (Readings { postgres, last_seen }, own) = (read_clock(database).await?, Utc::now());
    if (postgres - own).abs() > LEAP {
        return Err(Error::Unfit(format!(
            "Postgres's clock says {postgres}, and this machine's says {own}\nSet the wrong one. Retention \
                 stops while they are over an hour apart"
        )));
    }
    if last_seen - postgres > LEAP {
        return Err(Error::Unfit(format!(
            "Postgres's clock has gone back from {last_seen}\nUntil that time, new events count as recorded \
                 then in lists and jobs, so select them by tenant or type"
        )));
    }
    Ok(())
}

impl Store {
    /// For a process that is starting, and so cannot have seen a leap. If its own clock and Postgres's are over a day
    /// apart, it believes the one that is nearer to what the database last saw.
    pub async fn choose_clock(&self) -> Result<(), Error> {
        let (Readings { postgres, last_seen }, own) = (read_clock(&self.database).await?, Utc::now());
        let is_own_better =
            (postgres - own).abs() > TimeDelta::days(1) && (own - last_seen).abs() < (postgres - last_seen).abs();
        self.clock.start_at(if is_own_better { own } else { postgres }, postgres, own);
        Ok(())
    }

    /// How far Postgres's clock is ahead of this machine's.
    pub fn clock_skew(&self) -> TimeDelta {
        self.clock.skew()
    }
}
