//! Whether the events of each ordering key arrived in order, by what the publishers and the receiver saw.

use std::collections::HashMap;

use super::{Ending, Event, Log};

/// An event with a key, and the times that count for order. A repeat after the first acceptance counts for nothing.
struct Arrival<'a> {
    serial: usize,
    event: &'a Event,
    /// Infinite if it was never sent, as the next is if it was never accepted.
    first_sent: f64,
    first_accepted: f64,
}

impl Arrival<'_> {
    /// It was acknowledged before the other was published, or stands before it in one batch.
    fn was_published_before(&self, other: &Self) -> bool {
        let same_batch = self.event.published == other.event.published;
        (self.event.acknowledged && self.event.acknowledged_at < other.event.published)
            || (same_batch && self.serial < other.serial)
    }
}

impl Log {
    /// How many events were sent while an earlier one of their key was not yet accepted, or under the wrong number.
    pub fn out_of_order(&self) -> usize {
        if self.events.iter().all(|event| event.key.is_none()) {
            return 0;
        }
        let mut by_key = HashMap::<_, Vec<_>>::new();
        for (serial, (event, requests)) in self.events.iter().zip(self.requests_by_event()).enumerate() {
            let Some(key) = event.key else { continue };
            let accepted = requests.iter().filter(|request| request.ending == Ending::Accepted);
            let first_accepted = accepted.map(|request| request.ended).fold(f64::INFINITY, f64::min);
            let first_sent = requests.first().map_or(f64::INFINITY, |request| request.arrived);
            by_key.entry(key).or_default().push(Arrival { serial, event, first_sent, first_accepted });
        }
        by_key.into_values().map(out_of_order).sum()
    }
}

fn out_of_order(mut arrivals: Vec<Arrival>) -> usize {
    arrivals.sort_by(|one, other| one.first_sent.total_cmp(&other.first_sent));
    let is_wrong = |&(index, arrival): &(usize, &Arrival)| {
        let (before, after) = (&arrivals[..index], &arrivals[index + 1..]);
        before.last().is_some_and(|previous| arrival.first_sent < previous.first_accepted)
            || after.iter().any(|later| later.was_published_before(arrival))
            || arrival.event.sequence != Some(index as u64 + 1)
            || arrival.event.renumbered
    };
    arrivals.iter().enumerate().take_while(|(_, arrival)| arrival.first_sent.is_finite()).filter(is_wrong).count()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::driver::Ending::{Abandoned, Accepted, Refused};
    use crate::driver::Request;

    /// Acknowledged a second after it was published.
    fn event(key: usize, published: f64, sequence: u64) -> Event {
        let (key, sequence, acknowledged_at) = (Some(key), Some(sequence), published + 1.0);
        Event { key, sequence, published, acknowledged: true, acknowledged_at, ..Event::default() }
    }

    /// Each request lasts a second.
    fn wrong(events: &[Event], requests: &[(usize, f64, Ending)]) -> usize {
        let request = |&(serial, arrived, ending)| Request { serial, arrived, ended: arrived + 1.0, ending };
        Log { events: events.to_vec(), requests: requests.iter().map(request).collect(), ..Log::default() }
            .out_of_order()
    }

    #[test]
    fn no_event_is_sent_before_the_one_ahead_of_it_is_accepted() {
        let events = [event(0, 0.0, 1), event(0, 2.0, 2)];
        assert_eq!(wrong(&events, &[(0, 0.0, Refused), (0, 7.0, Accepted), (1, 8.0, Accepted)]), 0);
        assert_eq!(wrong(&events, &[(0, 0.0, Refused), (1, 2.0, Accepted), (0, 7.0, Accepted)]), 1);
        assert_eq!(wrong(&events, &[(0, 0.0, Abandoned), (1, 2.0, Refused)]), 1);
        assert_eq!(wrong(&events, &[(0, 3.0, Accepted), (1, 3.5, Accepted)]), 1);
    }

    #[test]
    fn a_late_repeat_or_another_key_breaks_no_order() {
        let events = [event(0, 0.0, 1), event(0, 2.0, 2), event(1, 0.0, 1)];
        assert_eq!(wrong(&events, &[(0, 0.0, Accepted), (2, 0.5, Refused), (1, 2.0, Accepted), (0, 9.0, Accepted)]), 0);
    }

    #[test]
    fn only_concurrent_publishes_may_be_numbered_the_other_way_round() {
        let second_first =
            |published| wrong(&[event(0, 0.0, 2), event(0, published, 1)], &[(1, 3.0, Accepted), (0, 5.0, Accepted)]);
        let (in_one_batch, concurrent, after_the_answer) = (0.0, 0.5, 2.0);
        assert_eq!([in_one_batch, concurrent, after_the_answer].map(second_first), [1, 0, 1]);
    }

    #[test]
    fn a_number_is_never_skipped_repeated_or_changed() {
        for second in [event(0, 2.0, 3), event(0, 2.0, 1), Event { renumbered: true, ..event(0, 2.0, 2) }] {
            assert_eq!(wrong(&[event(0, 0.0, 1), second], &[(0, 0.0, Accepted), (1, 2.0, Accepted)]), 1);
        }
    }
}
