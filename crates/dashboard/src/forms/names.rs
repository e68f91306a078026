//! A list of names, as people type or paste it.

/// Parts them at line breaks, spaces, commas and semicolons. A name that holds one of those stays whole if it is in
/// quotes, or is one of the `known`.
pub(crate) fn parse(text: &str, known: &[String]) -> Vec<String> {
    let mut names = Vec::new();
    let is_known = |text: &str| known.iter().any(|name| name == text);
    for line in text.lines().map(str::trim) {
        if is_known(line) {
            names.push(line);
            continue;
        }
        for (index, stretch) in line.split(['"', '“', '”']).enumerate() {
            if index % 2 == 1 {
                names.push(stretch.trim());
                continue;
            }
            for piece in stretch.split([',', ';']).map(str::trim) {
                let words = piece.split_whitespace().map(|word| word.trim_matches(['[', ']', '\'']));
                if is_known(piece) { names.push(piece) } else { names.extend(words) }
            }
        }
    }
    names.into_iter().filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

#[test]
fn every_usual_way_of_writing_a_list_gives_the_same_names() {
    for text in ["a.b c/*", "a.b;c/*;", " a.b ,\tc/*", "a.b\r\n\r\nc/*", r#"["a.b", "c/*"]"#, "['a.b','c/*']"] {
        assert_eq!(parse(text, &[]), ["a.b", "c/*"], "{text}");
    }
    let known = ["x, y".to_owned(), "São Paulo".to_owned()];
    assert_eq!(parse("x, y\nSão Paulo; \"a b\" c", &known), ["x, y", "São Paulo", "a b", "c"]);
}
