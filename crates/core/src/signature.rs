//! The signatures that a receiver can check.

use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::prelude::*;
use hmac::{Hmac, KeyInit, Mac};
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::{Encoding, EventId, Rules, Signature};

/// `{"alg":"HS256","typ":"JWT"}`
const JWT_HEADER: &str = "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9";

/// Receivers' libraries take a secret with or without its padding.
pub(crate) const ANY_PADDING: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

/// The Standard Webhooks headers and the profile's own. `secrets` is newest first.
pub fn headers(rules: &Rules, secrets: &[&str], id: EventId, timestamp: i64, body: &[u8]) -> Vec<(String, String)> {
    let id = id.to_string();
    let each = |sign: &dyn Fn(&str) -> String| secrets.iter().map(|secret| sign(secret)).collect::<Vec<_>>();
    // A header with room for one signature keeps the secret that the receiver has had longest.
    let oldest = secrets.last().copied().unwrap_or_default();
    let own = match (rules.signature, &rules.hmac) {
        (Signature::Malvo, _) => {
            let signatures = each(&|secret| malvo(secret, timestamp, body)).join(",v1=");
            Some(("malvo-signature".to_owned(), format!("t={timestamp},v1={signatures}")))
        }
        (Signature::Jwt, _) => {
            let claims = format!(r#"{{"iat":{timestamp},"jti":"{id}","body_sha256":"{}"}}"#, body_sha256(body));
            Some(("signature".to_owned(), sign_jwt(oldest.as_bytes(), &claims)))
        }
        (Signature::Hmac, Some(hmac)) => {
            let mac = hmac_sha256(oldest.as_bytes(), &[body]);
            let encoded = match hmac.encoding {
                Encoding::Hex => hex::encode(mac),
                Encoding::Base64 => BASE64_STANDARD.encode(mac),
            };
            Some((hmac.header.to_ascii_lowercase(), format!("{}{encoded}", hmac.prefix)))
        }
        (Signature::None | Signature::Hmac, _) => None,
    };
    let signatures = each(&|secret| standard(secret, &id, timestamp, body)).join(" ");
    [("webhook-id", id), ("webhook-timestamp", timestamp.to_string()), ("webhook-signature", signatures)]
        .into_iter()
        .map(|(name, value)| (name.to_owned(), value))
        .chain(own)
        .collect()
}

/// One entry of `webhook-signature`, with its `v1,`.
pub fn standard(secret: &str, id: &str, timestamp: i64, body: &[u8]) -> String {
    let decoded = secret.strip_prefix("whsec_").and_then(|encoded| ANY_PADDING.decode(encoded).ok());
    let key = decoded.as_deref().unwrap_or(secret.as_bytes());
    format!("v1,{}", BASE64_STANDARD.encode(hmac_sha256(key, &[format!("{id}.{timestamp}.").as_bytes(), body])))
}

/// What follows a `v1=` in `Malvo-Signature`.
pub fn malvo(secret: &str, timestamp: i64, body: &[u8]) -> String {
    hex::encode(hmac_sha256(secret.as_bytes(), &[format!("{timestamp}.").as_bytes(), body]))
}

/// The JWT's claim of that name.
pub fn body_sha256(body: &[u8]) -> String {
    hex::encode(Sha256::digest(body))
}

/// An HS256 JWT with these claims, given as JSON.
pub fn sign_jwt(key: &[u8], claims: &str) -> String {
    let signed = format!("{JWT_HEADER}.{}", BASE64_URL_SAFE_NO_PAD.encode(claims));
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(hmac_sha256(key, &[signed.as_bytes()])))
}

/// The claims of a token that [`sign_jwt`] made with this key. The token cannot choose another algorithm.
pub fn verify_jwt<Claims: DeserializeOwned>(key: &[u8], token: &str) -> Option<Claims> {
    let claims = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()?;
    bool::from(sign_jwt(key, &claims).as_bytes().ct_eq(token.as_bytes())).then(|| serde_json::from_str(&claims).ok())?
}

pub(crate) fn hmac_sha256(key: &[u8], parts: &[&[u8]]) -> [u8; 32] {
    #[expect(clippy::expect_used, reason = "HMAC takes a key of any length")]
    let mut mac = Hmac::<Sha256>::new_from_slice(key).expect("any key is valid");
    parts.iter().for_each(|part| mac.update(part));
    mac.finalize().into_bytes().into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Secrets;

    #[test]
    fn an_outside_library_verifies_each_secret_of_a_rotation() {
        let (old, new) = (Secrets::generate(), Secrets::generate());
        let now = chrono::Utc::now().timestamp();
        let sent: http::HeaderMap =
            headers(&Rules::default(), &[new.current(), old.current()], EventId::random(), now, b"{}")
                .into_iter()
                .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
                .collect();
        let verify =
            |secrets: &Secrets| standardwebhooks::Webhook::new(secrets.current()).unwrap().verify(b"{}", &sent);
        assert!(verify(&old).is_ok() && verify(&new).is_ok());
        assert!(verify(&Secrets::generate()).is_err());
    }

    #[test]
    fn a_jwt_is_verified_only_by_its_own_key() {
        let token = sign_jwt(b"one", r#"{"a":1}"#);
        assert_eq!(verify_jwt(b"one", &token), Some(serde_json::json!({"a": 1})));
        assert_eq!(verify_jwt::<serde_json::Value>(b"two", &token), None);
    }
}
