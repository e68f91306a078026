//! Whom an attempt spoke to over TLS.

use std::fmt;

use serde::{Serialize, Serializer};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

/// What the TLS handshake showed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[schema(as = Tls)]
pub struct TlsFacts {
    #[schema(value_type = String, example = "TLSv1.3")]
    pub version: TlsVersion,
    /// Of the DER of the receiver's own certificate, in lower-case hex.
    #[schema(value_type = String)]
    pub certificate_sha256: Fingerprint,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display, strum::EnumString)]
pub enum TlsVersion {
    #[serde(rename = "TLSv1.2")]
    #[strum(serialize = "TLSv1.2")]
    V12,
    #[serde(rename = "TLSv1.3")]
    #[strum(serialize = "TLSv1.3")]
    V13,
}

/// A SHA-256, written in lower-case hex.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fingerprint(pub [u8; 32]);

impl TlsFacts {
    pub fn new(version: TlsVersion, certificate_sha256: Fingerprint) -> Self {
        Self { version, certificate_sha256 }
    }
}

impl Fingerprint {
    pub fn of(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    pub fn parse(text: &str) -> Option<Self> {
        hex::decode(text).ok()?.try_into().ok().map(Self)
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl Serialize for Fingerprint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
