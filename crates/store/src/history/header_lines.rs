//! How an attempt's headers are stored: a `name:value` line for each. Names are in lower case, so a capital letter
//! can stand for the start of a line that nearly every attempt has. That saves a fifth of an attempt's row.

use std::collections::BTreeMap;

/// Stored rows depend on these. Add to them, and change none.
const STARTS: [(char, &str); 10] = [
    ('A', "accept:*/*"),
    ('C', "content-type:application/json"),
    ('H', "host:"),
    ('I', "webhook-id:"),
    ('J', "signature:eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9."),
    ('L', "content-length:"),
    ('M', "malvo-signature:t="),
    ('S', "webhook-signature:v1,"),
    ('T', "webhook-timestamp:"),
    ('U', "user-agent:carteiro/"),
];

pub(crate) fn write(headers: &BTreeMap<String, String>) -> String {
    let mut lines = String::with_capacity(512);
    for (name, value) in headers {
        let at = lines.len();
        lines.extend([name, ":", value, "\n"]);
        if let Some((letter, start)) = STARTS.iter().find(|(_, start)| lines[at..].starts_with(start)) {
            lines.replace_range(at..at + start.len(), letter.encode_utf8(&mut [0; 4]));
        }
    }
    lines
}

pub(crate) fn read(lines: &str) -> BTreeMap<String, String> {
    let header = |line: &str| {
        let whole = STARTS.iter().find_map(|(letter, start)| Some([start, line.strip_prefix(*letter)?].concat()));
        let (name, value) = whole.as_deref().unwrap_or(line).split_once(':')?;
        Some((name.to_owned(), value.to_owned()))
    };
    lines.lines().filter_map(header).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_is_frozen_and_loses_nothing() {
        let stored =
            "A\naccept-language:***\nL2\nC\nHa.example:8443\nM1,v1=ab\nJb.c\nU0.1.0\nIid\nSa= v1,b=\nT1\nx-empty:\n";
        let headers = [
            ("accept", "*/*"),
            ("accept-language", "***"),
            ("content-length", "2"),
            ("content-type", "application/json"),
            ("host", "a.example:8443"),
            ("malvo-signature", "t=1,v1=ab"),
            ("signature", "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.b.c"),
            ("user-agent", "carteiro/0.1.0"),
            ("webhook-id", "id"),
            ("webhook-signature", "v1,a= v1,b="),
            ("webhook-timestamp", "1"),
            ("x-empty", ""),
        ];
        let headers = headers.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        assert_eq!(write(&headers), stored);
        assert_eq!(read(stored), headers);
    }
}
