//! Query strings. As in Svix, an unknown parameter is ignored.

use std::str::FromStr;

use carteiro_core::limits::check_name;
use chrono::{DateTime, Datelike, NaiveDateTime, Utc};
use http::StatusCode;

use super::Refusal;

pub(crate) struct Query(Vec<(String, String)>);

impl Query {
    pub fn parse(query: &str) -> Self {
        Self(form_urlencoded::parse(query.as_bytes()).into_owned().filter(|(_, value)| !value.is_empty()).collect())
    }

    /// `expected` says what a value must be.
    pub fn read<T>(
        &self,
        name: &str,
        expected: &str,
        read: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, Refusal> {
        let refuse = || Refusal::invalid("query", name, &format!("must be {expected}"));
        self.0.iter().find(|(given, _)| given == name).map(|(_, value)| read(value).ok_or_else(refuse)).transpose()
    }

    pub fn number<T: FromStr>(&self, name: &str, expected: &str, fits: fn(&T) -> bool) -> Result<Option<T>, Refusal> {
        self.read(name, expected, |text| text.parse().ok().filter(fits))
    }

    pub fn flag(&self, name: &str, default: bool) -> Result<bool, Refusal> {
        Ok(self.read(name, "true or false", |text| text.to_ascii_lowercase().parse().ok())?.unwrap_or(default))
    }

    pub fn name(&self, name: &str) -> Result<Option<String>, Refusal> {
        self.read(name, "a name of up to 255 characters", as_name)
    }

    pub fn time(&self, name: &str) -> Result<Option<DateTime<Utc>>, Refusal> {
        self.read(name, "a time such as 2026-05-05T13:22:01Z", parse_time)
    }

    /// Clients send a list with commas, or repeat the name, with or without brackets.
    pub fn names(&self, name: &str) -> Result<Vec<String>, Refusal> {
        let lists = self.0.iter().filter(|(given, _)| given.split('[').next() == Some(name));
        let names: Option<_> = lists.flat_map(|(_, list)| list.split(',')).map(as_name).collect();
        names.ok_or_else(|| Refusal::invalid("query", name, "must be a list of names"))
    }
}

/// One with no zone is UTC. A `+` that was not escaped in a query string arrives as a space.
pub(crate) fn parse_time(text: &str) -> Option<DateTime<Utc>> {
    let zoned = text.parse().or_else(|_| text.replace(' ', "+").parse());
    let time: DateTime<Utc> = zoned.or_else(|_| text.parse::<NaiveDateTime>().map(|time| time.and_utc())).ok()?;
    Some(time).filter(|time| (1..=9999).contains(&time.year()))
}

/// Refuses a range of time that is backwards. Each end comes with its name.
pub(crate) fn check_time_range(
    (first, start): (&str, Option<DateTime<Utc>>),
    (second, end): (&str, Option<DateTime<Utc>>),
) -> Result<(), Refusal> {
    if start.zip(end).is_some_and(|(start, end)| start > end) {
        let detail = format!("{second} is earlier than {first}, so nothing can match.");
        return Err(Refusal::new(StatusCode::BAD_REQUEST, "invalid_range", detail));
    }
    Ok(())
}

pub(crate) fn as_name(text: &str) -> Option<String> {
    check_name("name", text).ok().map(|()| text.trim().to_owned())
}
