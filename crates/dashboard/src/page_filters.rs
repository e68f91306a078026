//! The history's filters as an address holds them: the API's names, with dates in a named zone.

use carteiro_api::Filters;
use chrono::{DateTime, TimeDelta, Utc};

use crate::clock::{End, parse_field};
use crate::fields::Fields;
use crate::viewer::Viewer;

const NAMES: [&str; 9] = [
    "q",
    "status",
    "event_type",
    "created_after",
    "created_before",
    "endpoint_key",
    "client_id",
    "item_id",
    "event_id",
];

#[derive(Clone)]
pub(crate) struct PageFilters {
    /// With the dates on the viewer's own clock.
    fields: Fields,
    from: Option<DateTime<Utc>>,
    to: Option<DateTime<Utc>>,
}

impl PageFilters {
    pub fn of(v: &Viewer) -> Self {
        let zone = v.query.text("zone").parse().unwrap_or(v.clock.zone);
        let mut fields =
            v.query.only(&NAMES).with("zone", v.clock.zone).with("tenant_key", v.scope().text("tenant_key"));
        let [from, to] = [("created_after", End::First), ("created_before", End::Last)].map(|(name, end)| {
            let time = parse_field(v.query.text(name), zone, end)?;
            fields = fields.clone().with(name, v.clock.field(&time));
            Some(time)
        });
        Self { fields, from, to }
    }

    pub fn with(self, name: &str, value: impl ToString) -> Self {
        Self { fields: self.fields.with(name, value), ..self }
    }

    pub fn text(&self, name: &str) -> &str {
        self.fields.text(name)
    }

    pub fn any(&self) -> bool {
        self.fields.only(&NAMES).filled().next().is_some()
    }

    /// Those that a form passes on without a field for them.
    pub fn unseen(&self) -> impl Iterator<Item = (&str, &str)> {
        self.fields.filled().filter(|(name, _)| ["tenant_key", "zone"].contains(name))
    }

    pub fn address(&self, path: &str) -> String {
        self.fields.at(path)
    }

    /// Links to the same filters over the latest while.
    pub fn recent(&self, v: &Viewer) -> [(&'static str, String); 3] {
        [(v.t("1 hour", "1 hora"), 1), (v.t("24 hours", "24 horas"), 24), (v.t("7 days", "7 dias"), 7 * 24)].map(
            |(text, hours)| {
                let from = v.clock.field(&(v.clock.now - TimeDelta::hours(hours)));
                (text, self.fields.clone().without(&["created_before"]).with("created_after", from).at("/dashboard"))
            },
        )
    }

    pub fn range_in_words(&self, v: &Viewer) -> String {
        let minute = |time: DateTime<Utc>| format!("{}, {}", v.clock.day(&time), v.clock.format(&time, "%H:%M"));
        let from = self.from.map_or(v.t("the start of the history", "o início do histórico").to_owned(), minute);
        let to = self.to.map_or(v.t("now", "agora").to_owned(), minute);
        v.language.pick(format!("From {from} until {to}."), format!("Desde {from} até {to}."))
    }

    pub fn for_api(&self) -> Filters {
        let get = |name| self.fields.get(name).map(str::to_owned);
        let minute = |time: DateTime<Utc>| time.format("%Y-%m-%dT%H:%MZ").to_string();
        Filters {
            tenant_key: get("tenant_key"),
            status: get("status"),
            event_type: get("event_type"),
            // The API reads the other spellings of a time, or says what is wrong with one.
            created_after: self.from.map(minute).or(get("created_after")),
            created_before: self.to.map(minute).or(get("created_before")),
            endpoint_key: get("endpoint_key"),
            event_id: get("event_id"),
            client_id: get("client_id"),
            item_id: get("item_id"),
            q: get("q"),
        }
    }
}
