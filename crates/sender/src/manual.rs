//! What a person asks for: resend, redeliver, cancel and the test event.

use std::sync::Arc;
use std::time::Duration;

use carteiro_core::{
    Attempt, EndpointId, FailureReason, NewEvent, State, Status, Trigger, WebhookId, WebhookKey, event_type,
};
use carteiro_store::{Delivery, Draft, Error, Lock, Recorded, Route, Subscriber, Target};
use tokio::time::{Instant, sleep, sleep_until};

use crate::{Pass, Sender, Slot, Start, Want};

const WAIT_FOR_LIMITS: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(20);
/// A lock outlives its attempt by a moment, and a worker may lock a webhook only to find that it must wait.
const WAIT_FOR_LOCK: Duration = Duration::from_millis(100);

/// Why nothing was done. Nothing is counted either.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("there is no such webhook or endpoint")]
    NotFound,
    #[error("an attempt is under way")]
    BeingSent,
    #[error("the webhook is {0}")]
    Finished(Status),
    #[error("the endpoint is deleted")]
    EndpointDeleted,
    #[error("the endpoint is at one of its limits")]
    Limited,
    #[error("no key decrypts the endpoint's secrets")]
    Undecryptable,
    #[error(transparent)]
    Store(#[from] Error),
}

impl Sender {
    /// Attempts an unfinished webhook now.
    pub async fn resend(&self, id: WebhookId, key: WebhookKey) -> Result<Attempt, Refusal> {
        self.detached(|sender| async move { sender.attempt_now(id, key, unfinished).await }).await
    }

    /// Attempts a webhook now, in any status.
    pub async fn redeliver(&self, id: WebhookId, key: WebhookKey) -> Result<Attempt, Refusal> {
        self.detached(|sender| async move { sender.attempt_now(id, key, Ok).await }).await
    }

    pub async fn cancel(&self, id: WebhookId, key: WebhookKey) -> Result<(), Refusal> {
        self.detached(|sender| async move {
            loop {
                let lock = sender.lock(key).await?;
                let delivery = unfinished(sender.read(id).await?)?;
                // Deleting its endpoint needs no lock, and can come between. The next round sees what became of it.
                if sender.give_up(delivery, lock, FailureReason::Cancelled).await? {
                    return Ok(());
                }
            }
        })
        .await
    }

    /// Sends the endpoint one `carteiro.test` event, once.
    pub async fn send_test(&self, endpoint: EndpointId) -> Result<Attempt, Refusal> {
        self.detached(|sender| async move {
            let target =
                sender.0.store.target(endpoint).await?.filter(|target| !target.deleted).ok_or(Refusal::NotFound)?;
            let (slot, pass) = sender.wait_for_limits(&target, 0).await?;
            let (id, lock) = sender.record_test(&target).await?;
            sender.attempt_manually(Start { delivery: sender.read(id).await?, lock, slot, pass }).await
        })
        .await
    }

    async fn detached<T: Send + 'static, Work>(&self, work: impl FnOnce(Self) -> Work) -> Result<T, Refusal>
    where
        Work: Future<Output = Result<T, Refusal>> + Send + 'static,
    {
        self.spawn(work(self.clone())).await.map_err(|_| Error::Busy)?
    }

    async fn attempt_now(
        &self,
        id: WebhookId,
        key: WebhookKey,
        allowed: fn(Delivery) -> Result<Delivery, Refusal>,
    ) -> Result<Attempt, Refusal> {
        // A first look, so that a refusal comes at once. The wait then holds neither the lock nor the body: a crowd of
        // callers must not fill the lock table or the memory.
        let (target, bytes) = {
            let lock = self.lock(key).await?;
            let delivery = allowed(self.read(id).await?)?;
            if delivery.target.max_in_flight.or(delivery.target.rate_limit).is_none()
                && let Some(slot) = self.0.slots.take(want(&delivery.target, delivery.event.data.as_str().len()))
            {
                return self.attempt_manually(Start { delivery, lock, slot, pass: Pass::default() }).await;
            }
            lock.release().await;
            self.hand_back(&delivery);
            (delivery.target, delivery.event.data.as_str().len())
        };
        let (slot, pass) = self.wait_for_limits(&target, bytes).await?;
        let lock = self.lock(key).await?;
        self.attempt_manually(Start { delivery: allowed(self.read(id).await?)?, lock, slot, pass }).await
    }

    async fn attempt_manually(&self, start: Start) -> Result<Attempt, Refusal> {
        sendable(&start.delivery.target)?;
        self.attempt(start, Trigger::Manual).await?.and_then(|attempted| attempted.attempt()).ok_or(Refusal::NotFound)
    }

    async fn lock(&self, key: WebhookKey) -> Result<Lock, Refusal> {
        let until = Instant::now() + WAIT_FOR_LOCK;
        loop {
            if let Some(lock) = self.0.locks.try_lock(vec![key.lock_key()], 1).await?.pop() {
                return Ok(lock);
            }
            if Instant::now() >= until {
                self.0.metrics.lock_conflicts.inc();
                return Err(Refusal::BeingSent);
            }
            sleep(POLL).await;
        }
    }

    async fn read(&self, id: WebhookId) -> Result<Delivery, Refusal> {
        self.0.store.load(&[id]).await?.pop().ok_or(Refusal::NotFound)
    }

    async fn wait_for_limits(&self, target: &Target, bytes: usize) -> Result<(Slot, Pass), Refusal> {
        sendable(target)?;
        let until = Instant::now() + WAIT_FOR_LIMITS;
        while Instant::now() < until {
            if let Some(slot) = self.0.slots.take(want(target, bytes))
                && let Some(mut pass) = self.admit(&self.0.locks, target, 1, until - Instant::now()).await?.passes.pop()
            {
                // The turn is waited for here, so that the endpoint is read again after it.
                sleep_until(pass.turn.take().unwrap_or_else(Instant::now)).await;
                return Ok((slot, pass));
            }
            sleep(POLL).await;
        }
        Err(Refusal::Limited)
    }

    async fn record_test(&self, target: &Target) -> Result<(WebhookId, Lock), Refusal> {
        let Target { id, key, tenant, tenant_key, client_id, .. } = *target;
        let data = format!(r#"{{"tenant_key":"{tenant_key}","endpoint_key":"{key}"}}"#);
        let new = NewEvent::own(tenant_key, client_id, event_type::TEST, &data);
        let subscribers = vec![Subscriber { id, key, profile: target.profile.name.clone(), disabled: target.disabled }];
        let draft = Draft::new(&new, Arc::new(Route { tenant, tenant_key, subscribers }));
        let webhook_key = draft.webhooks().next().map(|(key, _)| key).ok_or(Refusal::NotFound)?;
        let lock = self.lock(webhook_key).await?;
        match self.0.store.record(&[draft], &[]).await?.0.pop() {
            Some(Recorded::New { mut ids, .. }) => Ok((ids.pop().ok_or(Refusal::NotFound)?, lock)),
            _ => Err(Refusal::NotFound),
        }
    }
}

fn want(target: &Target, bytes: usize) -> Want {
    Want { endpoint: target.id, bytes, replay: false }
}

fn unfinished(delivery: Delivery) -> Result<Delivery, Refusal> {
    if delivery.progress.state == State::Unfinished { Ok(delivery) } else { Err(Refusal::Finished(delivery.status)) }
}

fn sendable(target: &Target) -> Result<(), Refusal> {
    match (target.deleted, &target.credentials) {
        (true, _) => Err(Refusal::EndpointDeleted),
        (false, None) => Err(Refusal::Undecryptable),
        (false, Some(_)) => Ok(()),
    }
}
