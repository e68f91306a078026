//! Checks each signature that a request carries.

use std::collections::BTreeMap;

use axum::http::HeaderMap;
use carteiro_core::signature;
use serde::{Deserialize, Serialize};

const TOLERANCE_SECONDS: u64 = 300;
const STANDARD: &str = "webhook-signature";
const MALVO: &str = "malvo-signature";
const JWT: &str = "signature";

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
    pub headers: &'a HeaderMap,
    pub body: &'a [u8],
}

/// Gives the time of signing, if the secret made the signature.
type Scheme<'a> = fn(&Delivery<'a>, &str) -> Option<i64>;

impl<'a> Delivery<'a> {
    /// The verdict on each signature, by its header's name. The Standard Webhooks one is always expected.
    pub fn check(&self, secrets: &[String], now: i64) -> BTreeMap<&'static str, Verdict> {
        let schemes: [(_, Scheme<'a>); 3] = [(STANDARD, Self::standard), (MALVO, Self::malvo), (JWT, Self::jwt)];
        let expected = schemes.into_iter().filter(|(name, _)| match *name {
            STANDARD => true,
            // An `hmac` profile may put something else under this name.
            JWT => self.header(JWT).is_some_and(|token| token.split('.').count() == 3),
            _ => self.headers.contains_key(*name),
        });
        let verdict = |name, scheme: Scheme<'a>| match secrets.iter().find_map(|secret| scheme(self, secret)) {
            _ if secrets.is_empty() => Verdict::Unchecked,
            Some(signed_at) if signed_at.abs_diff(now) <= TOLERANCE_SECONDS => Verdict::Valid,
            Some(_) => Verdict::Stale,
            None if self.headers.contains_key(name) => Verdict::Invalid,
            None => Verdict::Missing,
        };
        expected.map(|(name, scheme)| (name, verdict(name, scheme))).collect()
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn standard(&self, secret: &str) -> Option<i64> {
        let signed_at = self.header("webhook-timestamp")?.parse().ok()?;
        let expected = signature::standard(secret, self.header("webhook-id")?, signed_at, self.body);
        self.header(STANDARD)?.split(' ').any(|given| given == expected).then_some(signed_at)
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
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_secret_of_a_rotation_verifies_but_only_within_five_minutes() {
        let signatures = ["new", "old"].map(|secret| signature::standard(secret, "id", 1000, b"{}")).join(" ");
        let headers = [("webhook-id", "id"), ("webhook-timestamp", "1000"), (STANDARD, &signatures)];
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        let check =
            |now| Delivery { headers: &headers, body: b"{}" }.check(&["other".into(), "old".into()], now)[STANDARD];
        assert_eq!([699, 700, 1300, 1301].map(check), [Verdict::Stale, Verdict::Valid, Verdict::Valid, Verdict::Stale]);
    }
}
