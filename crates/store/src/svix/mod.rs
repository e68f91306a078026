//! Tenants, endpoints, events and attempts, in the orders and with the notes that the Svix-style API needs. *Notes* are
//! a JSON object of what Svix keeps and Carteiro has no column for.

mod apps;
mod attempts;
mod endpoints;
mod event_types;
mod messages;
mod tokens;

pub use apps::App;
pub use attempts::{AttemptPlace, MessageAttempt};
use chrono::{DateTime, Utc};
pub use endpoints::{EndpointNotes, NotedEndpoint, Stats, is_about_a_uid};
pub(crate) use event_types::seen_with;
pub use event_types::{NotedEventType, TypeFilter};
pub use messages::{Message, Standing};
pub use tokens::{PortalGrant, PortalRights};

use crate::history::filter::has_type;
use carteiro_postgres::Binds;

/// The year 2200. An id has no room for times much later.
const LAST_MILLISECOND: i64 = 7_258_118_400_000;

/// A stretch of a list. A query gives one row more than `limit`, if there is one.
#[derive(Debug, Clone)]
pub struct Stretch<Place> {
    /// It starts just past this.
    pub past: Option<Place>,
    pub ascending: bool,
    pub limit: usize,
}

impl<Place> Stretch<Place> {
    pub const WHOLE: Self = Self { past: None, ascending: true, limit: i32::MAX as usize };

    /// `place` gives the values of `columns` at a place, as SQL.
    fn condition(&self, columns: &[&str], place: impl FnOnce(&Place) -> String) -> Option<String> {
        let comparison = if self.ascending { '>' } else { '<' };
        Some(format!("({}) {comparison} ({})", columns.join(", "), place(self.past.as_ref()?)))
    }

    fn order(&self, columns: &[&str]) -> String {
        let direction = if self.ascending { "ASC" } else { "DESC" };
        let columns: Vec<_> = columns.iter().map(|column| format!("{column} {direction}")).collect();
        format!("ORDER BY {} LIMIT {}", columns.join(", "), self.limit + 1)
    }
}

/// Which messages or attempts. All that is given must hold.
#[derive(Debug, Clone, Default)]
pub struct Narrowing {
    /// Names or prefixes. Empty for any.
    pub event_types: Vec<String>,
    pub channel: Option<String>,
    /// Included.
    pub after: Option<DateTime<Utc>>,
    pub before: Option<DateTime<Utc>>,
    /// Svix's number for it.
    pub status: Option<i16>,
    /// 200 for any 2xx, and so on, or 0 for no answer.
    pub status_code_class: Option<i16>,
}

impl Narrowing {
    /// The conditions on an event `e`.
    fn of_event(&self, binds: &mut Binds) -> [Option<String>; 2] {
        let types: Vec<_> = self.event_types.iter().map(|pattern| has_type("e.event_type", pattern, binds)).collect();
        [
            (!types.is_empty()).then(|| format!("({})", types.join(" OR "))),
            binds.given(&self.channel).map(|channel| format!("{channel} = ANY (e.channels)")),
        ]
    }

    /// The range of time, as a range of this column of ids.
    fn period(&self, id: &str, binds: &mut Binds) -> [Option<String>; 2] {
        [(">=", self.after), ("<", self.before)]
            .map(|(comparison, time)| Some(format!("{id} {comparison} {}", first_id_at(time?, binds))))
    }
}

fn first_id_at(time: DateTime<Utc>, binds: &mut Binds) -> String {
    let time = DateTime::from_timestamp_millis(time.timestamp_millis().clamp(0, LAST_MILLISECOND));
    format!("carteiro.first_id_at({})", binds.add(time))
}
