//! Checks each signature that a request carries.

use std::collections::BTreeMap;

use axum::http::HeaderMap;
use carteiro_core::signature::{self, Signable, ed25519};
use carteiro_core::{Algorithm, Encoding, HmacHeader};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

const TOLERANCE_SECONDS: u64 = 300;
const STANDARD: &str = "webhook-signature";
const MALVO: &str = "malvo-signature";
const JWT: &str = "signature";
/// Of the present Unix time.
const DIGITS_OF_SECONDS: usize = 10;
const DIGITS_OF_MILLISECONDS: usize = 13;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Valid,
    Invalid,
    Stale,
    Missing,
    Unchecked,
}

impl Verdict {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::Valid => "is valid",
            Self::Invalid => "is INVALID: the secret is another, or the request was changed",
            Self::Stale => "is STALE: it was made over five minutes from this machine's clock",
            Self::Missing => "is MISSING",
            Self::Unchecked => "was not checked",
        }
    }
}

#[derive(Deserialize)]
struct Claims {
    iat: i64,
    jti: String,
    body_sha256: String,
}

pub struct Delivery<'a> {
    /// The path and the query.
    pub target: &'a str,
    pub headers: &'a HeaderMap,
    pub body: &'a [u8],
    pub received_at: DateTime<Utc>,
}

/// Stripe's, GitHub's two, Shopify's and Slack's, which are known by their headers.
fn well_known() -> [HmacHeader; 5] {
    let scheme = |header: &str, prefix: &str| HmacHeader {
        header: header.to_owned(),
        prefix: prefix.to_owned(),
        ..HmacHeader::default()
    };
    [
        HmacHeader {
            signed: Some("{timestamp}.{body}".into()),
            value: Some("t={timestamp},{signatures}".into()),
            separator: Some(",".into()),
            ..scheme("stripe-signature", "v1=")
        },
        scheme("x-hub-signature-256", "sha256="),
        HmacHeader { algorithm: Some(Algorithm::Sha1), ..scheme("x-hub-signature", "sha1=") },
        HmacHeader { encoding: Encoding::Base64, ..scheme("x-shopify-hmac-sha256", "") },
        HmacHeader {
            signed: Some("v0:{timestamp}:{body}".into()),
            timestamp_header: Some("x-slack-request-timestamp".into()),
            ..scheme("x-slack-signature", "v0=")
        },
    ]
}

