//! The loop that turns marks and free slots into claims: one at a time for each line.

use std::sync::Arc;
use std::time::Duration;

use carteiro_sender::{Demand, Room, Sender, Slots, Want};
use carteiro_store::{Error, Store};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::schedule::{Drains, Line, Rooms};

/// A claim stays short, since the next in its line waits for it.
const MOST_IN_A_CLAIM: usize = 256;
const FAULT_PAUSE: Duration = Duration::from_millis(250);
/// A window's room can also change with time alone.
const LOOK_AGAIN: Duration = Duration::from_millis(500);
/// Each freed slot makes the loop look at the endpoints that had no room. When those are many it rests first, for about
/// twenty times as long as the look takes.
const MANY_WITHOUT_ROOM: usize = 100;
const REST_FOR_EACH: Duration = Duration::from_micros(5);
const LONGEST_REST: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub(crate) struct Dispatcher {
    pub store: Store,
    pub sender: Sender,
    pub drains: Arc<Drains>,
}

impl Rooms for Slots {
    fn has_room(&self, want: Want, max_in_flight: Option<usize>) -> bool {
        self.has_room(want, max_in_flight)
    }

    fn share(&self, demands: &[Demand], most: usize) -> Vec<Room> {
        self.share(demands, most)
    }
}

impl Dispatcher {
    pub async fn run(self, stop: CancellationToken) {
        let (mut under_way, mut idle, mut failing) =
            (FuturesUnordered::new(), vec![Line::Prompt, Line::Backlog], false);
        while !stop.is_cancelled() {
            let soon = Instant::now() + LOOK_AGAIN;
            let alarm = self.drains.wake_sleepers().map_or(soon, |alarm| alarm.min(soon));
            idle.retain(|&line| self.begin(line).map(|work| under_way.push(work)).is_none());
            let without_room: usize = idle.iter().map(|&line| self.drains.waiting(line)).sum();
            let some_freed = async {
                self.sender.slots().freed().await;
                if without_room > MANY_WITHOUT_ROOM {
                    sleep((REST_FOR_EACH * without_room as u32).min(LONGEST_REST)).await;
                }
            };
            tokio::select! {
                Some((line, ended)) = under_way.next() => {
                    idle.push(line);
                    if !failing && let Err(error) = &ended {
                        tracing::warn!(%error, "cannot claim webhooks; trying again until Postgres is back");
                    }
                    failing = ended.is_err();
                }
                () = self.drains.marked.notified() => {}
                () = some_freed, if without_room > 0 => {}
                () = sleep_until(alarm) => {}
                () = stop.cancelled() => {}
            }
        }
        while under_way.next().await.is_some() {}
    }

    /// The line's next step, if it has one.
    fn begin(&self, line: Line) -> Option<impl Future<Output = (Line, Result<(), Error>)>> {
        let slots = self.sender.slots();
        let largest = MOST_IN_A_CLAIM.min(self.store.lock_table().sixteenth());
        let most = if self.sender.is_stalled() { 0 } else { slots.free(line == Line::Backlog).min(largest) };
        let without_tenant = self.drains.without_tenant(line, MOST_IN_A_CLAIM / 2);
        let claims = if without_tenant.is_empty() { self.drains.plan(line, most, slots) } else { Vec::new() };
        (!without_tenant.is_empty() || !claims.is_empty()).then_some(async move {
            let ended = if claims.is_empty() {
                let tenants = with_fault_pause(self.store.queue().tenants_of(&without_tenant).await).await;
                self.drains.set_tenants(line, &without_tenant, tenants.clone().ok());
                tenants.map(drop)
            } else {
                let drained = with_fault_pause(self.sender.drain(&claims).await).await;
                self.drains.advance(&claims, drained.as_ref().ok());
                drained.map(drop)
            };
            (line, ended)
        })
    }
}

/// The pause also lets the locks of a claim that failed go, or the next would walk past them.
async fn with_fault_pause<T>(ended: Result<T, Error>) -> Result<T, Error> {
    if ended.is_err() {
        sleep(FAULT_PAUSE).await;
    }
    ended
}
