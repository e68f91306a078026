//! What every attempt passes before it starts: the decision, a slot, and the endpoint's limits.

use std::collections::HashMap;
use std::time::Duration;

use carteiro_core::{Decision, EndpointId, Intent, Status, Trigger, WakeUp, WebhookId};
use carteiro_store::{Delivery, Error, Lock};

use crate::{Attempted, Pass, Sender, Slot, Start, Want};

/// A webhook that was read under its lock, with whatever else was reserved for it beforehand.
pub(crate) struct Locked {
    pub delivery: Delivery,
    pub lock: Lock,
    pub slot: Option<Slot>,
    pub pass: Option<Pass>,
}

/// Why a webhook that this process had locked got no attempt, or no recorded one.
#[derive(Clone)]
pub(crate) enum Obstacle {
    Decided(Decision),
    /// Another webhook of its series is in an attempt, at whose end the endpoint is woken.
    SeriesBusy,
    NoSlot,
    /// With how long until asking again is worthwhile.
    Limited(Duration),
    Failed(Error),
}

/// Its lock is dropped, but other processes cannot see that until the locks are flushed.
pub(crate) struct Stopped {
    pub id: WebhookId,
    pub obstacle: Obstacle,
    wake_up: Option<WakeUp>,
}

impl Stopped {
    pub fn new(delivery: &Delivery, obstacle: Obstacle) -> Self {
        Self { id: delivery.id, obstacle, wake_up: wake_up_for(delivery) }
    }
}

impl From<Error> for Obstacle {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// For a due webhook that this process held and did not settle: the workers may have walked past it.
pub(crate) fn wake_up_for(delivery: &Delivery) -> Option<WakeUp> {
    let due = delivery.due_at.filter(|due| delivery.status == Status::OnQueue || *due <= delivery.target.now())?;
    Some(WakeUp { endpoint: delivery.target.id, due })
}

impl Sender {
    /// Each is given with its lock's key. Leaves out those that somebody else has locked, or erased.
    pub(crate) async fn lock_and_read(
        &self,
        wanted: &[(WebhookId, i64)],
        endpoints: &[EndpointId],
    ) -> Result<HashMap<WebhookId, (Lock, Result<Delivery, Error>)>, Error> {
        if wanted.is_empty() {
            return Ok(HashMap::new());
        }
        let locks = self.0.locks.try_lock(wanted.iter().map(|(_, key)| *key).collect(), wanted.len()).await?;
        let mut locks: HashMap<_, _> = locks.into_iter().map(|lock| (lock.key(), lock)).collect();
        let ids: Vec<_> = wanted.iter().filter(|(_, key)| locks.contains_key(key)).map(|(id, _)| *id).collect();
        let mut loaded = self.0.store.queue().load_each(&ids, endpoints).await?;
        Ok(wanted.iter().filter_map(|(id, key)| Some((*id, (locks.remove(key)?, loaded.remove(id)?)))).collect())
    }

    /// For webhooks of one endpoint, in order: those that may start within `horizon`, and those that may not. It asks
    /// Postgres nothing unless the endpoint has limits, or they are numbered.
    pub(crate) async fn clear(
        &self,
        locked: Vec<Locked>,
        intent: Intent,
        horizon: Duration,
    ) -> (Vec<Start>, Vec<Stopped>) {
        let (locked, mut stopped) = self.lock_series(locked, intent).await;
        let (mut cleared, mut unadmitted) = (Vec::new(), Vec::new());
        for Locked { delivery, lock, slot, pass } in locked {
            let mut stop = |obstacle| stopped.push(Stopped::new(&delivery, obstacle));
            let want = Want { endpoint: delivery.target.id, bytes: delivery.event.data.as_str().len(), replay: false };
            match delivery.situation().decide(intent) {
                // Nothing can be recorded, as during an outage.
                Decision::Send | Decision::GiveUp(_) if self.is_stalled() => stop(Error::TimedOut.into()),
                Decision::Send => match (slot.or_else(|| self.0.slots.take(want)), pass) {
                    (Some(slot), Some(pass)) => cleared.push(Start { delivery, lock, slot, pass }),
                    (Some(slot), None) => unadmitted.push((delivery, lock, slot)),
                    (None, _) => stop(Obstacle::NoSlot),
                },
                Decision::GiveUp(reason) if intent == Intent::Automatic => {
                    let sender = self.clone();
                    self.spawn(async move {
                        if let (Err(_), Some(slot)) = (sender.give_up(delivery, lock, reason).await, slot) {
                            slot.rest();
                        }
                    });
                }
                decision => stop(Obstacle::Decided(decision)),
            }
        }
        let Some((Delivery { target, .. }, ..)) = unadmitted.first() else { return (cleared, stopped) };
        let (passes, obstacle) = match self.admit(target, unadmitted.len(), horizon).await {
            Ok(admission) => (admission.passes, Obstacle::Limited(admission.retry_in.unwrap_or_default())),
            Err(error) => (Vec::new(), error.into()),
        };
        let mut passes = passes.into_iter();
        for (delivery, lock, slot) in unadmitted {
            match passes.next() {
                Some(pass) => cleared.push(Start { delivery, lock, slot, pass }),
                None => stopped.push(Stopped::new(&delivery, obstacle.clone())),
            }
        }
        (cleared, stopped)
    }

    /// For a caller that waits for the attempt, but not for a turn. What cannot start now is left to the workers.
    pub(crate) async fn attempt_at_once(
        &self,
        locked: Locked,
        intent: Intent,
        trigger: Trigger,
    ) -> Result<Option<Attempted>, Obstacle> {
        let (mut cleared, mut stopped) = self.clear(vec![locked], intent, Duration::ZERO).await;
        match (cleared.pop(), stopped.pop()) {
            (Some(start), _) => self.run(start, intent, trigger).await,
            (None, Some(stopped)) => Err(self.hand_back(stopped).await),
            (None, None) => Ok(None),
        }
    }

    pub(crate) async fn hand_back(&self, Stopped { obstacle, wake_up, .. }: Stopped) -> Obstacle {
        // A session that fails has freed its locks too.
        let _ = self.0.locks.flush().await;
        wake_up.into_iter().for_each(|wake_up| self.wake(wake_up));
        obstacle
    }
}
