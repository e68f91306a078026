//! Endpoints' health. A row is written only when its health changes.

use std::collections::BTreeMap;
use std::sync::Arc;

use carteiro_core::{EndpointId, Health, Observation, Outcome, event_type};
use chrono::TimeDelta;
use deadpool_postgres::Transaction;
use tokio_postgres::Row;

use super::{OwnEvent, Report};
use crate::{Error, column};

const READ: &str = "
    SELECT id, failing_since, timing_out, disabled_at IS NOT NULL AS disabled, outage_announced
    FROM carteiro.endpoints WHERE id = ANY ($1) AND deleted_at IS NULL";

pub(super) async fn read(tx: &Transaction<'_>, reports: &[Arc<Report>]) -> Result<Vec<Row>, Error> {
    let endpoints = column(reports, |report| report.delivery.target.id);
    Ok(tx.query(&tx.prepare_cached(READ).await?, &[&endpoints]).await?)
}

/// Applies the reports, in the order in which their attempts ended, and gives the events that the changes call for.
pub(super) async fn update(
    tx: &Transaction<'_>,
    read: Vec<Row>,
    reports: &[Arc<Report>],
) -> Result<Vec<OwnEvent>, Error> {
    let mut by_endpoint: BTreeMap<EndpointId, Vec<&Report>> = BTreeMap::new();
    reports.iter().for_each(|report| by_endpoint.entry(report.delivery.target.id).or_default().push(report));
    let mut changing = Vec::new();
    for row in &read {
        let (id, before) = (row.try_get("id")?, health(row)?);
        if by_endpoint.get(&id).is_some_and(|reports| after(before, reports) != before) {
            changing.push(id);
        }
    }
    let mut events = Vec::new();
    if changing.is_empty() {
        return Ok(events);
    }
    // Read again under a lock, so that of two processes that see the same change only one announces it.
    let lock = tx.prepare_cached(&format!("{READ} ORDER BY id FOR NO KEY UPDATE")).await?;
    let mut changes = Vec::new();
    for row in tx.query(&lock, &[&changing]).await? {
        let (id, before) = (row.try_get::<_, EndpointId>("id")?, health(&row)?);
        let Some(reports @ [report, ..]) = by_endpoint.get(&id).map(Vec::as_slice) else { continue };
        let after = after(before, reports);
        if after.disabled && !before.disabled {
            events.push(OwnEvent::about(event_type::ENDPOINT_DISABLED, &report.delivery.target));
        }
        if after.failing_since != before.failing_since && row.try_get("outage_announced")? {
            events.push(OwnEvent::about(event_type::ENDPOINT_RECOVERED, &report.delivery.target));
        }
        changes.push((id, after));
    }
    write(tx, &changes).await?;
    Ok(events)
}

async fn write(tx: &Transaction<'_>, changes: &[(EndpointId, Health)]) -> Result<(), Error> {
    let sql = "
        UPDATE carteiro.endpoints p
        SET failing_since = c.failing_since, timing_out = c.timing_out,
            outage_announced = p.outage_announced AND p.failing_since IS NOT DISTINCT FROM c.failing_since,
            disabled_at = CASE WHEN c.disabled THEN coalesce(p.disabled_at, now()) END
        FROM unnest($1::int[], $2::timestamptz[], $3::boolean[], $4::boolean[]) AS c (id, failing_since, timing_out, disabled)
        WHERE p.id = ANY (ARRAY[c.id])";
    let params: crate::pool::Params<'_> = &[
        &column(changes, |(id, _)| *id),
        &column(changes, |(_, health)| health.failing_since),
        &column(changes, |(_, health)| health.timing_out),
        &column(changes, |(_, health)| health.disabled),
    ];
    tx.execute(&tx.prepare_cached(sql).await?, params).await?;
    Ok(())
}

fn health(row: &Row) -> Result<Health, Error> {
    Ok(Health {
        failing_since: row.try_get("failing_since")?,
        timing_out: row.try_get("timing_out")?,
        disabled: row.try_get("disabled")?,
    })
}

fn after(before: Health, reports: &[&Report]) -> Health {
    reports.iter().fold(before, |health, Report { delivery, attempt, transition }| match attempt {
        // The failure of one of Carteiro's own events must not lead to another.
        Some(attempt) if attempt.outcome != Outcome::Success && event_type::is_own(&delivery.event.event_type) => {
            health
        }
        Some(attempt) if transition.is_some() => {
            let took = TimeDelta::milliseconds(attempt.duration_ms.into());
            health.after(
                &delivery.profile.rules,
                Observation {
                    outcome: attempt.outcome,
                    http_status: attempt.http_status,
                    at: attempt.started_at + took,
                    took,
                },
            )
        }
        _ => health,
    })
}
