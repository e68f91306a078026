//! A JSON text cut into tokens for colouring and indenting. Joined again they are the same bytes, which parsing and
//! printing would not give.

const DEEPEST_INDENT: usize = 16;

/// Each is an element for the browser to lay out. What follows them is one plain token.
const MOST_TOKENS: usize = 4000;

pub(crate) struct Token<'a> {
    pub text: &'a str,
    pub class: &'static str,
    /// Set where the indented view starts a line.
    pub indent: Option<String>,
}

/// As much as fits in `bytes`.
pub(crate) fn start(json: &str, bytes: usize) -> &str {
    &json[..json.floor_char_boundary(bytes)]
}

/// `json` may be cut short anywhere.
pub(crate) fn tokens(json: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut rest, mut depth, mut previous) = (Vec::new(), json, 0_usize, ' ');
    while let Some(first) = rest.chars().next() {
        if tokens.len() == MOST_TOKENS {
            tokens.push(Token { text: rest, class: "rest", indent: None });
            break;
        }
        let (text, after) = rest.split_at(token_length(rest, first));
        rest = after;
        if first.is_ascii_whitespace() {
            tokens.push(Token { text, class: "space", indent: None });
            continue;
        }
        let (opened, closes) = (matches!(previous, '{' | '['), matches!(first, '}' | ']'));
        depth = (depth + usize::from(opened)).saturating_sub(closes.into());
        let starts_line = previous == ',' || opened != closes;
        let class = match first {
            '"' if rest.trim_start().starts_with(':') => "name",
            '"' => "text",
            ':' => "colon",
            '{' | '}' | '[' | ']' | ',' => "mark",
            _ => "scalar",
        };
        tokens.push(Token { text, class, indent: starts_line.then(|| "  ".repeat(depth.min(DEEPEST_INDENT))) });
        previous = first;
    }
    tokens
}

fn token_length(rest: &str, first: char) -> usize {
    let is_mark = |character| "{}[],:".contains(character);
    let end = match first {
        '"' => closing_quote(rest).map(|at| at + 1),
        _ if is_mark(first) => Some(1),
        _ if first.is_ascii_whitespace() => rest.find(|next: char| !next.is_ascii_whitespace()),
        _ => rest.find(|next: char| is_mark(next) || next.is_ascii_whitespace()),
    };
    end.unwrap_or(rest.len())
}

fn closing_quote(string: &str) -> Option<usize> {
    let mut escaped = true;
    string.bytes().position(|byte| {
        let closes = byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        closes
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = r#"{"a\"{": [1.50, {}],"é":"\\"}"#;

    #[test]
    fn the_tokens_of_any_prefix_are_its_exact_bytes() {
        for (at, _) in SAMPLE.char_indices().chain([(SAMPLE.len(), ' ')]) {
            assert_eq!(tokens(&SAMPLE[..at]).iter().map(|token| token.text).collect::<String>(), SAMPLE[..at]);
        }
    }

    #[test]
    fn a_long_list_makes_few_tokens_and_loses_no_byte() {
        let json = format!("[{}1]", "1,".repeat(MOST_TOKENS));
        let texts: Vec<_> = tokens(&json).iter().map(|token| token.text).collect();
        assert_eq!((texts.len(), texts.concat()), (MOST_TOKENS + 1, json.clone()));
    }

    #[test]
    fn lines_start_at_members_and_never_inside_a_string() {
        let drawn = tokens(SAMPLE)
            .into_iter()
            .filter(|token| token.class != "space")
            .map(|token| token.indent.map(|indent| format!("\n{indent}")).unwrap_or_default() + token.text);
        assert_eq!(drawn.collect::<String>(), "{\n  \"a\\\"{\":[\n    1.50,\n    {}\n  ],\n  \"é\":\"\\\\\"\n}");
    }
}
