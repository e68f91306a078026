//! Endpoints' health. A row is written only when its health changes. An attempt that was made with settings which the
//! endpoint no longer has says nothing of it.

use std::collections::{BTreeMap, HashMap};

use carteiro_core::{EndpointId, Health, Observation, Outcome, Stage, event_type};
use carteiro_postgres::{Named, Sql, row};
use chrono::{DateTime, TimeDelta, Utc};
use deadpool_postgres::Transaction;

use super::report::Report;
use crate::endpoints::targets::settings_hash;
use crate::events::own::OwnEvent;
use crate::{Error, column};

static LOCK: Sql = Sql::new(concat!(
    "SELECT p.id, failing_since, timing_out, disabled_at IS NOT NULL AS disabled, outage_announced, ",
    settings_hash!(),
    " FROM carteiro.endpoints p JOIN carteiro.tenants t ON t.id = p.tenant_id
     WHERE p.id = ANY (@ids) AND p.deleted_at IS NULL ORDER BY p.id FOR NO KEY UPDATE OF p",
));

/// Only the workers know the setting `catch_up`, so a recovery is noted wherever that could apply.
static WRITE: Sql = Sql::new(
    "WITH recovered AS (
         INSERT INTO carteiro.catch_ups (endpoint_id, recovered_at)
         SELECT id, now() FROM carteiro.endpoints
         WHERE id = ANY (@recovered) AND carteiro.catch_up_every(catch_up_seconds, profile, 1) IS NOT NULL
         ON CONFLICT (endpoint_id) DO UPDATE SET recovered_at = excluded.recovered_at)
     UPDATE carteiro.endpoints p
     SET failing_since = c.failing_since, timing_out = c.timing_out,
         outage_announced = p.outage_announced AND p.failing_since IS NOT DISTINCT FROM c.failing_since,
         disabled_at = CASE WHEN c.disabled THEN coalesce(p.disabled_at, now()) END
     FROM unnest(@id::int[], @failing_since::timestamptz[], @timing_out::boolean[], @disabled::boolean[])
          AS c (id, failing_since, timing_out, disabled)
     WHERE p.id = ANY (ARRAY[c.id])",
);

row! {
    struct HealthRow {
        id: EndpointId, failing_since: Option<DateTime<Utc>>, timing_out: bool, disabled: bool, outage_announced: bool,
        settings_hash: i64,
    }
}

/// Whether it would disable an endpoint that had been failing for long enough.
pub(crate) fn may_disable(report: &Report) -> bool {
    after(Health { failing_since: Some(DateTime::UNIX_EPOCH), ..Health::default() }, &[report]).disabled
}

/// The reports of the endpoints whose health they change.
pub(crate) fn changing<'a>(failing: &HashMap<EndpointId, Health>, reports: &[&'a Report]) -> Vec<&'a Report> {
    let changes = |((endpoint, _), reports): &((EndpointId, i64), Vec<&Report>)| {
        let before = failing.get(endpoint).copied().unwrap_or_default();
        after(before, reports) != before
    };
    by_settings(reports).into_iter().filter(changes).flat_map(|(_, reports)| reports).collect()
}

/// Applies the reports, in the order in which their attempts ended, and gives the events that the changes call for.
/// It reads the health again under a lock, so that of two processes that see the same change only one announces it.
pub(crate) async fn update(tx: &Transaction<'_>, reports: &[&Report]) -> Result<Vec<OwnEvent>, Error> {
    let (by_settings, mut events) = (by_settings(reports), Vec::new());
    let (mut changes, mut recovered) = (Vec::new(), Vec::new());
    if by_settings.is_empty() {
        return Ok(events);
    }
    for row in LOCK.all(tx, &[("ids", &column(by_settings.keys(), |(id, _)| *id))]).await? {
        let HealthRow { id, failing_since, timing_out, disabled, outage_announced, settings_hash } = row;
        let Some(reports) = by_settings.get(&(id, settings_hash)) else { continue };
        let after = after(Health { failing_since, timing_out, disabled }, reports);
        if after.disabled && !disabled {
            events.push(OwnEvent::about(event_type::ENDPOINT_DISABLED, id));
        }
        if failing_since.is_some() && after.failing_since != failing_since {
            recovered.push(id);
            let event = OwnEvent { failing_since, ..OwnEvent::about(event_type::ENDPOINT_RECOVERED, id) };
            events.extend(outage_announced.then_some(event));
        }
        changes.push((id, after));
    }
    let named: Named<'_> = &[
        ("recovered", &recovered),
        ("id", &column(&changes, |(id, _)| *id)),
        ("failing_since", &column(&changes, |(_, health)| health.failing_since)),
        ("timing_out", &column(&changes, |(_, health)| health.timing_out)),
        ("disabled", &column(&changes, |(_, health)| health.disabled)),
    ];
    WRITE.rows(tx, named).await?;
    Ok(events)
}

/// By endpoint, and by the hash of the settings that the attempt was made with.
fn by_settings<'a>(reports: &[&'a Report]) -> BTreeMap<(EndpointId, i64), Vec<&'a Report>> {
    let mut by_settings: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for &report in reports {
        let target = &report.delivery.target;
        by_settings.entry((target.id, target.settings_hash)).or_default().push(report);
    }
    by_settings
}

fn after(before: Health, reports: &[&Report]) -> Health {
    reports.iter().fold(before, |health, report| match &report.attempt {
        // A template that fails says nothing of the receiver.
        Some(attempt) if attempt.stage == Stage::Template => health,
        // The failure of one of Carteiro's own events must not lead to another.
        Some(attempt)
            if attempt.outcome != Outcome::Success && event_type::is_own(&report.delivery.event.event_type) =>
        {
            health
        }
        Some(attempt) if report.transition.is_some() || attempt.catch_up => {
            let took = TimeDelta::milliseconds(attempt.duration_ms.into());
            let after = health.after(
                // The endpoint's own, which an older webhook's may not be.
                &report.delivery.target.profile.rules,
                Observation {
                    outcome: attempt.outcome,
                    // A token server's 410 does not mean that the endpoint is gone.
                    http_status: attempt.http_status.filter(|_| attempt.stage == Stage::Request),
                    at: attempt.started_at + took,
                    took,
                },
            );
            if attempt.catch_up { Health { disabled: health.disabled, ..after } } else { after }
        }
        _ => health,
    })
}
