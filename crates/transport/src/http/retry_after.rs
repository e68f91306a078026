//! `Retry-After`, which should hold whole seconds or an HTTP date. Servers also send fractions, a unit, Unix times and
//! other forms of date. Reading those is harmless, since the header can only lengthen a gap, and by a day at most.

use std::time::Duration;

use chrono::{DateTime, FixedOffset, NaiveDateTime, TimeDelta, Utc};
use http::HeaderMap;
use http::header::RETRY_AFTER;

/// A number this close to the present Unix time is one. As seconds to wait, it would be decades.
const NEAR_THE_PRESENT: TimeDelta = TimeDelta::days(365);
/// With no day of the week, which some servers get wrong. A zone may follow, and is otherwise UTC.
const FORMATS: [&str; 7] = [
    "%d %B %Y %T",
    "%d-%b-%Y %T",
    "%b %d %Y %T",
    "%b %d %T UTC %Y",
    "%b %d %T GMT %Y",
    "%Y-%m-%dT%T%.f",
    "%Y-%m-%d %T%.f",
];

/// The longest wait that the answer asks for. A proxy may add a header to its server's, or join the two with a comma.
pub(super) fn read(headers: &HeaderMap, now: DateTime<Utc>) -> Option<Duration> {
    let values = headers.get_all(RETRY_AFTER).iter().filter_map(|value| value.to_str().ok());
    let waits = values.filter_map(|value| match date(value) {
        Some(date) => (date - now).to_std().ok(),
        None => value.split(',').map(|part| seconds(part, now)).collect::<Option<Vec<_>>>()?.into_iter().max(),
    });
    waits.max()
}

fn seconds(text: &str, now: DateTime<Utc>) -> Option<Duration> {
    let text = text.trim_matches([' ', '\t', '"']);
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit_seconds = match unit.to_ascii_lowercase().as_str() {
        "" | "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
        "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
        _ => return None,
    };
    let number = Some(number.trim_end()).filter(|it| it.bytes().all(|byte| b"+.0123456789".contains(&byte)))?;
    let seconds = number.parse::<f64>().ok()? * unit_seconds;
    // In seconds, or in milliseconds.
    let times = [seconds * 1000.0, seconds].map(|millis| DateTime::from_timestamp_millis(millis as i64));
    match times.into_iter().flatten().find(|time| (*time - now).abs() < NEAR_THE_PRESENT) {
        Some(time) => (time - now).to_std().ok(),
        None => Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)),
    }
}

fn date(text: &str) -> Option<DateTime<Utc>> {
    let text = text.trim_matches([' ', '\t', '"']);
    if let Ok(date) = httpdate::parse_http_date(text) {
        return Some(date.into());
    }
    let is_weekday = |word: &str| word.trim_end_matches(',').chars().all(char::is_alphabetic);
    let text = text.split_once(' ').filter(|(first, _)| is_weekday(first)).map_or(text, |(_, rest)| rest);
    DateTime::parse_from_rfc2822(text).map(|date| date.to_utc()).ok().or_else(|| {
        let (local, zone) = FORMATS.iter().find_map(|format| NaiveDateTime::parse_and_remainder(text, format).ok())?;
        let zone = zone.trim_start().to_ascii_uppercase();
        let offset = ["GMT", "UTC", "Z"].iter().find_map(|name| zone.strip_prefix(name)).unwrap_or(&zone);
        // Go and JavaScript add the zone's name after its offset.
        match offset.split_whitespace().next() {
            Some(offset) => Some(local.and_local_timezone(offset.parse::<FixedOffset>().ok()?).single()?.to_utc()),
            None => Some(local.and_utc()),
        }
    })
}

#[test]
fn retry_after_is_read_as_servers_write_it() {
    let wait = |values: &[&str]| {
        let headers = values.iter().map(|value| (RETRY_AFTER, value.parse().unwrap())).collect();
        read(&headers, "2026-05-05T13:20:00Z".parse().unwrap()).map(|wait| wait.as_secs_f64())
    };
    for value in [
        "120",
        "120.0",
        "+120",
        "120s",
        "120 Seconds",
        "2m",
        "2 minutes",
        r#""120""#,
        "60, 120",
        "1777987320",
        "1777987320000",
        "Tue, 05 May 2026 13:22:00 GMT",
        "Mon, 5 May 2026 13:22:00 GMT",
        "Tue, 05 May 2026 13:22:00 UTC",
        "Tue, 05-May-2026 13:22:00 GMT",
        "Tue, 05 May 2026 10:22:00 -0300",
        "2026-05-05T13:22:00.000Z",
        "2026-05-05T10:22:00-03:00",
        "2026-05-05 13:22:00 UTC",
        "2026-05-05T13:22:00+0000",
        "2026-05-05 10:22:00.0 -0300 -03",
        "Tue, 05 May 2026 13:22:00 +00:00",
        "Tuesday, 05 May 2026 13:22:00 GMT",
        "Tue May 05 13:22:00 UTC 2026",
        "Tue May 05 2026 10:22:00 GMT-0300 (Brasilia Standard Time)",
    ] {
        assert_eq!(wait(&[value]), Some(120.0), "{value}");
    }
    assert_eq!([wait(&["0.5"]), wait(&["soon", "120", "60"])], [Some(0.5), Some(120.0)]);
    for value in ["", "soon", "-120", "NaN", "inf", "120ms", "1777987100", "Tue, 05 May 2026 13:19:00 GMT"] {
        assert_eq!(wait(&[value]), None, "{value}");
    }
}
