//! A URL without the parts that may be a token: each value of its query, and each long segment of its path.

use std::cmp::Reverse;

use percent_encoding::percent_decode_str;

const MASK: &str = "***";
/// A segment of the path is masked from this many characters.
const LONG_SEGMENT: usize = 20;
/// A shorter value of the query, such as the `2` of `v=2`, is part of too many other words to be sought without its name.
const DISTINCTIVE_VALUE: usize = 8;

pub struct MaskedUrl {
    pub text: String,
    /// Each way in which a text may quote a masked part, with what replaces it. The longest comes first.
    quotations: Vec<(String, String)>,
}

impl MaskedUrl {
    /// Takes a URL as it is stored, or a path alone.
    pub fn of(url: &str) -> Self {
        let (address, query) = url.split_once('?').map_or((url, None), |(address, query)| (address, Some(query)));
        let origin = if address.contains("://") { crate::origin_of(address) } else { String::new() };
        let path = &address[origin.len()..];
        let mut masked = Self { text: origin, quotations: Vec::new() };

        let segments: Vec<_> = path.split('/').map(|segment| masked.segment(segment)).collect();
        masked.text += &segments.join("/");
        if let Some(query) = query {
            let parameters: Vec<_> = query.split('&').map(|parameter| masked.parameter(parameter)).collect();
            masked.text += &format!("?{}", parameters.join("&"));
        }
        masked.quotations.sort_by_key(|(quoted, _)| Reverse(quoted.len()));
        masked
    }

    /// A text without what it quotes of the masked parts, as in a server's `Cannot POST /hooks?token=…`.
    pub fn hide_in(&self, text: &str) -> String {
        self.quotations.iter().fold(text.to_owned(), |text, (quoted, shown)| text.replace(quoted, shown))
    }

    fn segment<'a>(&mut self, segment: &'a str) -> &'a str {
        if segment.chars().count() < LONG_SEGMENT {
            return segment;
        }
        self.may_be_quoted(segment, MASK);
        MASK
    }

    fn parameter(&mut self, parameter: &str) -> String {
        // A bare token has no name, though in Base64 it may end with `=`.
        let named = parameter
            .split_once('=')
            .filter(|(name, value)| name.chars().count() < LONG_SEGMENT || !value.trim_start_matches('=').is_empty());
        let (shown, value) = match named {
            Some((name, value)) => (format!("{name}={MASK}"), value),
            None if parameter.is_empty() => return String::new(),
            None => (MASK.to_owned(), parameter),
        };
        if value.len() >= DISTINCTIVE_VALUE {
            self.may_be_quoted(value, MASK);
        } else if named.is_some() && !value.is_empty() {
            self.may_be_quoted(parameter, &shown);
        }
        shown
    }

    /// As it is, decoded, or in JSON that escapes slashes.
    fn may_be_quoted(&mut self, part: &str, shown: &str) {
        let decoded = percent_decode_str(part).decode_utf8_lossy().into_owned();
        let mut spellings = vec![part.to_owned(), decoded.clone(), decoded.replace('/', "\\/")];
        spellings.dedup();
        self.quotations.extend(spellings.into_iter().map(|spelling| (spelling, shown.to_owned())));
    }
}

#[cfg(test)]
mod tests {
    use super::MaskedUrl;

    #[test]
    fn each_value_of_the_query_and_each_segment_of_20_characters_is_masked() {
        for (url, masked) in [
            ("https://a-host-of-twenty-characters.example:8443/", "https://a-host-of-twenty-characters.example:8443/"),
            (
                "https://a.example/1234567890123456789/12345678901234567890/x",
                "https://a.example/1234567890123456789/***/x",
            ),
            (
                "https://a.example/in?a=1&b=x=y&c=&next=https://b.example/?d",
                "https://a.example/in?a=***&b=***&c=***&next=***",
            ),
            ("https://a.example/?bare&&YS1iYXJlLXRva2VuLWluLTY0IQ==", "https://a.example/?***&&***"),
            ("pix/12345678901234567890", "pix/***"),
        ] {
            assert_eq!(MaskedUrl::of(url).text, masked);
        }
    }

    #[test]
    fn a_text_loses_what_it_quotes_of_the_masked_parts_and_nothing_else() {
        let url = MaskedUrl::of("https://a.example/in/12345678901234567890?key=abc%2Fdefgh&v=2");
        assert_eq!(url.hide_in("POST /in/12345678901234567890?key=abc%2Fdefgh&v=2"), "POST /in/***?key=***&v=***");
        assert_eq!(url.hide_in(r#"422 in 2 s: abc/defgh {"key":"abc\/defgh"}"#), r#"422 in 2 s: *** {"key":"***"}"#);
    }
}
