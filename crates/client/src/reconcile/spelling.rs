//! One spelling for each value, since a database or a spreadsheet rarely writes back the one that it was sent.

use anyhow::{Context, Result, bail, ensure};
use chrono::{DateTime, NaiveDateTime, SecondsFormat, Utc};
use uuid::Uuid;

const YEAR_FIRST: [&str; 5] = [
    "%Y-%m-%dT%H:%M:%S%.f%#z",
    "%Y-%m-%d %H:%M:%S%.f%#z",
    "%Y-%m-%dT%H:%M:%S%.f",
    "%Y-%m-%d %H:%M:%S%.f",
    "%Y/%m/%d %H:%M:%S%.f",
];

/// How a file writes its values. The default is how JSON does.
#[derive(Default)]
pub struct Spelling<'a> {
    pub decimal_comma: bool,
    pub time_format: Option<&'a str>,
}

impl Spelling<'_> {
    /// Refuses a cell that could never match, which would otherwise show as a missing webhook.
    pub fn read_cell(&self, cell: &[u8], is_time: bool) -> Result<String> {
        let text = str::from_utf8(cell).ok().context("it is not UTF-8. Save the file as CSV UTF-8")?.trim();
        let text = text.strip_prefix("=\"").and_then(|formula| formula.strip_suffix('"')).unwrap_or(text);
        ensure!(!is_rounded(text), "a spreadsheet has rounded {text:?}. Export that column as text");
        let value = self.comparable(text, is_time);
        if is_time && !value.is_empty() && self.time(text).is_none() {
            match self.time_format {
                Some(format) => bail!("{text:?} is not a time to the second in the form {format:?}"),
                None if text.find(['/', '.', '-']).is_some_and(|digits| digits <= 2) => bail!(
                    "{text:?} is ambiguous, as its day or its month may come first. \
                     Say which, as in --time-format '%d/%m/%Y %H:%M:%S'"
                ),
                None => {
                    bail!("{text:?} is not a time to the second. Write 2026-05-05T13:22:01Z, or give --time-format")
                }
            }
        }
        Ok(value)
    }

    /// `is_time` is for the event's own time, which a receiver gets in whole seconds.
    pub fn comparable(&self, text: &str, is_time: bool) -> String {
        let text = text.trim();
        if let Ok(id) = Uuid::try_parse(text) {
            return id.to_string();
        }
        if let Some(time) = self.time(text) {
            return time.to_rfc3339_opts(if is_time { SecondsFormat::Secs } else { SecondsFormat::AutoSi }, true);
        }
        match text {
            "null" | "NULL" | "\\N" => String::new(),
            "TRUE" | "True" | "VERDADEIRO" => "true".to_owned(),
            "FALSE" | "False" | "FALSO" => "false".to_owned(),
            _ => self.decimal(text).unwrap_or_else(|| text.to_owned()),
        }
    }

    fn time(&self, text: &str) -> Option<DateTime<Utc>> {
        let text = text.strip_suffix(" UTC").unwrap_or(text);
        // chrono would read the 05 of 05/06/26 as a year, and take a missing second for zero.
        let has_full_year = text.bytes().take_while(u8::is_ascii_digit).count() == 4;
        let own =
            self.time_format.filter(|format| ["%S", "%T", "%s", "%X", "%r", "%+"].iter().any(|s| format.contains(s)));
        own.into_iter().chain(YEAR_FIRST.into_iter().filter(|_| has_full_year)).find_map(|format| {
            let zoned = DateTime::parse_from_str(text, format).map(|time| time.to_utc());
            zoned.or_else(|_| NaiveDateTime::parse_from_str(text, format).map(|time| time.and_utc())).ok()
        })
    }

    /// Works on the digits, because a float would merge long numbers that differ.
    fn decimal(&self, text: &str) -> Option<String> {
        // The comma is read on both sides, so a string such as "1,5" still equals itself in any file.
        let (whole, fraction) = text.split_once(',').or_else(|| text.split_once('.'))?;
        let whole = if self.decimal_comma { whole.replace('.', "") } else { whole.to_owned() };
        (is_digits(whole.strip_prefix('-').unwrap_or(&whole)) && is_digits(fraction))
            .then(|| format!("{whole}.{}", fraction.trim_end_matches('0')).trim_end_matches('.').to_owned())
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// As Excel shows a long number: `1,23457E+15`.
fn is_rounded(text: &str) -> bool {
    let Some((mantissa, exponent)) = text.split_once("E+") else { return false };
    is_digits(exponent) && is_digits(&mantissa.replacen([',', '.'], "", 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    const BRAZIL: Spelling = Spelling { decimal_comma: true, time_format: Some("%d/%m/%Y %H:%M:%S") };

    #[test]
    fn a_cell_equals_the_json_value_that_it_was_made_from() {
        for (cell, json) in [
            ("05/06/2026 13:22:01", "2026-06-05T13:22:01Z"),
            ("2026-06-05 10:22:01.000 -0300", "2026-06-05T13:22:01Z"),
            ("2026-06-05 13:22:01 UTC", "2026-06-05T13:22:01+00:00"),
            ("1.234,50", "1234.5"),
            ("100", "100.00"),
            ("VERDADEIRO", "true"),
            ("", "null"),
            ("=\"00123\"", "00123"),
        ] {
            assert_eq!(BRAZIL.read_cell(cell.as_bytes(), false).unwrap(), Spelling::default().comparable(json, false));
        }
    }

    #[test]
    fn different_values_stay_different() {
        for (one, other) in [("100", "1"), ("007", "7"), ("9007199254740993", "9007199254740992"), ("Ab", "ab")] {
            assert_ne!(BRAZIL.comparable(one, false), BRAZIL.comparable(other, false));
        }
    }

    #[test]
    fn a_value_that_lost_its_precision_is_refused() {
        let minutes = Spelling { decimal_comma: true, time_format: Some("%d/%m/%Y %H:%M") };
        assert!(minutes.read_cell(b"05/06/2026 13:22", true).unwrap_err().to_string().contains("to the second"));
        assert!(Spelling::default().read_cell(b"2026-06-05 13:22", true).is_err());
        assert!(Spelling::default().read_cell(b"05/06/26 13:22:01", true).is_err());
        assert!(BRAZIL.read_cell(b"1,23457E+15", false).unwrap_err().to_string().contains("rounded"));
    }
}
