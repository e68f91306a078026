//! Whether a text holds what a redaction seeks. Postgres's rows and the archive's are both judged here.

use icu_normalizer::ComposingNormalizer;

/// With this many digits and nothing else but separators, the text is a number.
const FEWEST_DIGITS: usize = 8;
/// Between two digits of one number, as in `123 - 456`.
const MOST_SEPARATORS: usize = 3;
/// How often JSON may be held in a string of other JSON.
const MOST_LAYERS: usize = 16;

#[derive(Clone)]
pub enum TextMatcher {
    /// Found anywhere, in any letter case.
    Words(String),
    /// Its digits. Found as a whole number, with or without separators.
    Number(String),
}

impl TextMatcher {
    pub fn new(sought: &str) -> Self {
        let number = sought.trim_start().trim_start_matches('+');
        let digits: String = number.chars().filter(|character| !is_separator(*character)).collect();
        if digits.len() >= FEWEST_DIGITS && digits.bytes().all(|byte| byte.is_ascii_digit()) {
            Self::Number(digits)
        } else {
            Self::Words(fold(sought))
        }
    }

    /// In the text as it is written, and after each decoding of JSON's escapes.
    pub fn is_in(&self, text: &str) -> bool {
        let decoded = std::iter::successors(unescape(text), |layer| unescape(layer));
        self.is_written_in(text) || decoded.take(MOST_LAYERS).any(|layer| self.is_written_in(&layer))
    }

    fn is_written_in(&self, text: &str) -> bool {
        match self {
            Self::Words(words) => fold(text).contains(words),
            Self::Number(digits) => has_number(text, digits),
        }
    }
}

/// Upper case, since a letter has only one there: `σ` and `ς` are both `Σ`. An accent joins its letter.
fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_uppercase();
    }
    ComposingNormalizer::new_nfc().normalize(text).to_uppercase()
}

fn is_separator(character: char) -> bool {
    matches!(character, '.' | '-' | '/' | '(' | ')' | ' ' | '\u{a0}')
}

fn has_number(text: &str, digits: &str) -> bool {
    let first = |character| digits.starts_with(character);
    text.match_indices(first).any(|(start, _)| {
        let (before, rest) = text.split_at(start);
        !before.ends_with(|character: char| character.is_ascii_digit())
            && split_number(rest, digits).is_some_and(|(written, after)| {
                !goes_on(written, before.chars().rev()) && !goes_on(written, after.chars())
            })
    })
}

/// If the text starts with these digits: the number as it is written, and what follows.
fn split_number<'a>(text: &'a str, digits: &str) -> Option<(&'a str, &'a str)> {
    let mut rest = text;
    for digit in digits.chars() {
        for _ in 0..MOST_SEPARATORS {
            rest = rest.strip_prefix(is_separator).unwrap_or(rest);
        }
        rest = rest.strip_prefix(digit)?;
    }
    Some(text.split_at(text.len() - rest.len()))
}

/// Whether the characters beside a number make it part of a longer one. `12.345.678` goes on in `12.345.678/0001-95`. A
/// number that is written with no separator ends at one, as in `/12345678901/2`, unless that is a decimal point.
fn goes_on(written: &str, mut beside: impl Iterator<Item = char>) -> bool {
    let (next, then) = (beside.next(), beside.next());
    let has_marks = written.contains(['.', '-', '/']);
    let joins = match next {
        Some('0'..='9') => return true,
        Some('.') => true,
        Some('-' | '/') => has_marks,
        Some(' ' | '\u{a0}') => !has_marks && written.contains(is_separator),
        _ => false,
    };
    joins && then.is_some_and(|character| character.is_ascii_digit())
}

/// The text with one layer of escapes decoded, or `None` if it has none. What is no escape stays as it is.
fn unescape(text: &str) -> Option<String> {
    let (mut decoded, mut rest) = (String::new(), text);
    while let Some((plain, escaped)) = rest.split_once('\\') {
        let (character, after) = read_escape(escaped).unwrap_or(('\\', escaped));
        decoded.push_str(plain);
        decoded.push(character);
        rest = after;
    }
    (decoded.len() + rest.len() < text.len()).then(|| decoded + rest)
}

