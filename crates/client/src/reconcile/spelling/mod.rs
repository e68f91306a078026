//! One spelling for each value, since a database or a spreadsheet rarely writes back the one that it was sent.

mod times;

use anyhow::{Context, Result, bail, ensure};
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat, Utc};
use chrono_tz::Tz;
use icu_normalizer::ComposingNormalizer;
use serde_json::value::RawValue;
use uuid::Uuid;

use self::times::Time;

/// The parts of a time format that give seconds.
const SECONDS: [&str; 6] = ["%S", "%T", "%s", "%X", "%r", "%+"];

/// What a column holds, and so what its cells must look like.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// The event's own time, which a receiver gets in whole seconds.
    Second,
    Time,
    /// A time that names no zone in the webhook either.
    LocalTime,
    Date,
    Number,
    Text,
}

impl Kind {
    pub fn of(json: &RawValue) -> Self {
        match serde_json::from_str::<String>(json.get()) {
            Ok(text) => match times::time(&text) {
                Some(Time::Zoned(_)) => Self::Time,
                Some(Time::Local(_)) => Self::LocalTime,
                None if times::date(&text).is_some() => Self::Date,
                None => Self::Text,
            },
            Err(_) if is_number(json.get()) => Self::Number,
            _ => Self::Text,
        }
    }
}

/// How a file writes its values. The default is how JSON does.
#[derive(Default)]
pub struct Spelling<'a> {
    pub decimal_comma: bool,
    pub time_format: Option<&'a str>,
    /// Of the times that name none.
    pub zone: Tz,
}

const FOR_TEXT: Spelling = Spelling { decimal_comma: true, time_format: None, zone: Tz::UTC };

