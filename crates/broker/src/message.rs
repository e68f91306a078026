//! What a message holds: `{"wake_ups":[{"endpoint":7,"due":"2026-05-05T13:22:01Z"}]}`.

use carteiro_core::WakeUp;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Message {
    wake_ups: Vec<WakeUp>,
}

pub(crate) fn encode(wake_ups: Vec<WakeUp>) -> String {
    serde_json::to_string(&Message { wake_ups }).unwrap_or_default()
}

pub(crate) fn decode(bytes: &[u8]) -> Vec<WakeUp> {
    let Ok(Message { wake_ups }) = serde_json::from_slice(bytes) else {
        tracing::warn!(bytes = bytes.len(), "dropped a message that is no wake-up");
        return Vec::new();
    };
    wake_ups
}
