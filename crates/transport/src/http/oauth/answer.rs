//! A token server's answer. Real servers depart from RFC 6749 in small ways, and whatever is harmless is taken.

use std::time::Duration;

use serde_json::Value;

const MOST_TOKEN_BYTES: usize = 16 << 10;
/// Tokens of these types work only with a proof that Carteiro does not make. Any other word, such as `JWT` or
/// `Application Access Token`, is some server's name for a bearer token.
const TYPES_WITH_PROOF: [&str; 3] = ["dpop", "mac", "pop"];

pub(super) struct Answer(Value);

impl Answer {
    /// JSON or a form, whatever its `Content-Type` says.
    pub fn parse(body: &[u8]) -> Self {
        let text = String::from_utf8_lossy(body);
        let text = text.trim_start_matches('\u{feff}').trim();
        let as_form = || Value::from_iter(url::form_urlencoded::parse(text.as_bytes()).into_owned());
        Self(serde_json::from_str(text).unwrap_or_else(|_| as_form()))
    }

    /// Without `Bearer`, which some servers put before it.
    pub fn access_token(&self) -> Option<&str> {
        let text = self.field("access_token").or_else(|| self.field("token"))?.as_str()?.trim();
        let token = match text.split_once(' ') {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => token,
            _ => text,
        };
        let is_usable = (1..=MOST_TOKEN_BYTES).contains(&token.len()) && token.bytes().all(|it| it.is_ascii_graphic());
        is_usable.then_some(token)
    }

    pub fn needs_a_proof(&self) -> bool {
        let kind = self.field("token_type").and_then(Value::as_str).unwrap_or_default().trim();
        TYPES_WITH_PROOF.iter().any(|other| other.eq_ignore_ascii_case(kind))
    }

    pub fn lifetime(&self) -> Option<Duration> {
        let given = self.field("expires_in")?;
        let seconds = given.as_f64().or_else(|| given.as_str()?.trim().parse().ok())?;
        Duration::try_from_secs_f64(seconds.max(0.0)).ok()
    }

    /// Only a code such as `invalid_client`. Free text could hold anything that the server was sent.
    pub fn error_code(&self) -> Option<&str> {
        let is_in_code = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
        self.field("error")?.as_str().filter(|text| (1..=64).contains(&text.len()) && text.bytes().all(is_in_code))
    }

    /// Also under a name such as `accessToken`, or inside `data`.
    fn field(&self, name: &str) -> Option<&Value> {
        let plain = |name: &str| name.replace(['_', '-'], "").to_ascii_lowercase();
        self.0.get(name).or_else(|| {
            let mut members = [&self.0, &self.0["data"]].into_iter().filter_map(Value::as_object).flatten();
            members.find(|(given, _)| plain(given) == plain(name)).map(|(_, value)| value)
        })
    }
}
