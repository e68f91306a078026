//! Catching up: probing the endpoints that fail, and pulling the pending webhooks of those that are back.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use carteiro_core::{Intent, LockKey, Shares, WebhookId};
use carteiro_sender::Sender;
use carteiro_store::{Error, Lock, ProbeRound, Recovery, Standing, Store};
use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::periodic::every;
use crate::Worker;

const LOOK_EVERY: Duration = Duration::from_millis(200);
/// How many endpoints one worker pulls for at once, and how many of them may be one tenant's.
const MOST_PULLS: usize = 64;
const MOST_PULLS_OF_A_TENANT: usize = 16;
/// A pull begins with this many webhooks at once. Each wave that succeeds is half as wide again as the last.
const FIRST_WAVE: usize = 2;
const WIDEST_WAVE: usize = 128;
/// After a failure, even if the endpoint answers other attempts meanwhile.
const REST: Duration = Duration::from_secs(1);
const WAIT_FOR_ROOM: Duration = Duration::from_millis(50);

impl Worker {
    /// Endpoints with a period of their own have a round of their own, so a crowd that follows the setting does not slow it.
    pub(crate) async fn probe(&self) {
        if self.options.catch_up.is_zero() {
            self.probe_in(ProbeRound::new(false)).await;
        } else {
            tokio::join!(self.probe_in(ProbeRound::new(false)), self.probe_in(ProbeRound::new(true)));
        }
    }

    async fn probe_in(&self, round: ProbeRound) {
        let round = tokio::sync::Mutex::new(round);
        every(LOOK_EVERY, "probes", || async {
            let probes = self.store.catch_ups().take_probes(self.options.catch_up, &mut *round.lock().await).await?;
            if !probes.is_empty() {
                let sender = self.sender.clone();
                self.sender.spawn(async move { drop(sender.catch_up(&probes, Intent::Probe).await) });
            }
            Ok(())
        })
        .await;
    }

    pub(crate) async fn pull_recovered(&self) {
        // Dropping this ends the pulls. The attempts that they have under way go on.
        let (pulls, shares) = (Mutex::new(JoinSet::new()), Shares::new(MOST_PULLS, MOST_PULLS_OF_A_TENANT));
        self.poll(LOOK_EVERY, "catching up", || self.begin_pulls(&pulls, &shares)).await;
    }

    /// An endpoint's lock makes one worker of the fleet its puller, and is free at once if that worker dies. False if no
    /// endpoint has recovered.
    async fn begin_pulls(&self, pulls: &Mutex<JoinSet<()>>, shares: &Shares) -> Result<bool, Error> {
        while pulls.lock().try_join_next().is_some() {}
        let recoveries = self.store.catch_ups().recoveries(self.options.catch_up).await?;
        let mut wanted = HashMap::new();
        for recovery in &recoveries {
            let share = shares.try_take(recovery.tenant, 1).ok();
            if let Some(room) = share.zip(self.store.lock_table().take(recovery.tenant, Standing::Answering, 1)) {
                wanted.insert(LockKey::Pull(recovery.endpoint).number(), (*recovery, room));
            }
        }
        if wanted.is_empty() {
            return Ok(!recoveries.is_empty());
        }
        let keys = wanted.keys().copied().collect();
        for lock in self.sender.locks().try_lock(keys, wanted.len()).await? {
            let Some((recovery, room)) = wanted.remove(&lock.key()) else { continue };
            let (store, sender) = (self.store.clone(), self.sender.clone());
            pulls.lock().spawn(async move {
                let _room = room;
                if let Err(error) = pull(&store, &sender, recovery, &lock).await {
                    tracing::warn!(%error, "a pull failed, and will be tried again");
                    sleep(REST).await;
                }
            });
        }
        Ok(true)
    }
}

async fn pull(store: &Store, sender: &Sender, recovery: Recovery, lock: &Lock) -> Result<(), Error> {
    let widest = recovery.widest.map_or(WIDEST_WAVE, |widest| widest.unsigned_abs() as usize);
    let (mut waiting, mut after, mut width) = (VecDeque::new(), WebhookId(0), FIRST_WAVE);
    let mut some_passed_over = false;
    while lock.is_held() {
        if waiting.is_empty() {
            waiting = store.catch_ups().to_pull(recovery.endpoint, after).await?.into();
            after = match waiting.back() {
                Some(last) => last.webhook_id,
                None if some_passed_over => {
                    // The recovery stands, so the next pull finds them.
                    sleep(REST).await;
                    break;
                }
                None => return store.catch_ups().end_recovery(recovery).await,
            };
        }
        let Some(has_fresh) = store.catch_ups().has_fresh_webhooks(recovery.endpoint).await? else { break };
        if has_fresh {
            // A busy endpoint may always have some, so the pull gives way without starving.
            sleep(WAIT_FOR_ROOM).await;
            width = FIRST_WAVE.max(width / 2);
        }
        let webhooks: Vec<_> = waiting.drain(..width.min(waiting.len())).collect();
        let wave = sender.catch_up(&webhooks, Intent::Pull).await?;
        some_passed_over |= wave.some_passed_over;
        if wave.some_failed {
            // If the load did it, the rest of this recovery must stay below that load.
            if wave.started > FIRST_WAVE * 2 {
                store.catch_ups().narrow_pulls(recovery.endpoint, (wave.started / 2) as i32).await?;
            }
            sleep(REST).await;
            break;
        }
        webhooks
            .into_iter()
            .rev()
            .filter(|one| wave.put_off.contains(&one.webhook_id))
            .for_each(|one| waiting.push_front(one));
        width = if wave.put_off.is_empty() { width + width / 2 } else { FIRST_WAVE.max(wave.started + 1) }.min(widest);
        if wave.started == 0 && !wave.put_off.is_empty() {
            sleep(WAIT_FOR_ROOM).await;
        }
    }
    Ok(())
}
