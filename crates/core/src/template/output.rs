//! Writing a body, a path or a header so that an event's data stays data.

use percent_encoding::percent_decode_str;
use serde::de::IgnoredAny;

use super::fault::Fault;
use super::filters::percent_encoded;
use super::value::{Budget, Rendered, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Json,
    /// A body whose `Content-Type` is not JSON.
    OtherBody,
    Path,
    Header,
}

pub(super) struct Output {
    format: Format,
    most: usize,
    written: String,
    quotes: Quotes,
    ends_in_a_value: bool,
    /// A loop's last round ended in a JSON number, and nothing has been written since.
    is_after_a_rounds_number: bool,
}

/// Where a template's own text stands among its double quotes.
#[derive(Clone, Default)]
pub(super) struct Quotes {
    pub in_string: bool,
    after_backslash: bool,
}

impl Quotes {
    pub fn read(&mut self, text: &str) {
        for byte in text.bytes() {
            self.in_string ^= byte == b'"' && !self.after_backslash;
            self.after_backslash = byte == b'\\' && !self.after_backslash;
        }
    }
}

impl Output {
    pub fn new(format: Format, most: usize) -> Self {
        let (written, quotes) = (String::new(), Quotes::default());
        Self { format, most, written, quotes, ends_in_a_value: false, is_after_a_rounds_number: false }
    }

    /// Comes between a loop's rounds. With no comma there, 10 and 20 would make 1020, which is still JSON.
    pub fn next_round(&mut self) {
        let ends_in_a_digit = self.written.ends_with(|last: char| last.is_ascii_digit());
        self.is_after_a_rounds_number = self.format == Format::Json && !self.quotes.in_string && ends_in_a_digit;
    }

    /// The template's own text.
    pub fn text(&mut self, text: &str, budget: &mut Budget) -> Rendered<'static, ()> {
        self.push(text, budget)?;
        self.ends_in_a_value = false;
        self.quotes.read(text);
        Ok(())
    }

    pub fn value<'a>(&mut self, value: &Value<'a>, is_marked_safe: bool, budget: &mut Budget) -> Rendered<'a, ()> {
        let text = match self.format {
            // The template's backslash would undo the value's first escape, and let a quote end the string.
            Format::Json if self.quotes.after_backslash => return Err(Fault::AfterBackslash),
            Format::OtherBody if is_marked_safe => value.text(budget)?,
            Format::Json | Format::OtherBody if self.quotes.in_string => value.json_string_content(budget)?.into(),
            Format::Json | Format::OtherBody => value.json(budget)?,
            Format::Header => value.scalar(budget)?,
            Format::Path => percent_encoded(&value.scalar(budget)?, budget)?.into(),
        };
        // Else an empty value would pass unseen, and the slash after it would be taken for the first.
        if self.format == Format::Path && self.written.is_empty() {
            self.written.push('/');
        }
        self.ends_in_a_value = true;
        self.push(&text, budget)
    }

    fn push(&mut self, text: &str, budget: &mut Budget) -> Rendered<'static, ()> {
        if self.written.len() + text.len() > self.most {
            return Err(Fault::TooLong(self.most));
        }
        if self.is_after_a_rounds_number && text.starts_with(|first: char| first.is_ascii_digit()) {
            return Err(Fault::LoopWithoutComma);
        }
        self.is_after_a_rounds_number &= text.is_empty();
        budget.spend(2 + text.len() / 4)?;
        self.written.push_str(text);
        Ok(())
    }

    /// A path starts with a slash, unless it is empty.
    pub fn finish(self) -> Rendered<'static, String> {
        let text = self.written;
        match self.format {
            Format::Json => serde_json::from_str::<IgnoredAny>(&text).map(drop).map_err(Fault::NotJson)?,
            Format::Header | Format::Path if text.contains(char::is_control) => return Err(Fault::ControlCharacter),
            Format::Header => return Ok(text.trim_matches(' ').to_owned()),
            Format::Path if !text.is_empty() => {
                let path = text.strip_prefix('/').unwrap_or(&text);
                let mut segments = path.split('/');
                // Many routes end in a slash. Only the template's own text may ask for one, and not an empty value.
                if text.ends_with('/') && !self.ends_in_a_value {
                    segments.next_back();
                }
                return if segments.all(is_segment) { Ok(format!("/{path}")) } else { Err(Fault::BadSegment) };
            }
            Format::Path | Format::OtherBody => {}
        }
        Ok(text)
    }
}

/// A URL reads `%2e` as a dot, and a backslash as a slash.
fn is_segment(segment: &str) -> bool {
    !segment.contains(['?', '#', '\\']) && !matches!(&*percent_decode_str(segment).decode_utf8_lossy(), "" | "." | "..")
}
