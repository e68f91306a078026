//! Recording attempts and the transitions that they cause.

use std::collections::HashMap;
use std::sync::Arc;

use carteiro_core::{Attempt, FailureReason, State, Transition, WakeUp, WebhookId, event_type};
use chrono::{DateTime, Utc};
use deadpool_postgres::Transaction;

use super::{Delivery, OwnEvent, health, publish_own};
use crate::{Error, Group, Store, column, header_lines};

/// What happened to a webhook. The attempt's `number` is given when it is written.
pub struct Report {
    pub delivery: Delivery,
    pub attempt: Option<Attempt>,
    pub transition: Option<Transition>,
}

#[derive(Debug, Clone, Copy)]
pub struct Written {
    pub total_attempts: i32,
    /// False if there was no transition, or if another had overtaken it.
    pub applied: bool,
    /// The new due time, if the transition gave one.
    pub due_at: Option<DateTime<Utc>>,
}

/// Writes the reports of a whole process in groups.
pub struct Results {
    store: Store,
    group: Group<Report, Option<Written>>,
}

/// An attempt is always logged, but changes the webhook only if that is still the version that it read. `= ANY (ARRAY[…])`
/// cannot be a merge clause, which leaves the planner no plan but a look-up for each result.
const WRITE: &str = "
    WITH result AS (
        SELECT unnest($1::bigint[]) AS id, unnest($2::int[]) AS version, unnest($3::text[]) AS state,
               unnest($4::text[]) AS failure_reason, unnest($5::smallint[]) AS step, unnest($6::int[]) AS failed_attempts,
               now() + unnest($7::float8[]) * interval '1 second' AS due_at, unnest($8::timestamptz[]) AS started_at,
               unnest($9::int[]) AS duration_ms, unnest($10::smallint[]) AS http_status, unnest($11::text[]) AS trigger,
               unnest($12::text[]) AS outcome, unnest($13::text[]) AS url, unnest($14::text[]) AS request_headers,
               unnest($15::text[]) AS error, unnest($16::text[]) AS response_excerpt),
    applied AS (
        UPDATE carteiro.webhooks w
        SET version = w.version + 1, state = r.state, failure_reason = r.failure_reason, step = r.step,
            failed_attempts = r.failed_attempts, total_attempts = w.total_attempts + (r.outcome IS NOT NULL)::int,
            last_http_status = CASE WHEN r.outcome IS NULL THEN w.last_http_status ELSE r.http_status END
        FROM result r WHERE w.id = ANY (ARRAY[r.id]) AND w.version = r.version
        RETURNING r.*, w.total_attempts, true AS applied),
    overtaken AS (
        UPDATE carteiro.webhooks w SET total_attempts = w.total_attempts + 1
        FROM result r WHERE w.id = ANY (ARRAY[r.id]) AND r.outcome IS NOT NULL AND r.id NOT IN (SELECT id FROM applied)
        RETURNING r.*, w.total_attempts, false AS applied),
    written AS (TABLE applied UNION ALL TABLE overtaken),
    finished AS (DELETE FROM carteiro.queue WHERE webhook_id = ANY (ARRAY(SELECT id FROM applied WHERE due_at IS NULL))),
    postponed AS (
        UPDATE carteiro.queue q SET due_at = a.due_at, replayed = false
        FROM applied a WHERE q.webhook_id = ANY (ARRAY[a.id]) AND a.due_at IS NOT NULL),
    logged AS (
        INSERT INTO carteiro.attempts (webhook_id, number, started_at, duration_ms, http_status, trigger, outcome, url,
                                       request_headers, error, response_excerpt)
        SELECT id, total_attempts, started_at, duration_ms, http_status, trigger, outcome, url, request_headers, error,
               response_excerpt
        FROM written WHERE outcome IS NOT NULL)
    SELECT id, total_attempts, applied, due_at FROM written";

impl Results {
    /// `wake` hears of the endpoints that got one of Carteiro's own events.
    pub fn start(store: Store, wake: impl Fn(WakeUp) + Clone + Send + Sync + 'static) -> Self {
        let writer = store.clone();
        let group = Group::start(move |reports: Vec<Arc<Report>>| {
            let (store, wake) = (writer.clone(), wake.clone());
            async move {
                let (written, wake_ups) = store.write(&reports).await?;
                wake_ups.into_iter().for_each(wake);
                Ok(column(&reports, |report| written.get(&report.delivery.id).copied()))
            }
        });
        Self { store, group }
    }

    /// `None` if the webhook was erased, or if a report with no attempt was overtaken.
    pub async fn write(&self, report: &Arc<Report>) -> Result<Option<Written>, Error> {
        self.group.submit(report.clone(), 0).await
    }

