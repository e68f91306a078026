//! `rate_limit`: every process takes its turns from one row, so they are evenly spaced across the fleet.

use std::time::Duration;

use carteiro_core::EndpointId;

use crate::{Error, Store};

/// Turns that are now this process's.
pub struct Turns {
    pub count: usize,
    /// Until the first of them or, if there is none, until the next free one.
    pub first_in: Duration,
}

const TAKE: &str = "
    WITH pace AS (
        SELECT greatest(next_at, clock_timestamp()) AS first_at FROM carteiro.paces WHERE endpoint_id = $1 FOR UPDATE),
    wait AS (SELECT first_at, greatest(0, date_part('epoch', first_at - clock_timestamp())) AS seconds FROM pace),
    turns AS (SELECT *, least($3::int, greatest(0, floor(($4::float8 - seconds) * $2::float8) + 1))::int AS count FROM wait)
    UPDATE carteiro.paces SET next_at = first_at + count / $2 * interval '1 second' FROM turns WHERE endpoint_id = $1
    RETURNING count, seconds";

const BEGIN_PACING: &str = "
    INSERT INTO carteiro.paces SELECT id, now() FROM carteiro.endpoints WHERE id = $1 ON CONFLICT DO NOTHING";

impl Store {
    /// Takes up to `wanted` consecutive turns, of those that come within `horizon`.
    pub async fn take_turns(
        &self,
        endpoint: EndpointId,
        per_second: u32,
        wanted: usize,
        horizon: Duration,
    ) -> Result<Turns, Error> {
        let params: crate::pool::Params<'_> =
            &[&endpoint, &f64::from(per_second), &(wanted as i32), &horizon.as_secs_f64()];
        let mut taken = self.delivery.query_opt(TAKE, params).await?;
        if taken.is_none() {
            self.delivery.query(BEGIN_PACING, &[&endpoint]).await?;
            taken = self.delivery.query_opt(TAKE, params).await?;
        }
        let Some(row) = taken else { return Ok(Turns { count: 0, first_in: horizon }) };
        let first_in = Duration::try_from_secs_f64(row.try_get("seconds")?).unwrap_or_default();
        Ok(Turns { count: row.try_get::<_, i32>("count")? as usize, first_in })
    }
}
