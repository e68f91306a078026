//! Times as people write them. One with no zone is UTC.

use std::ops::Range;

use carteiro_core::Invalid;
use chrono::{DateTime, NaiveDate, NaiveTime, TimeDelta, Utc};

/// The whole of the day, minute or second that the text names.
pub(crate) fn period(field: &str, text: &str) -> Result<Range<DateTime<Utc>>, Invalid> {
    let text = text.trim();
    parse(text).ok_or_else(|| {
        if is_ambiguous(text) {
            return Invalid::new(
                field,
                "is ambiguous: in this form either the day or the month may come first. Write it as YYYY-MM-DD",
                "é ambíguo: neste formato, o dia e o mês podem estar em qualquer ordem. Escreva como AAAA-MM-DD",
            );
        }
        Invalid::new(
            field,
            "must be a time such as 2026-05-05T13:22:01, 2026-05-05T10:22:01-03:00 or 2026-05-05",
            "deve ser uma data e hora como 2026-05-05T13:22:01, 2026-05-05T10:22:01-03:00 ou 2026-05-05",
        )
    })
}

fn parse(text: &str) -> Option<Range<DateTime<Utc>>> {
    let (date, rest) = text.split_at_checked(10)?;
    let [year, month, day] = numbers(date, '-', [4, 2, 2])?;
    let date = NaiveDate::from_ymd_opt(year.try_into().ok()?, month, day)?;
    let (time, length, offset) = match rest {
        "" => (NaiveTime::MIN, TimeDelta::days(1), TimeDelta::zero()),
        _ => {
            let rest = rest.strip_prefix(['T', 't', ' '])?;
            let (clock, zone) = rest.split_at(rest.find(['Z', 'z', '+', '-', ' ']).unwrap_or(rest.len()));
            let (time, length) = parse_clock(clock)?;
            (time, length, parse_offset(zone)?)
        }
    };
    let start = date.and_time(time).and_utc() - offset;
    Some(start..start + length)
}

fn parse_clock(clock: &str) -> Option<(NaiveTime, TimeDelta)> {
    if let Some([hour, minute]) = numbers(clock, ':', [2, 2]) {
        return Some((NaiveTime::from_hms_opt(hour, minute, 0)?, TimeDelta::minutes(1)));
    }
    let (whole, fraction) = clock.split_once(['.', ',']).unwrap_or((clock, "0"));
    let [hour, minute, second] = numbers(whole, ':', [2, 2, 2]).filter(|_| is_digits(fraction))?;
    // A leap second is part of the second before it.
    Some((NaiveTime::from_hms_opt(hour, minute, if second == 60 { 59 } else { second })?, TimeDelta::seconds(1)))
}

/// A `+` that was not escaped in a query string arrives as a space.
fn parse_offset(zone: &str) -> Option<TimeDelta> {
    let zone = zone.trim_start();
    if ["", "Z", "UTC"].iter().any(|name| zone.eq_ignore_ascii_case(name)) {
        return Some(TimeDelta::zero());
    }
    let (hours, minutes) = zone.strip_prefix(['+', '-']).unwrap_or(zone).split_at_checked(2)?;
    let minutes = if minutes.is_empty() { "00" } else { minutes.strip_prefix(':').unwrap_or(minutes) };
    let [hours, minutes] = numbers(&format!("{hours}:{minutes}"), ':', [2, 2]).filter(|&[h, m]| h < 24 && m < 60)?;
    let offset = TimeDelta::minutes((hours * 60 + minutes).into());
    Some(if zone.starts_with('-') { -offset } else { offset })
}

fn numbers<const N: usize>(text: &str, separator: char, widths: [usize; N]) -> Option<[u32; N]> {
    let parts: [&str; N] = text.split(separator).collect::<Vec<_>>().try_into().ok()?;
    let fits = parts.iter().zip(widths).all(|(part, width)| part.len() == width && is_digits(part));
    fits.then(|| parts.map(|part| part.parse().unwrap_or_default()))
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// A date that does not start with its year, such as 05/06/2026.
fn is_ambiguous(text: &str) -> bool {
    let parts: Vec<_> = text.split([' ', 'T']).next().unwrap_or_default().split(['/', '-', '.']).collect();
    parts.len() == 3 && parts.iter().all(|part| is_digits(part)) && parts.iter().take(2).all(|part| part.len() <= 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_covers_the_whole_of_what_it_names() {
        for (text, start, seconds) in [
            ("2026-05-05", "2026-05-05T00:00:00Z", 86_400),
            ("2026-05-05 13:22", "2026-05-05T13:22:00Z", 60),
            (" 2026-05-05T13:22:01 ", "2026-05-05T13:22:01Z", 1),
            ("2026-05-05t13:22:01.999z", "2026-05-05T13:22:01Z", 1),
            ("2026-05-05T10:22:01-03:00", "2026-05-05T13:22:01Z", 1),
            ("2026-05-05 10:22:01.5-03", "2026-05-05T13:22:01Z", 1),
            ("2026-05-05 10:22:01 -0300", "2026-05-05T13:22:01Z", 1),
            ("2026-05-05T18:52+05:30", "2026-05-05T13:22:00Z", 60),
            ("2026-05-05T18:52:01 05:30", "2026-05-05T13:22:01Z", 1),
        ] {
            let start: DateTime<Utc> = start.parse().unwrap();
            assert_eq!(period("t", text), Ok(start..start + TimeDelta::seconds(seconds)), "{text}");
        }
    }

    #[test]
    fn a_date_that_does_not_start_with_its_year_is_ambiguous() {
        for text in ["05/06/2026", "5-6-26", "05.06.2026 13:00"] {
            assert!(period("t", text).unwrap_err().english.contains("ambiguous"), "{text}");
        }
    }

    #[test]
    fn what_is_no_time_is_refused() {
        for text in
            ["yesterday", "2026-02-30", "2026-05-05T24:00", "2026-05-05T13", "2026-05-05T13:22+25:00", "2026-05-0é"]
        {
            assert!(period("t", text).unwrap_err().english.starts_with("must be a time"), "{text}");
        }
    }
}
