//! An ordering key and Svix's `eventId` are stored as plain hashes, and anyone can try every tax number against those. A
//! redaction hashes them again, under a secret.

use serde::{Deserialize, Serialize};
use uuid::{Builder, Uuid, Version};

use crate::EventId;
use crate::signature::hmac_sha256;

#[derive(Clone, Serialize, Deserialize)]
pub struct HashKey([u8; 32]);

impl HashKey {
    pub fn random() -> Self {
        Self(rand::random())
    }

    /// Frozen, since the results are stored.
    pub fn hash(&self, plain: impl AsRef<[u8]>) -> Uuid {
        let digest = hmac_sha256(&self.0, &[plain.as_ref()]);
        Builder::from_custom_bytes(std::array::from_fn(|place| digest[place])).into_uuid()
    }

    /// Whether the id is itself a hash, so that a redaction may have replaced it.
    pub fn may_replace(id: EventId) -> bool {
        id.0.get_version() == Some(Version::Sha1)
    }

    pub fn replacement(&self, id: EventId) -> Option<EventId> {
        Self::may_replace(id).then(|| EventId(self.hash(id.0)))
    }
}

#[test]
fn a_keyed_hash_is_frozen_and_depends_on_its_key() {
    assert_eq!(HashKey([1; 32]).hash("abc").to_string(), "73860612-aa6a-8df6-8985-b6e9c4233357");
    assert_ne!(HashKey([1; 32]).hash("abc"), HashKey([2; 32]).hash("abc"));
}
