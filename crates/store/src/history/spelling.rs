//! Free text as a regular expression. Postgres folds letter case by the database's locale, which may know only ASCII, and a
//! publisher may write `ç` as `\u00e7`. So the expression lists each character's spellings.

use std::collections::{BTreeMap, BTreeSet};

use icu_normalizer::DecomposingNormalizer;

const JSON_MARKS: [char; 6] = [':', ',', '{', '}', '[', ']'];
/// An accent that follows its letter, as macOS writes it, plain or escaped.
const ANY_ACCENT: &str = r"(?:[\u0300-\u036f]|\\u03[0-6][0-9a-fA-F])?";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reading {
    /// In any letter case.
    Literal,
    /// Also with any accents, and with any spacing between the parts of JSON.
    Loose,
}

impl Reading {
    pub fn pattern(self, text: &str) -> String {
        match self {
            Self::Literal => text.chars().map(|character| any_of(&[character])).collect(),
            Self::Loose => loose(text),
        }
    }
}

fn loose(text: &str) -> String {
    let plain = unaccented(text).replace(['“', '”'], "\"");
    let (mut pattern, mut previous, mut spaced) = (String::new(), None, false);
    for character in plain.chars() {
        if character.is_whitespace() {
            spaced = true;
            continue;
        }
        pattern += match previous {
            Some(previous) if JSON_MARKS.contains(&previous) || JSON_MARKS.contains(&character) => r"\s*",
            Some(_) if spaced => r"[\s\u00a0]+",
            _ => "",
        };
        pattern += &any_of(&with_accents(character));
        pattern += if character.is_alphabetic() { ANY_ACCENT } else { "" };
        (previous, spaced) = (Some(character), false);
    }
    if pattern.is_empty() { Reading::Literal.pattern(text) } else { pattern }
}

/// Other scripts stay as they are, since their marks make other letters.
fn unaccented(text: &str) -> String {
    let base = |letter: char| match letter {
        'À'..='ſ' => DecomposingNormalizer::new_nfd().normalize(&letter.to_string()).chars().next(),
        '\u{300}'..='\u{36f}' => None,
        _ => Some(letter),
    };
    text.chars().filter_map(base).collect()
}

fn with_accents(letter: char) -> Vec<char> {
    let is_alike = |other: &char| unaccented(&other.to_string()).eq_ignore_ascii_case(&letter.to_string());
    ('À'..='ſ').filter(is_alike).chain([letter]).collect()
}

/// One of these characters, in either case, as it is or as JSON may escape it. Postgres is many times slower with an
/// alternative for each spelling than with these classes.
fn any_of(characters: &[char]) -> String {
    let cases = |it: &char| [it.to_string(), it.to_lowercase().collect(), it.to_uppercase().collect()];
    let (mut class, mut others, mut escapes) = (String::new(), Vec::new(), BTreeMap::<_, String>::new());
    for case in characters.iter().flat_map(cases).collect::<BTreeSet<_>>() {
        if case.chars().count() == 1 {
            class += &literal(&case)
        } else {
            others.push(literal(&case))
        }
        if case.contains(['/', '"', '\\']) {
            others.push(literal(&format!("\\{case}")));
        // Some JSON writers escape what HTML would read.
        } else if case.contains(['<', '>', '&', '\'', '+', '=', '`']) || !case.is_ascii() {
            let mut escape: String = case.encode_utf16().map(|unit| format!(r"\u{unit:04x}")).collect();
            let last = escape.pop();
            escapes.entry(escape).or_default().extend(last);
        }
    }
    let escapes = escapes.iter().map(|(start, lasts)| {
        let digit =
            |it: char| if it.is_ascii_hexdigit() { either_case(&it.to_string()) } else { literal(&it.to_string()) };
        start.chars().map(digit).collect::<String>() + &either_case(lasts)
    });
    format!("(?:[{class}]{})", others.into_iter().chain(escapes).map(|other| format!("|{other}")).collect::<String>())
}

fn literal(text: &str) -> String {
    text.chars().map(|character| format!("\\U{:08x}", u32::from(character))).collect()
}

fn either_case(digits: &str) -> String {
    format!("[{digits}{}]", digits.to_ascii_uppercase())
}
