//! The filters of the lists of messages and attempts.

use carteiro_postgres::Binds;
use chrono::{DateTime, Utc};

use super::MessageStatus;
use crate::history::filter::has_type;

/// The year 2200. An id has no room for times much later.
const LAST_MILLISECOND: i64 = 7_258_118_400_000;

/// Which messages or attempts. All that is given must hold.
#[derive(Debug, Clone, Default)]
pub struct MessageFilter {
    /// Names or prefixes. Empty for any.
    pub event_types: Vec<String>,
    pub channel: Option<String>,
    pub tag: Option<String>,
    /// Included.
    pub after: Option<DateTime<Utc>>,
    pub before: Option<DateTime<Utc>>,
    /// Empty for any.
    pub statuses: Vec<MessageStatus>,
    /// 200 for any 2xx, and so on, or 0 for no answer.
    pub status_code_class: Option<i16>,
}

impl MessageFilter {
    /// The conditions on an event `e`.
    pub(super) fn of_event(&self, binds: &mut Binds) -> Vec<Option<String>> {
        let types: Vec<_> = self.event_types.iter().map(|pattern| has_type("e.event_type", pattern, binds)).collect();
        // A `+` that was not escaped in the query string arrives as a space.
        let channels = self.channel.as_ref().map(|channel| vec![channel.clone(), channel.replace(' ', "+")]);
        vec![
            (!types.is_empty()).then(|| format!("({})", types.join(" OR "))),
            binds.given(&channels).map(|channels| format!("e.channels && {channels}")),
            binds.given(&self.tag).map(|tag| format!("{tag} = ANY (e.tags)")),
        ]
    }

    /// The condition on `status`, which is SQL for the number of a [`MessageStatus`].
    pub(super) fn of_status(&self, status: &str, binds: &mut Binds) -> Option<String> {
        let numbers: Vec<_> = self.statuses.iter().map(|status| status.number()).collect();
        (!numbers.is_empty()).then(|| format!("{status} = ANY ({})", binds.add(numbers)))
    }

    /// The range of time, as a range of this column of ids.
    pub(super) fn period(&self, id: &str, binds: &mut Binds) -> Vec<Option<String>> {
        vec![
            self.after.map(|time| format!("{id} >= {}", first_id_at(time, binds))),
            self.before.map(|time| format!("{id} < {}", first_id_at(time, binds))),
        ]
    }
}

pub(super) fn first_id_at(time: DateTime<Utc>, binds: &mut Binds) -> String {
    let time = DateTime::from_timestamp_millis(time.timestamp_millis().clamp(0, LAST_MILLISECOND));
    format!("carteiro.first_id_at({})", binds.add(time))
}
