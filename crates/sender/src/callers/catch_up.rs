//! Probes and pulls: attempts ahead of the schedule. They take slots as replays do, and so stay behind fresh events.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use carteiro_core::{Intent, Outcome, Trigger, WebhookId};
use carteiro_store::{Error, Probe};
use futures_util::future::join_all;

use crate::admission::locked::Locked;
use crate::obstacle::{Obstacle, Stopped};
use crate::{Sender, Want};

/// How far ahead turns under `rate_limit` are taken. A fresh event may have to wait as long for its own.
const HORIZON: Duration = Duration::from_millis(200);

/// What came of attempting some webhooks side by side.
#[derive(Default)]
pub struct Wave {
    pub started: usize,
    pub some_failed: bool,
    /// A limit kept these from starting.
    pub put_off: HashSet<WebhookId>,
    /// Somebody else had one of them locked, or Postgres failed during its attempt.
    pub some_passed_over: bool,
}

impl Sender {
    /// Ends when all of their attempts have. Those that somebody else has, or that may not be sent, are left alone.
    pub async fn catch_up(&self, webhooks: &[Probe], intent: Intent) -> Result<Wave, Error> {
        let (mut wave, mut with_slots) = (Wave::default(), Vec::new());
        for one in webhooks {
            let want = Want { endpoint: one.endpoint, bytes: one.size.unsigned_abs() as usize, replay: true };
            match self.take_slot(one.tenant, want).ok().filter(|_| !self.is_stalled()) {
                Some(slot) => with_slots.push((one, slot)),
                None => drop(wave.put_off.insert(one.webhook_id)),
            }
        }
        let (wanted, endpoints): (Vec<_>, Vec<_>) =
            with_slots.iter().map(|(one, _)| ((one.webhook_id, one.lock_key), one.endpoint)).unzip();
        let (mut read, mut by_endpoint) =
            (self.lock_and_read(&wanted, &endpoints).await?, BTreeMap::<_, Vec<_>>::new());
        wave.some_passed_over = read.len() < wanted.len();
        for (one, slot) in with_slots {
            if let Some((lock, Ok(delivery))) = read.remove(&one.webhook_id) {
                by_endpoint.entry(one.endpoint).or_default().push(Locked {
                    delivery,
                    lock,
                    slot: Some(slot),
                    pass: None,
                });
            }
        }
        let each = join_all(by_endpoint.into_values().map(|locked| self.clear(locked, intent, HORIZON))).await;
        let (cleared, stopped): (Vec<_>, Vec<_>) = each.into_iter().unzip();
        let attempt = |start| {
            let sender = self.clone();
            self.spawn(async move { sender.run(start, intent, Trigger::Retry).await.map(|ended| ended?.attempt()) })
        };
        let attempts: Vec<_> = cleared.into_iter().flatten().map(attempt).collect();
        let hand_back = |one: Stopped| async { (one.id, self.hand_back(one).await) };
        for (id, obstacle) in join_all(stopped.into_iter().flatten().map(hand_back)).await {
            if matches!(obstacle, Obstacle::NoLockRoom | Obstacle::NoSeat | Obstacle::NoTurn(_) | Obstacle::Failed(_)) {
                wave.put_off.insert(id);
            }
        }
        wave.started = attempts.len();
        for ended in join_all(attempts).await.into_iter().flatten() {
            wave.some_failed |= matches!(&ended, Ok(Some(attempt)) if attempt.outcome != Outcome::Success);
            wave.some_passed_over |= matches!(ended, Err(Obstacle::Failed(_)));
        }
        Ok(wave)
    }
}