/// Each scheme's function gives the time of signing, if the secret made the signature.
impl Delivery<'_> {
    /// The verdict on each signature, by its header's name. The Standard Webhooks one is always expected, and so is `own`.
    pub fn check(&self, secrets: &[String], own: Option<&HmacHeader>) -> BTreeMap<String, Verdict> {
        let mut verdicts = BTreeMap::new();
        let mut judge = |name: &str, scheme: &dyn Fn(&str) -> Option<i64>| {
            let verdict = match secrets.iter().find_map(|secret| scheme(secret)) {
                _ if secrets.is_empty() => Verdict::Unchecked,
                Some(time) if time.abs_diff(self.received_at.timestamp()) <= TOLERANCE_SECONDS => Verdict::Valid,
                Some(_) => Verdict::Stale,
                None if self.headers.contains_key(name) => Verdict::Invalid,
                None => Verdict::Missing,
            };
            verdicts.insert(name.to_ascii_lowercase(), verdict);
        };
        judge(STANDARD, &|secret| self.standard(secret));
        if self.headers.contains_key(MALVO) {
            judge(MALVO, &|secret| self.malvo(secret));
        }
        // An `hmac` profile may put something else under this name.
        if self.header(JWT).is_some_and(|token| token.split('.').count() == 3) {
            judge(JWT, &|secret| self.jwt(secret));
        }
        let known = well_known();
        let carried = known
            .iter()
            .filter(|scheme| self.header(&scheme.header).is_some_and(|value| value.contains(&scheme.prefix)));
        // It comes last, to replace the verdict of a known scheme with the same header.
        for scheme in carried.chain(own) {
            judge(&scheme.header, &|secret| self.hmac(scheme, secret));
        }
        verdicts
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn standard(&self, secret: &str) -> Option<i64> {
        let time = DateTime::from_timestamp(self.header("webhook-timestamp")?.parse().ok()?, 0)?;
        let request = Signable { id: self.header("webhook-id")?, time, url: "", body: self.body };
        let public_key = ed25519::public_key(secret).unwrap_or_else(|_| secret.to_owned());
        let mut expected = vec![signature::standard(secret, &request)];
        expected.extend(signature::second_reading(secret).map(|key| signature::standard_with_key(&key, &request)));
        // Anybody could key an HMAC with a public key.
        expected.retain(|_| !secret.starts_with(ed25519::PUBLIC_PREFIX));
        let is_valid =
            |given: &str| expected.iter().any(|it| it == given) || ed25519::verify(&public_key, &request, given);
        self.header(STANDARD)?.split(' ').any(is_valid).then_some(request.timestamp())
    }

    fn malvo(&self, secret: &str) -> Option<i64> {
        let mut parts = self.header(MALVO)?.split(',');
        let signed_at = parts.next()?.strip_prefix("t=")?.parse().ok()?;
        let expected = signature::malvo(secret, signed_at, self.body);
        parts.any(|part| part.strip_prefix("v1=") == Some(&expected)).then_some(signed_at)
    }

    fn jwt(&self, secret: &str) -> Option<i64> {
        let claims: Claims = signature::verify_jwt(secret.as_bytes(), self.header(JWT)?)?;
        (claims.body_sha256 == signature::body_sha256(self.body) && self.header("webhook-id")? == claims.jti)
            .then_some(claims.iat)
    }

    fn hmac(&self, scheme: &HmacHeader, secret: &str) -> Option<i64> {
        let (given, id) = (self.header(&scheme.header)?, self.header("webhook-id").unwrap_or_default());
        let stated = self.header(scheme.timestamp_header.as_deref().unwrap_or("webhook-timestamp"));
        let mut times: Vec<_> = [Some(given), stated].into_iter().flatten().flat_map(times_in).collect();
        if scheme.timestamp_header.is_some() {
            times.retain(|time| stated == Some(time.timestamp().to_string().as_str()));
        }
        // A tunnel in front of this receiver may have ended TLS.
        let host = self.header("host").unwrap_or_default();
        let urls = ["http", "https"].map(|protocol| format!("{protocol}://{host}{}", self.target));
        let verifies = |&time: &DateTime<Utc>| {
            urls.iter().any(|url| scheme.verify(secret, &Signable { id, time, url, body: self.body }, given))
        };
        let signed_at = times.into_iter().chain([self.received_at]).find(verifies)?;
        Some(if scheme.signs_the_time() { signed_at } else { self.received_at }.timestamp())
    }
}

/// Each run of digits that may be a Unix time.
fn times_in(text: &str) -> impl Iterator<Item = DateTime<Utc>> {
    text.split(|character: char| !character.is_ascii_digit()).filter_map(|digits| match digits.len() {
        DIGITS_OF_SECONDS => DateTime::from_timestamp(digits.parse().ok()?, 0),
        DIGITS_OF_MILLISECONDS => DateTime::from_timestamp_millis(digits.parse().ok()?),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_secret_of_a_rotation_verifies_but_only_within_five_minutes() {
        let at = |seconds| DateTime::from_timestamp(seconds, 0).unwrap();
        let request = Signable { id: "id", time: at(1000), url: "", body: b"{}" };
        let signatures = ["new", "old"].map(|secret| signature::standard(secret, &request)).join(" ");
        let headers = [("webhook-id", "id"), ("webhook-timestamp", "1000"), (STANDARD, &signatures)];
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        let check = |now| {
            let delivery = Delivery { target: "/", headers: &headers, body: b"{}", received_at: at(now) };
            delivery.check(&["other".into(), "old".into()], None)[STANDARD]
        };
        assert_eq!([699, 700, 1300, 1301].map(check), [Verdict::Stale, Verdict::Valid, Verdict::Valid, Verdict::Stale]);
    }
}
