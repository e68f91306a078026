//! Redeliveries whose caller does not wait for the attempt. Each is stored before it is acknowledged, and forgotten only
//! once its attempt is recorded. So a limit, a pause or a kill delays it, and never loses it.

use carteiro_core::{Attempt, Decision, Intent, Outcome, WebhookId};
use carteiro_store::audit::NewAuditEntry;
use carteiro_store::{Error, Resend, Standing};

use super::manual::Seen;
use crate::admission::locked::Locked;
use crate::obstacle::Obstacle;
use crate::refusal::refusal;
use crate::{Refusal, Sender};

/// What a try does when the endpoint is at one of its limits.
#[derive(Clone, Copy)]
enum AtTheLimit {
    /// Callers may come in a crowd, and each that waited would hold a lock.
    LeaveToWorkers,
    Wait,
}

impl Sender {
    /// Stores a redelivery with its audit entry, and starts it if the endpoint has room.
    pub async fn redeliver_soon(&self, id: WebhookId, audit: &NewAuditEntry) -> Result<(), Refusal> {
        let delivery = self.read(id).await?;
        let decision = delivery.situation().decide(Intent::Redeliver);
        if decision != Decision::Send {
            return Err(refusal(Obstacle::Decided(decision), delivery.status));
        }
        let resend = self.0.store.resends().add(&delivery, audit).await?.ok_or(Refusal::Limited)?;
        self.start_resend(resend, AtTheLimit::LeaveToWorkers);
        Ok(())
    }

    /// Starts some of the stored redeliveries that nobody is working on. False if there are none.
    pub async fn start_waiting_resends(&self) -> Result<bool, Error> {
        let waiting = self.0.store.resends().to_try().await?;
        for resend in &waiting {
            self.start_resend(*resend, AtTheLimit::Wait);
        }
        Ok(!waiting.is_empty())
    }

    fn start_resend(&self, resend: Resend, at_the_limit: AtTheLimit) {
        let sender = self.clone();
        self.spawn(async move {
            if let Err(error) = sender.try_resend(resend, at_the_limit).await {
                tracing::warn!(%error, "a resend was not finished, and will be tried again");
            }
        });
    }

    async fn try_resend(&self, resend: Resend, at_the_limit: AtTheLimit) -> Result<(), Error> {
        let Some(_room) = self.0.store.lock_table().take(resend.tenant, Standing::Unknown, 1) else { return Ok(()) };
        let Some(_lock) = self.0.locks.try_lock(vec![resend.lock_key], 1).await?.pop() else { return Ok(()) };
        let is_still_owed = match self.attempt_resend(resend, at_the_limit).await {
            Ok(attempt) => attempt.outcome == Outcome::Interrupted,
            Err(Refusal::NotFound | Refusal::EndpointDeleted | Refusal::Withdrawn) => false,
            Err(_) => true,
        };
        let store = &self.0.store;
        if is_still_owed { store.resends().postpone(resend).await } else { store.resends().forget(resend).await }
    }

    async fn attempt_resend(&self, resend: Resend, at_the_limit: AtTheLimit) -> Result<Attempt, Refusal> {
        let (id, key) = (resend.webhook_id, self.0.store.resends().owed(resend).await?.ok_or(Refusal::NotFound)?);
        match at_the_limit {
            AtTheLimit::Wait => self.attempt_now(id, key, Intent::Redeliver, Seen::default()).await,
            AtTheLimit::LeaveToWorkers => {
                let (lock, delivery) = (self.lock(key).await?, self.read(id).await?);
                self.attempt_manually(Locked { delivery, lock, slot: None, pass: None }, Intent::Redeliver).await
            }
        }
    }
}
