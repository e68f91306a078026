//! Times and dates as databases, spreadsheets and programming languages write them. A form in which the day and the month
//! could change places is read only by a format that the user gives.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, Utc};

const YEAR_FIRST: [&str; 3] = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"];
/// `%B` takes a month's name or its first three letters.
const MONTH_BY_NAME: [&str; 5] = ["%d %B %Y", "%d-%B-%Y", "%d/%B/%Y", "%B %d, %Y", "%B %d %Y"];
const CLOCKS: [&str; 2] = ["%H:%M:%S%.f", "%I:%M:%S%.f %p"];
const WEEKDAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
/// Of a Unix time in this century.
const DIGITS_OF_SECONDS: usize = 10;

pub enum Time {
    Zoned(DateTime<Utc>),
    /// It names no zone.
    Local(NaiveDateTime),
}

/// A date and a time to the second.
pub fn time(text: &str) -> Option<Time> {
    let text = text.replace(['\u{a0}', '\u{202f}'], " ");
    let text = with_year_before_clock(&text).unwrap_or(text);
    let Some((date, rest)) = leading_date(&text) else { return compact(&text) };
    // ISO 8601 also takes a comma before the fraction.
    let rest = rest.trim_start_matches([',', ' ', 'T', 't', ':']).replacen(',', ".", 1);
    CLOCKS.iter().find_map(|format| {
        let (clock, zone) = NaiveTime::parse_and_remainder(&rest, format).ok()?;
        in_zone(date.and_time(clock), zone)
    })
}

/// A date alone.
pub fn date(text: &str) -> Option<NaiveDate> {
    leading_date(text).filter(|(_, rest)| rest.is_empty()).map(|(date, _)| date)
}

/// In seconds, with or without a fraction, or in thousandths, millionths or billionths of one.
pub fn unix_time(text: &str) -> Option<DateTime<Utc>> {
    let (whole, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
    let digits = [whole, fraction].concat();
    if ![DIGITS_OF_SECONDS, 13, 16, 19].contains(&whole.len()) || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let (seconds, fraction) = digits.split_at(DIGITS_OF_SECONDS);
    DateTime::from_timestamp(seconds.parse().ok()?, format!("{fraction:0<9.9}").parse().ok()?)
}

/// Java, C and `date` write the year last: `Fri Jun 5 13:22:01 UTC 2026`.
fn with_year_before_clock(text: &str) -> Option<String> {
    let words: Vec<&str> = text.split_whitespace().collect();
    let [weekday, month, day, clock, zone @ .., year] = words.as_slice() else { return None };
    let fits = WEEKDAYS.contains(weekday) && clock.contains(':') && year.bytes().all(|byte| byte.is_ascii_digit());
    fits.then(|| format!("{month} {day} {year} {clock} {}", zone.join(" ")))
}

fn leading_date(text: &str) -> Option<(NaiveDate, &str)> {
    let text = match text.split_once(' ') {
        Some((first, rest)) if WEEKDAYS.iter().any(|day| first.starts_with(day)) => rest,
        _ => text,
    };
    // chrono would read the 05 of 05/06/26 as a year, and likewise the 26.
    let starts_with_a_year = text.bytes().take_while(u8::is_ascii_digit).count() == 4;
    let formats = if starts_with_a_year { &YEAR_FIRST[..] } else { &MONTH_BY_NAME[..] };
    let mut dates = formats.iter().filter_map(|format| NaiveDate::parse_and_remainder(text, format).ok());
    dates.find(|(date, _)| date.year() >= 1000)
}

/// ISO 8601 with no dashes or colons: `20260505T132201Z`.
fn compact(text: &str) -> Option<Time> {
    let (local, zone) = text.split_at_checked("20260505T132201".len())?;
    in_zone(NaiveDateTime::parse_from_str(local, "%Y%m%dT%H%M%S").ok()?, zone)
}

/// `zone` is all that follows the clock. A name such as `BRT` is taken only after an offset, since many have two meanings.
fn in_zone(local: NaiveDateTime, zone: &str) -> Option<Time> {
    let zone = zone.trim();
    if zone.is_empty() {
        return Some(Time::Local(local));
    }
    let zone = zone.to_ascii_uppercase();
    let after_utc = ["UTC", "GMT", "Z"].iter().find_map(|name| zone.strip_prefix(name));
    // Go, Java and JavaScript add the zone's name after its offset.
    let offset = after_utc.unwrap_or(&zone).trim_start().split([' ', '[']).next().unwrap_or_default();
    if offset.is_empty() {
        return after_utc.map(|_| Time::Zoned(local.and_utc()));
    }
    // Browsers and spreadsheets write `GMT-3`.
    let offset = match offset.as_bytes() {
        [sign, hour] => format!("{}0{}", char::from(*sign), char::from(*hour)),
        _ => offset.to_owned(),
    };
    let zoned = DateTime::parse_from_str(&format!("{local}{offset}"), "%Y-%m-%d %H:%M:%S%.f%#z").ok()?;
    Some(Time::Zoned(zoned.to_utc()))
}
