//! The end of every attempt: commit its result, unlock, and wake the endpoint if the webhook is unfinished.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use carteiro_core::{Attempt, FailureReason, Outcome, State, Status, Transition, Trigger, WakeUp, Webhook};
use carteiro_store::{Delivery, Error, Lock, Report, TIMEOUT, Written};
use tokio::time::{sleep, timeout};

use crate::obstacle::wake_up_for;
use crate::{Sender, Slot};

/// Between tries to write a result: while Postgres is away, and after it has refused that one.
const PAUSE_IN_AN_OUTAGE: Duration = Duration::from_millis(200);
const PAUSE_AFTER_A_REFUSAL: Duration = Duration::from_secs(1);
/// How long a stopping process goes on trying to write what it holds.
const LAST_TRIES: Duration = Duration::from_secs(12);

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
    /// Fails a locked webhook with no attempt. False if it changed after it was read.
    pub async fn give_up(&self, delivery: Delivery, lock: Lock, reason: FailureReason) -> Result<bool, Error> {
        let transition = Some(delivery.progress.give_up(reason));
        let report = Report { delivery, attempt: None, transition, pulled: false, retry_after: None };
        Ok(self.settle(report, lock, None).await?.is_some())
    }

    /// An attempt's result that Postgres will not take is kept, with its lock, and written when it can be. Its caller
    /// hears of the error meanwhile.
    pub(crate) async fn settle(
        &self,
        report: Report,
        lock: Lock,
        slot: Option<Slot>,
    ) -> Result<Option<Attempted>, Error> {
        let report = check_lock(Arc::new(report), &lock);
        match self.0.results.record(report.clone(), false).await {
            Err(error) if report.attempt.is_some() => {
                let (sender, cause) = (self.clone(), error.clone());
                let kept = self.spawn(async move { sender.keep(report, lock, slot, cause).await });
                timeout(TIMEOUT * 2, kept).await.ok().and_then(Result::ok).unwrap_or(Err(error))
            }
            written => self.conclude(&report, written, lock, slot).await,
        }
    }

    /// While Postgres takes no result at all, every new attempt would only be one more to keep, so none starts.
    async fn keep(
        &self,
        mut report: Arc<Report>,
        lock: Lock,
        slot: Option<Slot>,
        error: Error,
    ) -> Result<Option<Attempted>, Error> {
        tracing::warn!(%error, webhook_key = %report.delivery.key, "could not record a result; keeping it");
        let mut written = Err(error);
        while let Err(error) = &written
            && self.0.finishing.get().is_none_or(|since| since.elapsed() < LAST_TRIES)
        {
            self.0.stalled.store(error.is_unavailable(), Ordering::Relaxed);
            let gauge = self.0.metrics.unwritten.with_label_values(&[error.cause()]);
            gauge.inc();
            sleep(if error.is_unavailable() { PAUSE_IN_AN_OUTAGE } else { PAUSE_AFTER_A_REFUSAL }).await;
            report = check_lock(report, &lock);
            written = self.0.results.record(report.clone(), true).await;
            gauge.dec();
        }
        self.0.stalled.store(false, Ordering::Relaxed);
        self.conclude(&report, written, lock, slot).await
    }

    async fn conclude(
        &self,
        report: &Arc<Report>,
        written: Result<Option<Written>, Error>,
        lock: Lock,
        slot: Option<Slot>,
    ) -> Result<Option<Attempted>, Error> {
        drop(slot);
        let Report { delivery, attempt, transition, .. } = &**report;
        let applied = transition.zip(written.clone().ok().flatten().filter(|written| written.applied));
        match applied {
            // Nobody is about to ask for this lock, so it is freed in the background.
            Some((Transition { to, .. }, _)) if to.state == State::Sent && delivery.place.is_none() => drop(lock),
            _ => lock.release().await,
        }
        if delivery.place.is_some() {
            // Its series may have a new head. That is due no earlier than this one was, unless this one skipped the queue.
            let in_turn = attempt.as_ref().is_none_or(|attempt| attempt.trigger != Trigger::Manual);
            self.wake(wake_up_for(delivery).filter(|_| in_turn).unwrap_or(WakeUp::for_all(delivery.target.id)));
        }
        match applied {
            Some((Transition { wait: Some(wait), .. }, Written { due_at: Some(due), .. })) => {
                self.0.broker.wake_after(wait.gap_seconds, WakeUp { endpoint: delivery.target.id, due });
            }
            Some((Transition { to, .. }, _)) if to.state != delivery.progress.state => {
                let status = if to.state == State::Sent { Status::Sent } else { Status::Failed };
                self.0.metrics.finished.with_label_values(&[status.as_str()]).inc();
            }
            // After an error the sweep finds it. A wake-up would meet the same error at once.
            None if written.is_ok() => wake_up_for(delivery).into_iter().for_each(|wake_up| self.wake(wake_up)),
            _ => {}
        }
        let written = written.inspect_err(|error| {
            tracing::warn!(%error, webhook_key = %delivery.key, "could not record a result; the webhook stays as it was");
        })?;
        Ok(written.map(|written| Attempted { report: report.clone(), written }))
    }
}

/// Without the lock, another process may be sending the webhook now. Only a success is worth overtaking that with, so
/// a failure is then only logged.
fn check_lock(report: Arc<Report>, lock: &Lock) -> Arc<Report> {
    let Report { attempt, transition, .. } = &*report;
    if lock.is_held() || transition.is_none() || attempt.as_ref().is_none_or(|one| one.outcome == Outcome::Success) {
        return report;
    }
    Arc::new(Report { transition: None, ..Report::clone(&report) })
}
