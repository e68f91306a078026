//! `--since` and `--until`, in the zone of `--time-zone`.

use chrono::{NaiveDateTime, Offset, TimeDelta, TimeZone};
use chrono_tz::Tz;

#[derive(Clone, Copy)]
pub enum Bound {
    Since,
    Until,
}

/// The text with the zone's offset, for a date or a time that names no zone. Any other is the API's to read or refuse.
/// Where the clocks change, it takes the reading that makes the period longer.
pub fn in_zone(text: &str, bound: Bound, zone: Tz) -> Option<String> {
    let text = match bound {
        _ if text.len() != "2026-05-05".len() => text.replacen([' ', 't'], "T", 1),
        Bound::Since => format!("{text}T00:00"),
        Bound::Until => format!("{text}T23:59"),
    };
    let (minute, seconds) = text.split_at_checked("2026-05-05T13:22".len())?;
    if !seconds.chars().all(|character| character.is_ascii_digit() || ":.,".contains(character)) {
        return None;
    }
    let minute = NaiveDateTime::parse_from_str(minute, "%Y-%m-%dT%H:%M").ok()?;
    let offsets = zone.offset_from_local_datetime(&minute);
    let offset = match bound {
        Bound::Since => offsets.earliest(),
        Bound::Until => offsets.latest(),
    };
    // The clocks skipped this minute, so it is read by those of the day before.
    let offset = offset.unwrap_or_else(|| zone.offset_from_utc_datetime(&(minute - TimeDelta::days(1))));
    Some(format!("{text}{}", offset.fix().from_utc_datetime(&minute).format("%:z")))
}

#[test]
fn only_a_bound_that_names_no_zone_gets_the_offset_of_its_own_day() {
    for (text, bound, expected) in [
        ("2026-05-05", Bound::Since, Some("2026-05-05T00:00-03:00")),
        ("2026-05-05", Bound::Until, Some("2026-05-05T23:59-03:00")),
        ("2026-05-05 13:22", Bound::Since, Some("2026-05-05T13:22-03:00")),
        ("2026-05-05t13:22:01,5", Bound::Until, Some("2026-05-05T13:22:01,5-03:00")),
        // Summer time began by skipping this midnight, and ended by repeating this day's last hour.
        ("2018-11-04", Bound::Since, Some("2018-11-04T00:00-03:00")),
        ("2019-02-16", Bound::Since, Some("2019-02-16T00:00-02:00")),
        ("2019-02-16", Bound::Until, Some("2019-02-16T23:59-03:00")),
        ("2026-05-05T13:22:01Z", Bound::Since, None),
        ("2026-05-05T13:22:01 05:30", Bound::Since, None),
        ("2026-05-05 13:22 UTC", Bound::Since, None),
        ("2026-05-05T13:22+01:00", Bound::Until, None),
        ("05/06/2026", Bound::Since, None),
    ] {
        assert_eq!(in_zone(text, bound, Tz::America__Sao_Paulo).as_deref(), expected, "{text}");
    }
}
