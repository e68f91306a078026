//! Who gets the free slots when a worker has more work than room.

use std::collections::{HashMap, VecDeque};
use std::time::Instant;

use carteiro_core::{EndpointId, TenantId};

use super::Slots;
use super::ledger::{Ledger, Window};

/// An endpoint that may have work waiting.
#[derive(Debug, Clone, Copy)]
pub struct Demand {
    pub endpoint: EndpointId,
    pub tenant: Option<TenantId>,
    pub only_replays: bool,
    pub at_most: usize,
    pub max_in_flight: Option<usize>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Room {
    pub any: usize,
    /// How many of those may be replays.
    pub replays: usize,
}

impl Slots {
    /// Shares out up to `most` free slots, without taking them: a first one to each endpoint in the order given, and
    /// further ones in turn by tenant.
    pub fn share(&self, demands: &[Demand], most: usize) -> Vec<Room> {
        let (mut ledger, mut windows) = {
            let ledger = self.0.ledger.lock();
            let windows: Vec<_> = demands.iter().map(|demand| ledger.window(demand.endpoint)).collect();
            (Ledger { windows: HashMap::new(), ..*ledger }, windows)
        };
        let (mut rooms, mut left, now) = (vec![Room::default(); demands.len()], most, Instant::now());
        let idle: Vec<usize> = (0..demands.len()).filter(|&index| windows[index].used == 0).collect();
        let mut turns = turns_by_tenant(demands, &windows);
        let mut grant = |index: usize| {
            let (demand, window, room) = (&demands[index], &mut windows[index], &mut rooms[index]);
            let allowed =
                left > 0 && room.any < demand.at_most && demand.max_in_flight.is_none_or(|most| window.used < most);
            if !allowed || !ledger.has_room(window, demand.only_replays, now) {
                return false;
            }
            // Which kind the claim will find is not known yet. `take` has the last word.
            room.replays += usize::from(
                window.replays + room.replays < window.width.div_ceil(2) && ledger.has_room(window, true, now),
            );
            ledger.count(window, false);
            ledger.replays += usize::from(demand.only_replays);
            (room.any, left) = (room.any + 1, left - 1);
            true
        };
        idle.into_iter().for_each(|index| _ = grant(index));
        while let Some(mut endpoints) = turns.pop_front() {
            if let Some(index) = std::iter::from_fn(|| endpoints.pop_front()).find(|&index| grant(index)) {
                endpoints.push_back(index);
                turns.push_back(endpoints);
            }
        }
        for (room, _) in rooms.iter_mut().zip(demands).filter(|(_, demand)| demand.only_replays) {
            room.any = room.replays;
        }
        rooms
    }
}

/// Each tenant's demands, the tenant with the fewest attempts under way first.
fn turns_by_tenant(demands: &[Demand], windows: &[Window]) -> VecDeque<VecDeque<usize>> {
    let mut tenants: HashMap<Option<TenantId>, VecDeque<usize>> = HashMap::new();
    demands.iter().enumerate().for_each(|(index, demand)| tenants.entry(demand.tenant).or_default().push_back(index));
    let mut turns: Vec<_> = tenants.into_values().collect();
    turns.sort_by_cached_key(|own| (own.iter().map(|&index| windows[index].used).sum::<usize>(), own.front().copied()));
    turns.into()
}
