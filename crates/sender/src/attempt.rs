//! One attempt, from a locked webhook to its recorded result.

use std::sync::Arc;
use std::time::Duration;

use carteiro_core::{Attempt, FailureReason, Outcome, State, Status, Transition, Trigger, WakeUp, Webhook};
use carteiro_store::{Delivery, Error, Lock, PATIENCE, Report, Written};
use tokio::time::{Instant, sleep, sleep_until};
use tracing::{Instrument, Span, field};

use crate::http::Exchange;
use crate::{Pass, Sender, Slot, trace};

const WRITE_PAUSE: Duration = Duration::from_millis(200);

/// All that an attempt must hold before it starts.
pub struct Start {
    pub delivery: Delivery,
    pub lock: Lock,
    pub slot: Slot,
    pub pass: Pass,
}

/// An attempt that is recorded.
pub struct Attempted {
    report: Arc<Report>,
    written: Written,
}

impl Attempted {
    pub(crate) fn attempt(&self) -> Option<Attempt> {
        Some(Attempt { number: self.written.total_attempts, ..self.report.attempt.clone()? })
    }

    /// Brings a view of the webhook from before the attempt up to date.
    pub fn apply_to(&self, webhook: &mut Webhook) {
        webhook.total_attempts = self.written.total_attempts;
        let Some(Transition { to, wait }) = self.report.transition.filter(|_| self.written.applied) else { return };
        webhook.number_of_attempts = to.failed_attempts;
        webhook.next_attempt_at = self.written.due_at;
        webhook.last_http_status = self.report.attempt.as_ref().and_then(|attempt| attempt.http_status);
        (webhook.status, webhook.failure_reason) = match to.state {
            State::Sent => (Status::Sent, None),
            State::Failed(reason) => (Status::Failed, Some(reason)),
            State::Unfinished if wait.is_some_and(|wait| wait.actual.is_zero()) => (Status::OnQueue, None),
            State::Unfinished => (Status::PendingShipment, None),
        };
    }
}

impl Sender {
    /// A receiver's failure is an outcome, never an `Err`. After an `Err` the webhook is as it was, and is attempted
    /// again. `None` if it was erased meanwhile.
    pub async fn attempt(&self, start: Start, trigger: Trigger) -> Result<Option<Attempted>, Error> {
        let Start { delivery, lock, slot, pass } = start;
        if let Some(turn) = pass.turn {
            sleep_until(turn).await;
        }
        let span = span(&delivery, trigger);
        let attempt = async {
            let exchange =
                self.send(&delivery, &lock, &slot, trigger).await.inspect_err(|_| self.hand_back(&delivery))?;
            drop(pass);
            self.observe(&delivery, &exchange.attempt);
            slot.observe(exchange.attempt.outcome);
            let Exchange { attempt, retry_after } = exchange;
            // Without the lock, another process may be sending it now. Only a success is worth overtaking that with.
            let decides = lock.is_held() || attempt.outcome == Outcome::Success;
            let schedule = delivery.profile.rules.schedule(&delivery.event.event_type);
            let transition =
                delivery.progress.after(schedule, attempt.outcome, retry_after, rand::random()).filter(|_| decides);
            if attempt.outcome == Outcome::Interrupted && lock.is_held() {
                slot.rest();
            }
            let concluded = self.conclude(Report { delivery, attempt: Some(attempt), transition }, lock).await;
            if concluded.as_ref().is_err_and(|error| !error.is_unavailable()) {
                slot.rest();
            }
            concluded
        };
        attempt.instrument(span).await
    }

    /// Fails a locked webhook with no attempt. False if it changed after it was read.
    pub async fn give_up(&self, delivery: Delivery, lock: Lock, reason: FailureReason) -> Result<bool, Error> {
        let transition = Some(delivery.progress.give_up(reason));
        Ok(self.conclude(Report { delivery, attempt: None, transition }, lock).await?.is_some())
    }

    /// Tells the workers of a due webhook that this process held and did not settle: they may have walked past it.
    pub(crate) fn hand_back(&self, delivery: &Delivery) {
        if let Some(due) = delivery.due_at.filter(|_| delivery.status == Status::OnQueue) {
            self.wake(WakeUp { endpoint: delivery.target.id, due });
        }
    }

