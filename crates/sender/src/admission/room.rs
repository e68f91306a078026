//! A slot, together with room in Postgres's table of locks for all that its attempt will lock.

use std::time::Duration;

use carteiro_core::TenantId;
use carteiro_store::{Delivery, Store};

use crate::obstacle::Obstacle;
use crate::{Sender, Slot, Want};

const MEASURE_EVERY: Duration = Duration::from_secs(2);

/// Keeps the process's part of the table up to date. While Postgres is away, the last one stands.
pub(crate) async fn measure_lock_table(store: Store) {
    loop {
        let _ = store.measure_lock_table().await;
        tokio::time::sleep(MEASURE_EVERY).await;
    }
}

impl Sender {
    /// With room for the lock of a webhook that has not been read yet. Never waits.
    pub(crate) fn take_slot(&self, tenant: TenantId, want: Want) -> Result<Slot, Obstacle> {
        self.with_locks(self.0.slots.take(want).ok_or(Obstacle::NoSlot)?, tenant, 1)
    }

    /// The slot that it has, or a new one, with room for the locks of its seat and its series too.
    pub(crate) fn slot_to_send(&self, delivery: &Delivery, slot: Option<Slot>) -> Result<Slot, Obstacle> {
        let Delivery { target, event, place, .. } = delivery;
        let want = Want { endpoint: target.id, bytes: event.data.as_str().len(), replay: false };
        let locks = 1 + usize::from(target.settings.max_in_flight.is_some()) + usize::from(place.is_some());
        self.with_locks(slot.or_else(|| self.0.slots.take(want)).ok_or(Obstacle::NoSlot)?, target.tenant, locks)
    }

    fn with_locks(&self, mut slot: Slot, tenant: TenantId, locks: usize) -> Result<Slot, Obstacle> {
        // Room for fewer is given back first, since it counts against the same share.
        slot.lock_room.take_if(|room| room.locks < locks);
        if slot.lock_room.is_none() {
            let room = self.0.store.lock_table().take(tenant, slot.standing, locks);
            slot.lock_room = Some(room.ok_or(Obstacle::NoLockRoom)?);
        }
        Ok(slot)
    }
}
