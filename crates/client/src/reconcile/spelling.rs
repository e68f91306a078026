//! One spelling for each value, since a database or a spreadsheet rarely writes back the one that it was sent.

use anyhow::{Context, Result, bail, ensure};
use chrono::{DateTime, NaiveDate, NaiveDateTime, SecondsFormat, Utc};
use chrono_tz::Tz;
use icu_normalizer::ComposingNormalizer;
use serde_json::value::RawValue;
use uuid::Uuid;

const ZONED: [&str; 2] = ["%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%d %H:%M:%S%.f%#z"];
const LOCAL: [&str; 3] = ["%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f", "%Y/%m/%d %H:%M:%S%.f"];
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
            Ok(text) if Spelling::default().time(&text).is_some() => {
                if ZONED.iter().any(|format| DateTime::parse_from_str(&text, format).is_ok()) || text.ends_with(" UTC")
                {
                    Self::Time
                } else {
                    Self::LocalTime
                }
            }
            Ok(text) if Spelling::default().date(&text).is_some() => Self::Date,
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
            Kind::Second | Kind::Time | Kind::LocalTime if self.time(text).is_none() => {
                self.refuse(text, "a time to the second")?
            }
            Kind::Date if self.date(text).is_none() => self.refuse(text, "a date")?,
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
        if let Some(time) = self.time(text) {
            let precision = if kind == Kind::Second { SecondsFormat::Secs } else { SecondsFormat::AutoSi };
            return time.to_rfc3339_opts(precision, true);
        }
        if let Some(date) = self.date(text) {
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

    fn time(&self, text: &str) -> Option<DateTime<Utc>> {
        let (text, zone) = text.strip_suffix(" UTC").map_or((text, self.zone), |text| (text, Tz::UTC));
        // chrono would take a missing second for zero.
        let own = self.time_format.filter(|format| SECONDS.iter().any(|part| format.contains(part)));
        own.into_iter().chain(ZONED.into_iter().chain(LOCAL).filter(|_| starts_with_a_year(text))).find_map(|format| {
            let local = || NaiveDateTime::parse_from_str(text, format).ok()?.and_local_timezone(zone).single();
            let zoned = DateTime::parse_from_str(text, format).ok().map(|time| time.to_utc());
            zoned.or_else(|| Some(local()?.to_utc()))
        })
    }

    fn date(&self, text: &str) -> Option<NaiveDate> {
        let own = self.time_format.and_then(|format| format.split(" %H").next());
        let year_first = ["%Y-%m-%d", "%Y/%m/%d"].into_iter().filter(|_| starts_with_a_year(text));
        own.into_iter().chain(year_first).find_map(|format| NaiveDate::parse_from_str(text, format).ok())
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

/// chrono would read the 05 of 05/06/26 as a year.
fn starts_with_a_year(text: &str) -> bool {
    text.bytes().take_while(u8::is_ascii_digit).count() == 4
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
