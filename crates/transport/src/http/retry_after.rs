//! `Retry-After`, which should hold whole seconds or an HTTP date. Servers also send fractions, a unit, Unix times and
//! other forms of date. Reading those is harmless, since the header can only lengthen a gap, and by a day at most.

use std::time::Duration;

use chrono::{DateTime, NaiveDateTime, TimeDelta, Utc};
use http::HeaderMap;
use http::header::RETRY_AFTER;

/// A number this close to the present Unix time is one. As seconds to wait, it would be decades.
const NEAR_THE_PRESENT: TimeDelta = TimeDelta::days(365);
/// In UTC, and with no day of the week, which some servers get wrong.
const UTC_FORMATS: [&str; 4] = ["%d %b %Y %T", "%d-%b-%Y %T", "%Y-%m-%dT%T%.f", "%Y-%m-%d %T%.f"];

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
    let number = ["seconds", "second", "sec", "s"].iter().find_map(|unit| text.strip_suffix(unit)).unwrap_or(text);
    let number = Some(number.trim_end()).filter(|it| it.bytes().all(|byte| b"+.0123456789".contains(&byte)))?;
    let seconds: f64 = number.parse().ok()?;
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
    let text = text.split_once(", ").filter(|(day, _)| day.chars().all(char::is_alphabetic)).map_or(text, |it| it.1);
    let zoned = DateTime::parse_from_rfc2822(text).or_else(|_| DateTime::parse_from_rfc3339(text));
    zoned.map(|date| date.to_utc()).ok().or_else(|| {
        let text = [" GMT", " UTC"].iter().find_map(|zone| text.strip_suffix(zone)).unwrap_or(text);
        UTC_FORMATS.iter().find_map(|format| NaiveDateTime::parse_from_str(text, format).ok()).map(|it| it.and_utc())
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
        "120 seconds",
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
    ] {
        assert_eq!(wait(&[value]), Some(120.0), "{value}");
    }
    assert_eq!([wait(&["0.5"]), wait(&["soon", "120", "60"])], [Some(0.5), Some(120.0)]);
    for value in ["", "soon", "-120", "NaN", "inf", "120ms", "1777987100", "Tue, 05 May 2026 13:19:00 GMT"] {
        assert_eq!(wait(&[value]), None, "{value}");
    }
}
