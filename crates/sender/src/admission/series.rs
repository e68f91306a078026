//! Order. An attempt of a numbered webhook also holds the lock of its series, so that no two of one key overlap, and then
//! checks that it is still the head. Only numbered webhooks pay for this.

use std::collections::HashMap;
use std::sync::Arc;

use carteiro_core::{Decision, Intent, LockKey, SeriesPosition};
use carteiro_store::{Error, Group, Store};
use futures_util::future::join_all;

use super::locked::Locked;
use crate::Sender;
use crate::obstacle::{Obstacle, Stopped};

pub(crate) fn heads(store: Store) -> Group<SeriesPosition, bool> {
    Group::start(move |places: Vec<Arc<SeriesPosition>>| {
        let (store, places) = (store.clone(), places.iter().map(|place| **place).collect::<Vec<_>>());
        async move { store.queue().are_behind(&places).await }
    })
}

impl Sender {
    /// Those that may go on to the decision, in the order given, and those that may not.
    pub(crate) async fn lock_series(&self, locked: Vec<Locked>, intent: Intent) -> (Vec<Locked>, Vec<Stopped>) {
        let to_send =
            |one: &Locked| one.delivery.place.filter(|_| one.delivery.situation().decide(intent) == Decision::Send);
        let places: Vec<_> = locked.iter().map(to_send).collect();
        let mut lowest = HashMap::new();
        for place in places.iter().flatten() {
            let sequence = lowest.entry(LockKey::Series(place.series).number()).or_insert(place.sequence);
            *sequence = place.sequence.min(*sequence);
        }
        if lowest.is_empty() {
            return (locked, Vec::new());
        }
        let taken = self.0.locks.try_lock(lowest.keys().copied().collect(), lowest.len()).await;
        let mut taken: Result<HashMap<_, _>, Error> =
            taken.map(|all| all.into_iter().map(|it| (it.key(), it)).collect());
        let check = |(mut one, place): (Locked, Option<SeriesPosition>)| {
            let lock = place.map(|place| {
                let key = LockKey::Series(place.series).number();
                let taken = taken.as_mut().map_err(|error| error.clone())?;
                let lock = (lowest.get(&key) == Some(&place.sequence)).then(|| taken.remove(&key)).flatten();
                Ok((place, lock.ok_or(Obstacle::SeriesBusy)?))
            });
            async move {
                let Some(lock) = lock else { return Ok(one) };
                let (place, lock) = lock.map_err(|obstacle| Stopped::new(&one.delivery, obstacle))?;
                one.lock.join(lock);
                let behind = self.0.heads.submit(Arc::new(place), 0).await;
                let behind = behind.map_err(|error| Stopped::new(&one.delivery, error.into()))?;
                one.delivery.place = Some(SeriesPosition { behind, ..place });
                Ok(one)
            }
        };
        let (mut passed, mut stopped) = (Vec::new(), Vec::new());
        for checked in join_all(locked.into_iter().zip(places).map(check)).await {
            match checked {
                Ok(one) => passed.push(one),
                Err(one) => stopped.push(one),
            }
        }
        (passed, stopped)
    }
}