    async fn send(&self, delivery: &Delivery, lock: &Lock, slot: &Slot, trigger: Trigger) -> Result<Exchange, Error> {
        let credentials = delivery.target.credentials.as_ref().ok_or(Error::Undecryptable)?;
        if !lock.is_held() {
            return Err(Error::NoLockSession);
        }
        if let Some(due_at) = delivery.due_at.filter(|_| trigger != Trigger::Manual) {
            self.0.metrics.lateness.observe((delivery.target.now() - due_at).as_seconds_f64().max(0.0));
        }
        self.0.metrics.in_flight.inc();
        let exchange = self.0.http.send(delivery, credentials, trigger, slot.keep_alive, lock.lost()).await;
        self.0.metrics.in_flight.dec();
        Ok(exchange)
    }

    async fn conclude(&self, report: Report, lock: Lock) -> Result<Option<Attempted>, Error> {
        let report = Arc::new(report);
        let written = self.write(&report, &lock).await;
        let Report { delivery, transition, .. } = &*report;
        let applied = transition.zip(written.clone().ok().flatten().filter(|written| written.applied));
        match applied {
            // Nobody is about to ask for this lock, so its release may share a statement with others.
            Some((Transition { to, .. }, _)) if to.state == State::Sent => drop(lock),
            _ => lock.release().await,
        }
        match applied {
            Some((Transition { wait: Some(wait), .. }, Written { due_at: Some(due), .. })) => {
                self.0.broker.wake_after(wait.gap_seconds, WakeUp { endpoint: delivery.target.id, due });
            }
            Some((Transition { to, .. }, _)) if to.state != delivery.progress.state => {
                let status = if to.state == State::Sent { Status::Sent } else { Status::Failed };
                self.0.metrics.finished.with_label_values(&[status.as_str()]).inc();
            }
            Some(_) => {}
            None => self.hand_back(delivery),
        }
        let written = written.inspect_err(|error| {
            tracing::warn!(%error, webhook_key = %delivery.key, "could not record a result; the webhook stays as it was");
        })?;
        Ok(written.map(|written| Attempted { report, written }))
    }

    /// While the lock holds, Postgres is there and nobody else can send, so trying again spares the receiver a repeat.
    async fn write(&self, report: &Arc<Report>, lock: &Lock) -> Result<Option<Written>, Error> {
        let until = Instant::now() + PATIENCE * 3;
        let mut written = self.0.results.write(report).await;
        while written.as_ref().is_err_and(Error::is_unavailable) && lock.is_held() && Instant::now() < until {
            sleep(WRITE_PAUSE).await;
            written = self.0.results.write_again(report).await;
        }
        written
    }

    fn observe(&self, delivery: &Delivery, attempt: &Attempt) {
        let (outcome, trigger, http_status) = (attempt.outcome.as_str(), attempt.trigger.as_str(), attempt.http_status);
        self.0.metrics.attempts.with_label_values(&[outcome, trigger, &delivery.profile.name]).inc();
        self.0.metrics.duration.observe(f64::from(attempt.duration_ms) / 1000.0);
        let span = Span::current();
        span.record("outcome", outcome).record("http.response.status_code", http_status.map(i64::from));
        let (webhook_key, endpoint_key) = (field::display(delivery.key), field::display(delivery.target.key));
        if attempt.outcome == Outcome::Success {
            // One line for each success is too many, except beside a trace.
            tracing::info!(target: trace::TARGET, webhook_key, endpoint_key, trigger, http_status, "attempt succeeded");
        } else {
            span.record("otel.status_code", "error");
            tracing::info!(webhook_key, endpoint_key, trigger, outcome, http_status, "attempt failed");
        }
    }
}

/// A first attempt continues its publisher's trace. A later one has its own, linked to that.
fn span(delivery: &Delivery, trigger: Trigger) -> Span {
    let span = tracing::info_span!(
        target: trace::TARGET,
        parent: None,
        "attempt",
        otel.kind = "client",
        otel.status_code = field::Empty,
        trace_id = field::Empty,
        webhook_key = %delivery.key,
        endpoint_key = %delivery.target.key,
        event_id = %delivery.event.event_id,
        trigger = trigger.as_str(),
        outcome = field::Empty,
        http.response.status_code = field::Empty,
    );
    let traceparent = delivery.traceparent.as_deref();
    trace::link_to(&span, traceparent.filter(|_| trigger != Trigger::First));
    trace::continue_trace(&span, traceparent.filter(|_| trigger == Trigger::First));
    span
}
