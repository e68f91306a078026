//! Reads the events of a file one at a time, whether each has its line or they stand in a JSON array.

use std::fmt;
use std::io::{self, BufRead};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::{Event, LARGEST_EVENT};

#[derive(Clone, Copy, Default)]
pub struct FilePosition {
    /// The first event is 1.
    pub number: u64,
    line: u64,
    /// An array may be all on one line.
    in_array: bool,
}

impl fmt::Display for FilePosition {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.in_array {
            write!(out, "event {}, at line {}", self.number, self.line)
        } else {
            write!(out, "line {}", self.line)
        }
    }
}

/// Counts line ends, be they LF, CR or both.
#[derive(Default)]
struct LineEnds {
    count: u64,
    after_cr: bool,
}

impl LineEnds {
    fn pass(&mut self, byte: u8) {
        self.count += u64::from(byte == b'\r' || (byte == b'\n' && !self.after_cr));
        self.after_cr = byte == b'\r';
    }
}

pub struct Entries<R> {
    source: R,
    ends: LineEnds,
    position: FilePosition,
    array_closed: bool,
}

impl<R: BufRead> Entries<R> {
    pub fn new(source: R) -> Self {
        Self { source, ends: LineEnds::default(), position: FilePosition::default(), array_closed: false }
    }

    pub fn next(&mut self) -> Result<Option<(FilePosition, Event)>> {
        let mut first = self.take_past_space()?;
        if self.position.number == 0 && first == Some(b'[') {
            (self.position.in_array, first) = (true, self.take_past_space()?);
        }
        if self.position.in_array && !self.array_closed && first == Some(b']') {
            (self.array_closed, first) = (true, self.take_past_space()?);
        }
        self.position = FilePosition { number: self.position.number + 1, line: self.ends.count + 1, ..self.position };
        let (position, is_open) = (self.position, self.position.in_array && !self.array_closed);
        let text = match first {
            None if is_open => bail!("line {}: the file ends before its array does", position.line),
            None => return Ok(None),
            Some(_) if self.array_closed => bail!("line {}: nothing may follow the array", position.line),
            Some(first) => self.text_from(first).with_context(|| position.to_string())?,
        };
        serde_json::from_slice(&text)
            .map(|event| Some((position, event)))
            .map_err(|error| explain(&error, &text, position))
    }

    /// Up to the end of the line, or in an array up to the comma or bracket that ends the element.
    fn text_from(&mut self, first: u8) -> Result<Vec<u8>> {
        let (mut text, mut next) = (Vec::new(), Some(first));
        let (mut depth, mut quoted, mut escaped) = (0, false, false);
        while let Some(byte) = next {
            match byte {
                // No JSON string holds a line end, so this one lacks its quote.
                b'\r' | b'\n' if quoted || !self.position.in_array => break,
                _ if escaped => escaped = false,
                b'\\' if quoted => escaped = true,
                b'"' => quoted = !quoted,
                _ if quoted || !self.position.in_array => {}
                b',' | b']' if depth == 0 => {
                    self.array_closed = byte == b']';
                    break;
                }
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth -= 1,
                _ => {}
            }
            text.push(byte);
            ensure!(text.len() <= LARGEST_EVENT, "it is too long: event_data may be up to 1 MiB");
            next = self.take()?;
        }
        Ok(text)
    }

    fn take_past_space(&mut self) -> io::Result<Option<u8>> {
        loop {
            match self.take()? {
                Some(byte) if byte.is_ascii_whitespace() => {}
                other => return Ok(other),
            }
        }
    }

    fn take(&mut self) -> io::Result<Option<u8>> {
        let Some(&byte) = self.source.fill_buf()?.first() else { return Ok(None) };
        self.source.consume(1);
        self.ends.pass(byte);
        Ok(Some(byte))
    }
}

/// The parser counts lines from the event's start, so its position gives way to the file's.
fn explain(error: &serde_json::Error, text: &[u8], position: FilePosition) -> anyhow::Error {
    let lines = text.split_inclusive(|byte| *byte == b'\n').take(error.line().saturating_sub(1));
    let offset = lines.map(<[u8]>::len).sum::<usize>() + error.column();
    let mut ends = LineEnds::default();
    text.iter().take(offset).for_each(|byte| ends.pass(*byte));
    let (position, message) = (FilePosition { line: position.line + ends.count, ..position }, error.to_string());
    let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
    anyhow!(
        "{position}: each {} must be one JSON object, in UTF-8: {cause}",
        if position.in_array { "element" } else { "line" }
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(file: &str) -> Result<Vec<String>, String> {
        let mut entries = Entries::new(file.as_bytes());
        let all = std::iter::from_fn(|| entries.next().transpose());
        let shown = |(position, event): (FilePosition, Event)| format!("{} {}", position.number, event["a"]);
        all.map(|entry| entry.map(shown).map_err(|error| format!("{error:#}"))).collect()
    }

    #[test]
    fn lines_with_any_ends_and_arrays_give_the_same_events() {
        let (one, two) = (r#"{"a":"],\"}\\"}"#, r#"{"a":[1.50, {}]}"#);
        for file in [
            format!("{one}\n{two}"),
            format!("\r\n{one}\r\n\r\n{two}\r\n"),
            format!("{one}\r{two}\r"),
            format!("[{one},{two}]"),
            format!(" [\r\n  {one},\r\n  {two}\r\n]\r\n"),
        ] {
            assert_eq!(read(&file).unwrap(), [r#"1 "],\"}\\""#, "2 [1.50, {}]"], "{file}");
        }
        assert_eq!(read("[ ]\n"), Ok(vec![]));
    }

    #[test]
    fn an_error_gives_the_line_of_the_file_and_no_other() {
        for (file, start) in [
            ("{\"a\":1}\n\n{oops\n{\"a\":1}", "line 3: each line"),
            ("{\"a\":1}\r{\"a\":1}\r\n{\"a\":", "line 3: each line"),
            ("[{\"a\":1},\r{\r\"a\":\roops}]", "event 2, at line 4: each element"),
            ("[{\"a\":1},\n{\"a\":\"open},\n{\"a\":1}]", "event 2, at line 2: each element"),
            ("[{\"a\":1}, 7]", "event 2, at line 1: each element"),
            ("[{\"a\":1},\n{\"a\":1}", "line 2: the file ends"),
            ("[{\"a\":1}]\n[{\"a\":1}]", "line 2: nothing may follow"),
        ] {
            let error = read(file).unwrap_err();
            assert!(error.starts_with(start) && !error[start.len()..].contains("line"), "{file}: {error}");
        }
    }
}
