//! A *series* is the webhooks of one ordering key at one ordered endpoint.

use postgres_types::{FromSql, ToSql};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::event_type;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, ToSql, FromSql)]
#[postgres(transparent)]
pub struct SeriesId(pub i64);

/// Where a webhook stands in its series.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SeriesPosition {
    pub series: SeriesId,
    /// The Unix time at which numbers last may have been lost, as of when it was numbered.
    pub epoch: i64,
    pub sequence: i64,
    /// An earlier one is unfinished.
    pub behind: bool,
}

/// What the series of this key is stored under, or `None` for an event that gets no number. Frozen, since numbering goes
/// on across upgrades.
pub fn key_hash(event_type: &str, key: Option<&str>) -> Option<Uuid> {
    let hash = (!event_type::is_reserved(event_type)).then(|| Sha256::digest(key.unwrap_or_default()))?;
    Uuid::from_slice(&hash[..16]).ok()
}

#[test]
fn hashes_are_frozen() {
    assert_eq!(key_hash("paid", Some("abc")).unwrap().to_string(), "ba7816bf-8f01-cfea-4141-40de5dae2223");
    assert_eq!(key_hash(event_type::TEST, None), None);
}
