//! Whether a URL lies under one of a tenant's `certificate_urls`.

use percent_encoding::percent_decode;
use url::Url;

/// Servers and their proxies may each decode a path once.
const MOST_DECODINGS: usize = 4;

/// The origins must be equal, and the path must go on from the prefix's at a slash.
pub(super) fn covers(prefix: &str, url: &Url) -> bool {
    let Some(prefix) = Url::parse(prefix).ok().filter(|prefix| prefix.origin() == url.origin()) else { return false };
    let base = prefix.path();
    url.path().strip_prefix(base).is_some_and(|rest| {
        base == "/" || (rest.is_empty() || base.ends_with('/') || rest.starts_with('/')) && !may_climb(rest)
    })
}

/// A `Url` holds no `..` segment, but a server may still find one in `..%2F`, `..;` or `%252E%252E`.
fn may_climb(path: &str) -> bool {
    let mut path = path.as_bytes().to_vec();
    for _ in 0..MOST_DECODINGS {
        if path.split(|byte| b"/\\".contains(byte)).any(|segment| segment.trim_ascii().starts_with(b"..")) {
            return true;
        }
        let decoded: Vec<u8> = percent_decode(&path).collect();
        if decoded == path {
            // Some servers take an overlong UTF-8 sequence for the dot or the slash that it spells.
            return str::from_utf8(&path).is_err();
        }
        path = decoded;
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covered<'a>(prefix: &str, urls: &'a str) -> Vec<&'a str> {
        urls.split_whitespace().filter(|url| covers(prefix, &url.parse().unwrap())).collect()
    }

    #[test]
    fn a_prefix_covers_its_own_origin_alone() {
        let others =
            "https://bank.example.evil/ https://bank.example:8443/ http://bank.example/ https://a.bank.example/
            https://bank.example@evil.example/ https://evil.example/https://bank.example/ https://bank.examplex/";
        assert_eq!(covered("https://bank.example", others), [""; 0]);
        assert_eq!(covered("https://bank.example", "https://BANK.example:443 https://bank.example/a?b").len(), 2);
    }

    #[test]
    fn no_spelling_leaves_the_path_of_a_prefix() {
        let urls = |paths: &str| paths.split(' ').map(|path| format!("https://b.example{path} ")).collect::<String>();
        let outside = urls(
            "/ /acme-evil /ACME/a /acme/../b /acme/%2e%2E/b /acme\\..\\b /acme/..%2Fb /acme/a%5C..%5C..%5Cb /acme/..;/b \
             /acme/%252e%252e/b /acme/%c0%ae%c0%ae/b /acme%2F..%2Fb /b?/acme/",
        );
        for prefix in ["https://b.example/acme", "https://b.example/acme/"] {
            assert_eq!(covered(prefix, &outside), [""; 0]);
            assert_eq!(covered(prefix, &urls("/acme/ /acme/pix?a=../b /acme/a..b /acme/a%2Fb /b/../acme/ç")).len(), 5);
        }
        assert_eq!(covered("https://b.example/acme", &urls("/acme /acme?a")).len(), 2);
    }
}