impl Spelling<'_> {
    /// Refuses a cell that could never match, which would otherwise show as a missing webhook.
    pub fn read_cell(&self, cell: &[u8], kind: Kind) -> Result<String> {
        let text = str::from_utf8(cell).ok().context("it is not UTF-8. Save the file as CSV UTF-8")?.trim();
        let text = text.strip_prefix("=\"").and_then(|formula| formula.strip_suffix('"')).unwrap_or(text);
        ensure!(!is_rounded(text), "a spreadsheet may have rounded {text:?}. Export that column as text");
        let value = self.comparable(text, kind);
        match kind {
            _ if value.is_empty() => {}
            Kind::Second | Kind::Time | Kind::LocalTime if self.time(text, kind).is_none() => {
                self.refuse(text, "a time to the second")?
            }
            Kind::Date if self.date(text, kind).is_none() => self.refuse(text, "a date")?,
            Kind::Number if !is_number(&value) || self.may_be_grouped(text) => {
                bail!("{text:?} is not a plain number. Export that column with no unit and no thousands separator")
            }
            _ => {}
        }
        Ok(value)
    }

    fn refuse(&self, text: &str, wanted: &str) -> Result<()> {
        match self.time_format {
            Some(format) => bail!("{text:?} is not {wanted} in the form {format:?}"),
            None if text.find(['/', '.', '-']).is_some_and(|digits| digits <= 2) => bail!(
                "{text:?} is ambiguous, as its day or its month may come first. \
                 Say which, as in --time-format '%d/%m/%Y %H:%M:%S'"
            ),
            None => bail!("{text:?} is not {wanted}. Write the year first, or give --time-format"),
        }
    }

    pub fn comparable(&self, text: &str, kind: Kind) -> String {
        match kind {
            // These are read alike in the file and in the webhook, so that a copy always equals its source.
            Kind::Text => FOR_TEXT.fold(text, kind),
            Kind::LocalTime => Self { zone: Tz::UTC, ..*self }.fold(text, kind),
            _ => self.fold(text, kind),
        }
    }

    fn fold(&self, text: &str, kind: Kind) -> String {
        let text = text.trim();
        if let Ok(id) = Uuid::try_parse(text) {
            return id.to_string();
        }
        if let Some(time) = self.time(text, kind).filter(|_| kind != Kind::Date) {
            let precision = if kind == Kind::Second { SecondsFormat::Secs } else { SecondsFormat::AutoSi };
            return time.to_rfc3339_opts(precision, true);
        }
        if let Some(date) = self.date(text, kind) {
            return date.to_string();
        }
        match text {
            "null" | "NULL" | "\\N" => String::new(),
            "TRUE" | "True" | "VERDADEIRO" => "true".to_owned(),
            "FALSE" | "False" | "FALSO" => "false".to_owned(),
            _ => self
                .decimal(text)
                .unwrap_or_else(|| ComposingNormalizer::new_nfc().normalize(text).replace('\u{a0}', " ")),
        }
    }

    fn time(&self, text: &str, kind: Kind) -> Option<DateTime<Utc>> {
        match self.time_in_own_format(text).or_else(|| times::time(text)) {
            Some(Time::Zoned(time)) => Some(time),
            Some(Time::Local(time)) => Some(time.and_local_timezone(self.zone).single()?.to_utc()),
            // In another column, ten digits are more likely an account or a phone.
            None => times::unix_time(text).filter(|_| matches!(kind, Kind::Second | Kind::Time)),
        }
    }

    fn time_in_own_format(&self, text: &str) -> Option<Time> {
        // chrono would take a missing second for zero.
        let format = self.time_format.filter(|format| SECONDS.iter().any(|part| format.contains(part)))?;
        if let Ok(time) = DateTime::parse_from_str(text, format) {
            return Some(Time::Zoned(time.to_utc()));
        }
        let in_utc = text.strip_suffix(" UTC");
        let time = NaiveDateTime::parse_from_str(in_utc.unwrap_or(text), format).ok()?;
        Some(if in_utc.is_some() { Time::Zoned(time.and_utc()) } else { Time::Local(time) })
    }

    fn date(&self, text: &str, kind: Kind) -> Option<NaiveDate> {
        let own = self.time_format.and_then(|format| format.split(" %H").next());
        let date = own.and_then(|format| NaiveDate::parse_from_str(text, format).ok()).or_else(|| times::date(text));
        // A database or a spreadsheet may keep a date as its midnight.
        date.or_else(|| match self.time_in_own_format(text).or_else(|| times::time(text)) {
            Some(Time::Local(time)) if kind == Kind::Date && time.time() == NaiveTime::MIN => Some(time.date()),
            _ => None,
        })
    }

    /// Works on the digits, because a float would merge long numbers that differ.
    fn decimal(&self, text: &str) -> Option<String> {
        let (whole, fraction) = text.split_once(',').or_else(|| text.split_once('.'))?;
        let whole = if self.decimal_comma { whole.replace('.', "") } else { whole.to_owned() };
        (is_number(&whole) && is_digits(fraction))
            .then(|| format!("{whole}.{}", fraction.trim_end_matches('0')).trim_end_matches('.').to_owned())
    }

    /// `1.007` among semicolons, or `1,007` elsewhere, may be a thousand and seven.
    fn may_be_grouped(&self, text: &str) -> bool {
        let parts = text.trim_start_matches('-').split_once(if self.decimal_comma { '.' } else { ',' });
        parts.is_some_and(|(first, rest)| first.len() <= 3 && first != "0" && rest.len() == 3)
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_number(text: &str) -> bool {
    is_digits(&text.strip_prefix('-').unwrap_or(text).replacen('.', "", 1))
}

/// As Excel shows a long number: `1,23457E+15`.
fn is_rounded(text: &str) -> bool {
    text.split_once("E+").is_some_and(|(mantissa, power)| is_number(&mantissa.replace(',', ".")) && is_digits(power))
}

#[cfg(test)]
mod tests {
    use super::*;

    const BRAZIL: Spelling = Spelling { time_format: Some("%d/%m/%Y %H:%M:%S"), ..FOR_TEXT };

    fn kind(json: &str) -> Kind {
        Kind::of(serde_json::from_str(json).unwrap())
    }

    #[test]
    fn a_cell_equals_the_json_value_that_it_was_made_from() {
        for (cell, json) in [
            ("05/06/2026 13:22:01", r#""2026-06-05T13:22:01Z""#),
            ("2026-06-05 10:22:01.000 -0300", r#""2026-06-05T13:22:01Z""#),
            ("2026-06-05 13:22:01 UTC", r#""2026-06-05T13:22:01+00:00""#),
            ("05/06/2026", r#""2026-06-05""#),
            ("1.234,50", "1234.5"),
            ("100", "100.00"),
            ("VERDADEIRO", "true"),
            ("", "null"),
            ("São\u{a0}Paulo", r#""São Paulo""#),
            ("Sa\u{303}o Paulo", r#""São Paulo""#),
            ("1.234,50", r#""1.234,50""#),
            ("1.234,50", r#""1234.50""#),
            ("05/06/2026", r#""05/06/2026""#),
            (r#"="00123""#, r#""00123""#),
        ] {
            let expected = Spelling::default().comparable(json.trim_matches('"'), kind(json));
            assert_eq!(BRAZIL.read_cell(cell.as_bytes(), kind(json)).unwrap(), expected);
        }
    }

    #[test]
    fn the_files_zone_moves_only_a_time_that_names_none_and_stands_for_one_that_does() {
        let brasilia = Spelling { zone: Tz::America__Sao_Paulo, ..BRAZIL };
        for (cell, json) in [
            ("05/06/2026 10:22:01", r#""2026-06-05T13:22:01Z""#),
            ("2026-06-05 13:22:01 UTC", r#""2026-06-05T13:22:01Z""#),
            ("2026-06-05T13:22:01Z", r#""2026-06-05T13:22:01Z""#),
            ("05/06/2026 13:22:01", r#""2026-06-05T13:22:01""#),
        ] {
            assert_eq!(brasilia.read_cell(cell.as_bytes(), kind(json)).unwrap(), "2026-06-05T13:22:01Z", "{cell}");
        }
    }

    #[test]
    fn a_time_is_read_as_other_programs_write_it() {
        let brasilia = Spelling { zone: Tz::America__Sao_Paulo, ..Spelling::default() };
        for cell in [
            "2026-06-05t13:22:01z",
            "2026-06-05T13:22:01,5Z",
            "2026-06-05 13:22:01.1234567 +00:00",
            "2026-06-05 10:22:01-03",
            "2026-06-05 13:22:01 GMT",
            "2026-06-05 10:22:01 UTC -03:00",
            "2026-06-05 13:22:01 +0000 UTC",
            "2026-06-05 10:22:01 -0300 -03",
            "2026-06-05T10:22:01-03:00[America/Sao_Paulo]",
            "2026/06/05 10:22:01 -03:00",
            "2026.06.05 10:22:01",
            "2026-06-05 1:22:01\u{202f}PM UTC",
            "20260605T132201Z",
            "5 Jun 2026 10:22:01",
            "05-JUN-2026 10:22:01",
            "05/Jun/2026:13:22:01 +0000",
            "June 5, 2026, 10:22:01 AM",
            "Fri, 05 Jun 2026 13:22:01 GMT",
            "Fri Jun 05 2026 10:22:01 GMT-0300 (Brasilia Standard Time)",
            "Fri Jun 05 13:22:01 UTC 2026",
            "Fri Jun  5 10:22:01 2026",
            "2026-06-05 10:22:01 GMT-3",
            "1780665721250000000",
            "1780665721",
            "1780665721.250",
            "1780665721250",
        ] {
            assert_eq!(brasilia.read_cell(cell.as_bytes(), Kind::Second).unwrap(), "2026-06-05T13:22:01Z", "{cell}");
        }
        for cell in
            ["2026-06-05 13:22:01 CST", "Fri Jun 05 13:22:01 CST 2026", "05-Jun-26 13:22:01", "46178.5569", "178066572"]
        {
            assert!(brasilia.read_cell(cell.as_bytes(), Kind::Second).is_err(), "{cell}");
        }
        for cell in ["5 Jun 2026", "2026-06-05 00:00:00"] {
            assert_eq!(brasilia.read_cell(cell.as_bytes(), Kind::Date).unwrap(), "2026-06-05", "{cell}");
        }
        assert_eq!(brasilia.read_cell(b"1780665721", Kind::Text).unwrap(), "1780665721");
    }

    #[test]
    fn different_values_stay_different() {
        for (one, other) in [("100", "1"), ("007", "7"), ("9007199254740993", "9007199254740992"), ("Ab", "ab")] {
            assert_ne!(BRAZIL.comparable(one, Kind::Text), BRAZIL.comparable(other, Kind::Text));
        }
    }

    #[test]
    fn a_cell_that_is_ambiguous_or_lost_its_precision_is_refused() {
        let (plain, minutes) = (Spelling::default(), Spelling { time_format: Some("%d/%m/%Y %H:%M"), ..BRAZIL });
        for (spelling, cell, json, cause) in [
            (&minutes, "05/06/2026 13:22", r#""2026-06-05T13:22:01Z""#, "to the second"),
            (&plain, "2026-06-05 13:22", r#""2026-06-05T13:22:01Z""#, "to the second"),
            (&plain, "05/06/26", r#""2026-06-05""#, "ambiguous"),
            (&plain, "46178", r#""2026-06-05""#, "not a date"),
            (&plain, "1,007", "1007", "thousands"),
            (&BRAZIL, "1.007", "1007", "thousands"),
            (&BRAZIL, "R$ 5,00", "5", "unit"),
            (&BRAZIL, "1,23457E+15", r#""1234567890123456""#, "rounded"),
        ] {
            let message = spelling.read_cell(cell.as_bytes(), kind(json)).unwrap_err().to_string();
            assert!(message.contains(cause), "{cell}: {message}");
        }
    }
}
