//! The secrets that sign an endpoint's requests. They are stored as encrypted JSON, and cannot be printed.

use base64::prelude::*;
use chrono::{DateTime, TimeDelta, Utc};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use super::credentials::exposed;
use crate::svix::Origin;
use crate::{EventId, Invalid, Rules, signature};

/// Each adds a signature to every request.
const MOST_RETIRING: usize = 4;

/// An endpoint's signing secret, and those that a rotation has not yet retired, oldest first.
#[derive(Debug, Serialize, Deserialize)]
pub struct Secrets {
    #[serde(serialize_with = "exposed")]
    current: SecretString,
    /// Whether it also signs as base64. One that an earlier release stored does not, since its receiver may expect
    /// exactly one signature.
    #[serde(default)]
    as_base64: bool,
    retiring: Vec<Retiring>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    origin: Option<Origin>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Retiring {
    #[serde(serialize_with = "exposed")]
    secret: SecretString,
    #[serde(default)]
    as_base64: bool,
    until: DateTime<Utc>,
}

impl Secrets {
    pub fn generate() -> Self {
        let secret = format!("whsec_{}", BASE64_STANDARD.encode(rand::random::<[u8; 32]>()));
        Self { current: secret.into(), as_base64: false, retiring: Vec::new(), origin: None }
    }

    /// A secret that a receiver already holds, without the white space that came with it when it was pasted.
    pub fn adopt(secret: String) -> Result<Self, Invalid> {
        Self::at_least(16, &secret).ok_or_else(|| {
            Invalid::new(
                "secret",
                "must have 16 to 1024 characters, or from 8 with allow_short_secret",
                "deve ter de 16 a 1024 caracteres, ou a partir de 8 com allow_short_secret",
            )
        })
    }

    /// As [`Self::adopt`], for a receiver that cannot change a short one.
    pub fn adopt_short(secret: String) -> Result<Self, Invalid> {
        Self::at_least(8, &secret)
            .ok_or_else(|| Invalid::new("secret", "must have 8 to 1024 characters", "deve ter de 8 a 1024 caracteres"))
    }

    fn at_least(characters: usize, secret: &str) -> Option<Self> {
        let secret = secret.trim_matches(|character: char| character.is_whitespace() || character == '\u{feff}');
        // Standard Webhooks libraries decode a secret whether or not it starts with `whsec_`.
        let as_base64 = signature::ANY_PADDING.decode(secret).is_ok();
        let fits = (characters..=1024).contains(&secret.chars().count());
        fits.then(|| Self { current: secret.into(), as_base64, retiring: Vec::new(), origin: None })
    }

    pub fn current(&self) -> &str {
        self.current.expose_secret()
    }

    /// The same, where the new secret is the current one of `next`.
    pub fn rotate_to(mut self, next: &Self, now: DateTime<Utc>, overlap: TimeDelta) -> Self {
        self.retiring.push(Retiring { secret: self.current, as_base64: self.as_base64, until: now + overlap });
        self.retiring.iter_mut().for_each(|old| old.until = old.until.min(now + overlap));
        self.retiring.retain(|old| old.until > now);
        self.retiring.drain(..self.retiring.len().saturating_sub(MOST_RETIRING));
        Self { retiring: self.retiring, current: next.current.clone(), ..*next }
    }

    /// That of the current secret.
    pub fn origin(&self) -> Option<Origin> {
        self.origin
    }

    pub fn set_in(self, origin: Origin) -> Self {
        Self { origin: Some(origin), ..self }
    }

    /// The secrets that sign at this time, newest first.
    pub fn in_force(&self, now: DateTime<Utc>) -> Vec<&str> {
        let retiring = self.retiring.iter().rev().filter(|old| old.until > now).map(|old| old.secret.expose_secret());
        [self.current()].into_iter().chain(retiring).collect()
    }

    /// When each old secret that still signs will stop, the oldest secret first.
    pub fn overlaps(&self, now: DateTime<Utc>) -> Vec<DateTime<Utc>> {
        self.retiring.iter().map(|old| old.until).filter(|until| *until > now).collect()
    }

    /// [`signature::headers`] for the secrets in force, with a further signature for each that reads as base64.
    pub fn sign(
        &self,
        rules: &Rules,
        now: DateTime<Utc>,
        id: EventId,
        timestamp: i64,
        body: &[u8],
    ) -> Vec<(String, String)> {
        let mut headers = signature::headers(rules, &self.in_force(now), id, timestamp, body);
        for secret in self.as_base64(now) {
            let further = signature::standard(&secret, &id.to_string(), timestamp, body);
            if let Some((_, list)) = headers.iter_mut().find(|(name, _)| name == "webhook-signature") {
                list.extend([" ", &further]);
            }
        }
        headers
    }

    /// The Standard Webhooks headers for a message's id, under their own names and under Svix's.
    pub fn sign_as_svix(&self, now: DateTime<Utc>, id: &str, timestamp: i64, body: &[u8]) -> Vec<(String, String)> {
        let secrets = self.in_force(now).into_iter().map(str::to_owned).chain(self.as_base64(now));
        let signatures: Vec<_> = secrets.map(|secret| signature::standard(&secret, id, timestamp, body)).collect();
        let values = [("id", id.to_owned()), ("timestamp", timestamp.to_string()), ("signature", signatures.join(" "))];
        let under = |prefix| values.iter().map(move |(name, value)| (format!("{prefix}-{name}"), value.clone()));
        under("svix").chain(under("webhook")).collect()
    }

    /// The second reading of each secret in force that has one.
    fn as_base64(&self, now: DateTime<Utc>) -> impl Iterator<Item = String> {
        let retiring = self.retiring.iter().rev().filter(move |old| old.as_base64 && old.until > now);
        let secrets = self.as_base64.then_some(&self.current).into_iter().chain(retiring.map(|old| &old.secret));
        secrets.map(|secret| format!("whsec_{}", secret.expose_secret()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_secret_signs_until_its_overlap_ends_or_a_shorter_one_cuts_it() {
        let (now, hour) = (DateTime::UNIX_EPOCH, TimeDelta::hours(1));
        let twice = Secrets::adopt("the first secret of all".into())
            .unwrap()
            .rotate_to(&Secrets::generate(), now, hour)
            .rotate_to(&Secrets::generate(), now, hour * 2);
        assert_eq!(twice.in_force(now)[2], "the first secret of all");
        assert_eq!([now + hour, now + hour * 2].map(|time| twice.in_force(time).len()), [2, 1]);
        assert_eq!(twice.rotate_to(&Secrets::generate(), now, TimeDelta::zero()).in_force(now).len(), 1);
    }

    #[test]
    fn a_secret_stored_by_an_earlier_release_keeps_its_one_signature() {
        let count = |secrets: &Secrets| {
            let headers = secrets.sign(&Rules::default(), DateTime::UNIX_EPOCH, EventId::random(), 0, b"{}");
            headers.iter().find(|(name, _)| name == "webhook-signature").unwrap().1.split(' ').count()
        };
        let stored: Secrets = serde_json::from_str(r#"{"current":"c2l4dGVlbiBsZXR0ZXJzIQ==","retiring":[]}"#).unwrap();
        let adopted = Secrets::adopt(stored.current().to_owned()).unwrap();
        assert_eq!([count(&stored), count(&adopted)], [1, 2]);
        assert_eq!(count(&adopted.rotate_to(&Secrets::generate(), DateTime::UNIX_EPOCH, TimeDelta::hours(1))), 3);
    }
}
