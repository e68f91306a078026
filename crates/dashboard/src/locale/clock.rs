//! Times as the viewer reads and types them.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, SubsecRound, TimeDelta, TimeZone, Utc};
use chrono_tz::Tz;

use crate::locale::language::Language;

const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
const MESES: [&str; 12] = ["jan", "fev", "mar", "abr", "mai", "jun", "jul", "ago", "set", "out", "nov", "dez"];

/// How a `datetime-local` field writes its value.
const FIELD: &str = "%Y-%m-%dT%H:%M:%S";

#[derive(Debug, Clone, Copy)]
pub(crate) struct Clock {
    pub zone: Tz,
    pub now: DateTime<Utc>,
    pub language: Language,
}

/// Which end of a range a typed time is. Each includes the whole second, minute or day that it names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum End {
    First,
    Last,
}

impl Clock {
    pub fn zone_name(&self) -> String {
        match self.zone {
            Tz::UTC => "UTC".to_owned(),
            zone => format!("{} (UTC{})", zone.name(), self.format(&self.now, "%:z")),
        }
    }

    pub fn format(&self, time: &DateTime<Utc>, format: &str) -> String {
        time.with_timezone(&self.zone).format(format).to_string()
    }

    /// With its year, unless that is this one.
    pub fn day(&self, time: &DateTime<Utc>) -> String {
        let local = time.with_timezone(&self.zone);
        let (day, month) = (local.day(), self.language.pick(MONTHS, MESES)[local.month0() as usize]);
        let (date, comma) = self.language.pick((format!("{month} {day}"), ","), (format!("{day} {month}"), ""));
        if local.year() == self.now.with_timezone(&self.zone).year() {
            return date;
        }
        format!("{date}{comma} {}", local.year())
    }

    pub fn moment(&self, time: &DateTime<Utc>) -> String {
        format!("{}, {}", self.day(time), self.format(time, "%H:%M:%S"))
    }

    pub fn relative(&self, time: &DateTime<Utc>) -> String {
        let span = (*time - self.now).abs();
        let amount = match span.num_seconds() {
            ..=0 => return self.language.pick("now", "agora").to_owned(),
            seconds @ 1..60 => format!("{seconds} s"),
            60..7200 => format!("{} min", span.num_minutes()),
            7200..172_800 => format!("{} h", span.num_hours()),
            _ => format!("{} {}", span.num_days(), self.language.pick("days", "dias")),
        };
        if *time > self.now {
            return format!("{} {amount}", self.language.pick("in", "em"));
        }
        self.language.pick(format!("{amount} ago"), format!("há {amount}"))
    }

    pub fn field(&self, time: &DateTime<Utc>) -> String {
        self.format(time, FIELD)
    }
}

/// The first or the last second of what a date field's value names in `zone`.
pub(crate) fn parse_field(text: &str, zone: Tz, end: End) -> Option<DateTime<Utc>> {
    // An address copied from the API may have a zone of its own, whose `+` arrives as a space.
    let text = if text.contains('T') { text.to_owned() } else { text.replacen(' ', "T", 1) }.replace(' ', "+");
    let at_its_end =
        |length: TimeDelta| if end == End::Last { length - TimeDelta::seconds(1) } else { TimeDelta::zero() };
    let forms = [("%Y-%m-%dT%H:%M:%S%.f", TimeDelta::seconds(1)), ("%Y-%m-%dT%H:%M", TimeDelta::minutes(1))];
    let with_time = forms.into_iter().find_map(|(form, length)| {
        let zoned = DateTime::parse_from_str(&text, &format!("{form}%#z")).map(|time| (time.naive_utc(), Tz::UTC));
        let (start, zone) =
            zoned.or_else(|_| NaiveDateTime::parse_from_str(&text, form).map(|time| (time, zone))).ok()?;
        Some((start, length, zone))
    });
    let whole_day = || Some((text.parse::<NaiveDate>().ok()?.and_hms_opt(0, 0, 0)?, TimeDelta::days(1), zone));
    let (start, length, zone) =
        with_time.or_else(whole_day).filter(|(start, ..)| (1000..9999).contains(&start.year()))?;
    let local = start.trunc_subsecs(0) + at_its_end(length);
    // Where clocks go back, the range takes both passes through the hour. Where they skip it, it stops at the skip.
    (0..=24 * 60).map(TimeDelta::minutes).find_map(|skipped| match end {
        End::First => zone.from_local_datetime(&(local + skipped)).earliest().map(|time| time.to_utc()),
        End::Last => zone.from_local_datetime(&(local - skipped)).latest().map(|time| time.to_utc()),
    })
}

#[cfg(test)]
mod tests {
    use chrono_tz::America::{New_York, Sao_Paulo};

    use super::*;

    fn range(text: &str, zone: Tz) -> [String; 2] {
        [End::First, End::Last].map(|end| parse_field(text, zone, end).unwrap().format("%d %T").to_string())
    }

    #[test]
    fn a_date_alone_is_the_viewers_whole_day() {
        assert_eq!(range("2026-05-05", Sao_Paulo), ["05 03:00:00", "06 02:59:59"]);
    }

    #[test]
    fn a_time_is_on_the_viewers_clock_unless_it_names_its_own() {
        for text in ["2026-05-05 10:22:01", "2026-05-05T13:22:01.5Z", "2026-05-05T14:22:01 01:00"] {
            assert_eq!(range(text, Sao_Paulo), ["05 13:22:01"; 2], "{text}");
        }
        for text in ["2026-05-05T10:22", "2026-05-05T13:22Z"] {
            assert_eq!(range(text, Sao_Paulo), ["05 13:22:00", "05 13:22:59"], "{text}");
        }
    }

    #[test]
    fn a_change_of_clocks_loses_no_minute_of_a_range() {
        assert_eq!(range("2026-11-01T01:30", New_York), ["01 05:30:00", "01 06:30:59"]);
        assert_eq!(range("2026-03-08T02:30", New_York), ["08 07:00:00", "08 06:59:59"]);
    }

    #[test]
    fn an_ambiguous_date_is_not_guessed() {
        assert_eq!(parse_field("05/06/2026", Sao_Paulo, End::First), None);
    }

    #[test]
    fn a_moment_is_in_the_viewers_zone_and_language() {
        let now = "2027-01-01T12:00:00Z".parse().unwrap();
        let clock = Clock { zone: Sao_Paulo, now, language: Language::Portuguese };
        let time = now - TimeDelta::hours(10);
        assert_eq!((clock.moment(&time), clock.relative(&time)), ("31 dez 2026, 23:00:00".into(), "há 10 h".into()));
    }
}
