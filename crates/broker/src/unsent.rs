//! Wake-ups that wait in this process to be published.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use carteiro_core::{EndpointId, WakeUp};

use crate::topology::Tier;

/// While the broker is away, those past this are dropped. The sweep finds their work.
const MOST: usize = 50_000;
/// Past this wait, its tier's delay would make a wake-up late.
const STALE: Duration = Duration::from_millis(500);

/// One wake-up serves all that an endpoint has due within the same second.
#[derive(Default)]
pub(crate) struct Unsent(HashMap<(Tier, EndpointId, i64), (WakeUp, Instant)>);

impl Unsent {
    pub fn add(&mut self, tier: Tier, wake_up: WakeUp) {
        let key = (tier, wake_up.endpoint, wake_up.due.timestamp());
        if let Some((known, _)) = self.0.get_mut(&key) {
            known.due = known.due.min(wake_up.due);
        } else if self.0.len() < MOST {
            self.0.insert(key, (wake_up, Instant::now()));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn all(&self) -> Vec<WakeUp> {
        self.0.values().map(|(wake_up, _)| *wake_up).collect()
    }

    pub fn by_tier(&self) -> BTreeMap<Tier, Vec<WakeUp>> {
        let mut tiers: BTreeMap<Tier, Vec<WakeUp>> = BTreeMap::new();
        for (&(tier, ..), &(wake_up, since)) in &self.0 {
            let waited = since.elapsed();
            let left = Duration::from_secs(tier.0.into()).saturating_sub(waited);
            tiers.entry(if waited < STALE { tier } else { Tier::largest_within(left) }).or_default().push(wake_up);
        }
        tiers
    }

    /// Takes back those that could not be published.
    pub fn restore(&mut self, unpublished: Self) {
        let newer = std::mem::replace(self, unpublished);
        newer.0.into_iter().for_each(|((tier, ..), (wake_up, _))| self.add(tier, wake_up));
    }
}
