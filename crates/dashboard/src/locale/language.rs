//! The dashboard's two languages. Each text is written beside its translation, so that neither can be missing.

use std::borrow::Borrow;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Language {
    #[default]
    English,
    Portuguese,
}

impl Language {
    pub fn from_tag(tag: &str) -> Option<Self> {
        match tag.trim().split('-').next()?.to_ascii_lowercase().as_str() {
            "en" => Some(Self::English),
            "pt" => Some(Self::Portuguese),
            _ => None,
        }
    }

    /// The one that an `Accept-Language` header weighs most.
    pub fn preferred(header: &str) -> Option<Self> {
        let weighed = header.split(',').filter_map(|entry| {
            let (tag, weight) = entry.split_once(';').unwrap_or((entry, "q=1"));
            let weight: f32 = weight.trim().strip_prefix("q=")?.parse().ok()?;
            Some((Self::from_tag(tag)?, weight)).filter(|_| weight > 0.0)
        });
        weighed.reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|(language, _)| language)
    }

    pub fn pick<T>(self, english: T, portuguese: T) -> T {
        match self {
            Self::English => english,
            Self::Portuguese => portuguese,
        }
    }

    pub fn tag(self) -> &'static str {
        self.pick("en", "pt-BR")
    }

    pub fn number(self, number: impl Borrow<i64>) -> String {
        let digits = number.borrow().to_string();
        let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
        groups.join(self.pick(",", "."))
    }

    /// For an axis, whose numbers are round.
    pub fn round_number(self, number: i64) -> String {
        match number {
            ..10_000 => self.number(number),
            10_000..1_000_000 => format!("{}k", number / 1000),
            _ => format!("{}M", number / 1_000_000),
        }
    }

    /// With one decimal at most.
    pub fn decimal(self, number: f64) -> String {
        format!("{number:.1}").trim_end_matches(".0").replace('.', self.pick(".", ","))
    }

    /// The successes among both, rounded down so that 100% means no failure.
    pub fn share(self, successes: i64, failures: i64) -> String {
        let per_mille = (successes * 1000).checked_div(successes + failures);
        per_mille.map_or("–".to_owned(), |share| format!("{}%", self.decimal(share as f64 / 10.0)))
    }

    pub fn milliseconds(self, milliseconds: impl Borrow<i32>) -> String {
        let milliseconds = *milliseconds.borrow();
        match milliseconds {
            ..1000 => format!("{milliseconds}\u{a0}ms"),
            _ => format!("{}\u{a0}s", self.decimal(f64::from(milliseconds) / 1000.0)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Language::{self, English, Portuguese};

    #[test]
    fn the_browsers_heaviest_known_language_wins() {
        assert_eq!(Language::preferred("pt-BR,pt;q=0.9,en;q=0.8"), Some(Portuguese));
        assert_eq!(Language::preferred("de, pt;q=0.5, EN-gb; q=0.7"), Some(English));
        assert_eq!(Language::preferred("pt,en"), Some(Portuguese));
        assert_eq!(Language::preferred("de,pt;q=0"), None);
    }

    #[test]
    fn numbers_are_written_as_each_language_does() {
        assert_eq!((English.number(1_234_567), Portuguese.number(1000)), ("1,234,567".into(), "1.000".into()));
        assert_eq!((English.decimal(100.0), Portuguese.decimal(99.5)), ("100".into(), "99,5".into()));
    }
}
