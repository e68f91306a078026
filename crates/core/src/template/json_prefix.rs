//! The start of a JSON text, reduced to what decides how it may go on. Two starts that differ only in their values are equal.

use serde::de::IgnoredAny;

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct JsonPrefix {
    /// The brackets that are still owed, the innermost last.
    owed: Vec<char>,
    next: Next,
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Next {
    #[default]
    Value,
    ValueOrBracket,
    Name,
    NameOrBracket,
    Colon,
    CommaOrBracket,
    RestOfString {
        is_name: bool,
        after_backslash: bool,
    },
    /// Of a number, `true`, `false` or `null`.
    RestOfWord(String),
}

impl JsonPrefix {
    pub fn is_in_string(&self) -> bool {
        matches!(self.next, Next::RestOfString { .. })
    }

    pub fn is_after_backslash(&self) -> bool {
        matches!(self.next, Next::RestOfString { after_backslash: true, .. })
    }

    pub fn can_end(mut self) -> bool {
        self.push(' ') && self.owed.is_empty() && self.next == Next::CommaOrBracket
    }

    /// False if no JSON goes on in this way.
    pub fn push(&mut self, character: char) -> bool {
        let is_in_word = character.is_ascii_alphanumeric() || "+-.".contains(character);
        let innermost = self.owed.last().copied();
        self.next = match (std::mem::take(&mut self.next), character) {
            (Next::RestOfString { .. }, ..' ') => return false,
            (Next::RestOfString { after_backslash: true, .. }, _) if !r#""\/bfnrtu"#.contains(character) => {
                return false;
            }
            (Next::RestOfString { is_name: true, after_backslash: false }, '"') => Next::Colon,
            (Next::RestOfString { is_name: false, after_backslash: false }, '"') => Next::CommaOrBracket,
            (Next::RestOfString { is_name, after_backslash }, _) => {
                Next::RestOfString { is_name, after_backslash: character == '\\' && !after_backslash }
            }
            (Next::RestOfWord(mut word), _) if is_in_word => {
                word.push(character);
                Next::RestOfWord(word)
            }
            (Next::RestOfWord(word), _) => {
                self.next = Next::CommaOrBracket;
                return serde_json::from_str::<IgnoredAny>(&word).is_ok() && self.push(character);
            }
            (same, ' ' | '\t' | '\n' | '\r') => same,
            (Next::ValueOrBracket | Next::NameOrBracket | Next::CommaOrBracket, _) if innermost == Some(character) => {
                self.owed.pop();
                Next::CommaOrBracket
            }
            (Next::Value | Next::ValueOrBracket, '{') => {
                self.owed.push('}');
                Next::NameOrBracket
            }
            (Next::Value | Next::ValueOrBracket, '[') => {
                self.owed.push(']');
                Next::ValueOrBracket
            }
            (Next::Value | Next::ValueOrBracket, '"') => Next::RestOfString { is_name: false, after_backslash: false },
            (Next::Value | Next::ValueOrBracket, _) if is_in_word => Next::RestOfWord(character.into()),
            (Next::Name | Next::NameOrBracket, '"') => Next::RestOfString { is_name: true, after_backslash: false },
            (Next::Colon, ':') => Next::Value,
            (Next::CommaOrBracket, ',') if innermost == Some('}') => Next::Name,
            (Next::CommaOrBracket, ',') if innermost == Some(']') => Next::Value,
            _ => return false,
        };
        true
    }

    /// About the bytes that a copy takes.
    pub fn size(&self) -> usize {
        self.owed.len() + if let Next::RestOfWord(word) = &self.next { word.len() } else { 0 }
    }
}