/// From what follows a backslash: the character that it stands for, and the rest.
fn read_escape(text: &str) -> Option<(char, &str)> {
    let (kind, rest) = text.split_at_checked(1)?;
    let character = match kind {
        "\"" => '"',
        "\\" => '\\',
        "/" => '/',
        "b" => '\u{8}',
        "f" => '\u{c}',
        "n" => '\n',
        "r" => '\r',
        "t" => '\t',
        "u" => return read_code_point(rest),
        _ => return None,
    };
    Some((character, rest))
}

/// One unit of UTF-16, or a pair of surrogates.
fn read_code_point(text: &str) -> Option<(char, &str)> {
    let (first, rest) = read_unit(text)?;
    if let Some(character) = char::from_u32(first.into()) {
        return Some((character, rest));
    }
    let (second, rest) = read_unit(rest.strip_prefix("\\u")?)?;
    Some((char::decode_utf16([first, second]).next()?.ok()?, rest))
}

fn read_unit(text: &str) -> Option<(u16, &str)> {
    let (hex, rest) = text.split_at_checked(4)?;
    Some((u16::from_str_radix(hex, 16).ok()?, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_found_in_any_case_and_however_they_are_escaped() {
        for (sought, text, is_found) in [
            ("YWJjZA==", r#"{"a":"YWJjZA\u003d\u003D"}"#, true),
            ("CONCEIÇÃO", r#"{"a":"\\","b":"Concei\u00C7\u00e3o"}"#, true),
            ("Conceição", "Conceic\u{327}a\u{303}o", true),
            (r#"ção "s/a""#, r#"["ção \"S\/A\""]"#, true),
            ("José Silva", r#"{"a":"{\"b\":\"Jos\\u00e9 Silva\"}"}"#, true),
            ("José Silva", r#"["[\"[\\\"Jos\\\\u00e9 Silva\\\"]\"]"]"#, true),
            ("maria 😀", r#"["\ud800 \u0000 \u004daria \ud83d\ude00"]"#, true),
            (r#""cpf":123"#, r#"{"cpf":12345}"#, true),
            ("1234567", "912345678", true),
            ("conceicao", "Conceição", false),
            ("maria silva", r#"["maria","silva\"#, false),
        ] {
            assert_eq!(TextMatcher::new(sought).is_in(text), is_found, "{sought} in {text}");
        }
    }

    #[test]
    fn a_number_is_found_whole_with_or_without_separators() {
        for (text, is_found) in [
            (r#"{"cpf":12345678901}"#, true),
            ("CPF 123.456.789-01.", true),
            ("123 456 789 - 01", true),
            (r"123.456.789\/01", true),
            (r"CPF\u00a012345678901", true),
            ("7 123.456.789-01 2026", true),
            ("/clientes/12345678901/2", true),
            ("pix-1-12345678901-2", true),
            ("912345678901", false),
            ("123456789012", false),
            ("0.12345678901", false),
            ("9.123.456.789-01", false),
            ("123.456.789-012", false),
            ("1234 5678 901 2345", false),
            ("[123456,78901]", false),
        ] {
            for sought in ["12345678901", "123.456.789-01"] {
                assert_eq!(TextMatcher::new(sought).is_in(text), is_found, "{sought} in {text}");
            }
        }
        assert!(!TextMatcher::new("12345678").is_in("12.345.678/0001-95"));
    }

    #[test]
    fn a_phone_number_is_found_however_either_side_writes_it() {
        for spellings in [["11987654321", "(11) 98765-4321"], ["+5511987654321", "+55 (11) 98765-4321"]] {
            for (sought, text) in spellings.into_iter().flat_map(|sought| spellings.map(|text| (sought, text))) {
                assert!(TextMatcher::new(sought).is_in(text), "{sought} in {text}");
            }
        }
    }
}