    /// For a report whose last write failed, and may have been committed all the same.
    pub async fn write_again(&self, report: &Arc<Report>) -> Result<Option<Written>, Error> {
        let Some(attempt) = &report.attempt else { return self.write(report).await };
        let logged = "SELECT number FROM carteiro.attempts WHERE webhook_id = $1 AND started_at = $2";
        match self.store.delivery.query_opt(logged, &[&report.delivery.id, &attempt.started_at]).await? {
            Some(row) => Ok(Some(Written { total_attempts: row.try_get(0)?, applied: false, due_at: None })),
            None => self.write(report).await,
        }
    }
}

impl Store {
    async fn write(&self, reports: &[Arc<Report>]) -> Result<(HashMap<WebhookId, Written>, Vec<WakeUp>), Error> {
        // Every writer takes row locks in this order.
        let mut sorted = column(reports, |report| &**report);
        sorted.sort_by_key(|report| report.delivery.id);
        if !sorted.is_sorted_by(|a, b| a.delivery.id < b.delivery.id) {
            // One statement cannot change a row twice. The group is split and tried again.
            return Err(Error::Unexpected("one row for two reports"));
        }
        let sorted = &sorted;
        let work = |mut db: crate::pool::Connection| async move {
            let tx = db.transaction().await?;
            let (written, before) = tokio::try_join!(write_rows(&tx, sorted), health::read(&tx, reports))?;
            let mut own_events = health::update(&tx, before, reports).await?;
            own_events
                .extend(reports.iter().filter_map(|report| exhaustion(report, written.get(&report.delivery.id)?)));
            let wake_ups = publish_own(&tx, &own_events, self.operator_tenant.as_deref()).await?;
            tx.commit().await?;
            Ok((written, wake_ups))
        };
        let (written, wake_ups) = self.delivery.run(work).await?;
        for report in reports.iter().filter(|report| written.contains_key(&report.delivery.id)) {
            report.attempt.iter().for_each(|attempt| self.tally.add(report.delivery.target.tenant, attempt));
        }
        Ok((written, wake_ups))
    }
}

fn exhaustion(report: &Report, written: &Written) -> Option<OwnEvent> {
    let Delivery { progress, event, target, key, .. } = &report.delivery;
    let exhausted = report.transition?.to.state == State::Failed(FailureReason::Exhausted);
    let worth_telling = !event_type::is_own(&event.event_type) && event.event_type != event_type::TEST;
    (written.applied && progress.state == State::Unfinished && exhausted && worth_telling)
        .then(|| OwnEvent { webhook_key: Some(*key), ..OwnEvent::about(event_type::WEBHOOK_FAILED, target) })
}

async fn write_rows(tx: &Transaction<'_>, reports: &[&Report]) -> Result<HashMap<WebhookId, Written>, Error> {
    let progress = column(reports, |report| report.transition.map(|transition| transition.to));
    let attempts = column(reports, |report| report.attempt.as_ref());
    let (states, reasons): (Vec<_>, Vec<_>) = progress
        .iter()
        .map(|progress| match progress.map(|progress| progress.state) {
            None | Some(State::Unfinished) => ("unfinished", None),
            Some(State::Sent) => ("sent", None),
            Some(State::Failed(reason)) => ("failed", Some(reason)),
        })
        .unzip();
    let params: crate::pool::Params<'_> = &[
        &column(reports, |report| report.delivery.id),
        &column(reports, |report| report.transition.map(|_| report.delivery.version)),
        &states,
        &reasons,
        &column(&progress, |progress| progress.map(|progress| progress.step)),
        &column(&progress, |progress| progress.map(|progress| progress.failed_attempts)),
        &column(reports, |report| Some(report.transition?.wait?.actual.as_secs_f64())),
        &column(&attempts, |attempt| attempt.map(|attempt| attempt.started_at)),
        &column(&attempts, |attempt| attempt.map(|attempt| attempt.duration_ms)),
        &column(&attempts, |attempt| attempt.and_then(|attempt| attempt.http_status)),
        &column(&attempts, |attempt| attempt.map(|attempt| attempt.trigger)),
        &column(&attempts, |attempt| attempt.map(|attempt| attempt.outcome)),
        &column(&attempts, |attempt| attempt.map(|attempt| &attempt.url)),
        &column(&attempts, |attempt| attempt.map(|attempt| header_lines::write(&attempt.request_headers))),
        &column(&attempts, |attempt| attempt.and_then(|attempt| attempt.error.as_ref())),
        &column(&attempts, |attempt| attempt.and_then(|attempt| attempt.response_excerpt.as_ref())),
    ];
    let rows = tx.query(&tx.prepare_cached(WRITE).await?, params).await?;
    rows.iter()
        .map(|row| {
            let written =
                Written { total_attempts: row.try_get(1)?, applied: row.try_get(2)?, due_at: row.try_get(3)? };
            Ok((row.try_get(0)?, written))
        })
        .collect()
}
