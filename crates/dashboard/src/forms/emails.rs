//! A list of e-mail addresses, as people type it or a mail program copies it.

const SEPARATORS: [char; 3] = [',', ';', '\n'];

/// Drops only names: the words before an address in angle brackets, and a remark in parentheses. Anything else that is no
/// address stays in the list, for the API to refuse.
pub(crate) fn parse(text: &str) -> Vec<String> {
    let (mut addresses, mut maybe_names, mut rest) = (Vec::new(), Vec::new(), text);
    while let Some(first) = rest.chars().next() {
        let (token, after) = rest.split_at(token_length(rest, first));
        rest = after;
        let bare = token.trim_matches(['<', '>', '"', '“', '”', '(', ')', '[', ']', '\'']).trim();
        let bare = bare.strip_prefix("mailto:").unwrap_or(bare);
        match first {
            '<' => {
                maybe_names.clear();
                addresses.push(bare);
            }
            _ if SEPARATORS.contains(&first) => addresses.append(&mut maybe_names),
            _ if bare.is_empty() => {}
            '(' if !bare.contains('@') => {}
            _ if matches!(first, '"' | '“') || !bare.contains('@') => maybe_names.push(bare),
            _ => {
                addresses.append(&mut maybe_names);
                addresses.push(bare);
            }
        }
    }
    addresses.into_iter().chain(maybe_names).map(str::to_owned).collect()
}

/// A token is a word, one separator or space, or all that is within quotes or brackets.
fn token_length(rest: &str, first: char) -> usize {
    let (start, ends_word) = (first.len_utf8(), |next: char| next.is_whitespace() || SEPARATORS.contains(&next));
    let closing = match first {
        '<' => '>',
        '"' => '"',
        '“' => '”',
        '(' => ')',
        _ if ends_word(first) => return start,
        _ => return rest.find(|next| ends_word(next) || next == '<').unwrap_or(rest.len()),
    };
    rest[start..].find(closing).map_or(rest.len(), |at| start + at + closing.len_utf8())
}
