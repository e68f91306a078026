//! What a message holds: `{"wake_ups":[{"endpoint":7,"due":"2026-05-05T13:22:01Z"}]}`.

use carteiro_core::WakeUp;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Message {
    wake_ups: Vec<WakeUp>,
}

pub(crate) fn encode(wake_ups: Vec<WakeUp>) -> Vec<u8> {
    serde_json::to_vec(&Message { wake_ups }).unwrap_or_default()
}

pub(crate) fn decode(bytes: &[u8]) -> Option<Vec<WakeUp>> {
    serde_json::from_slice(bytes).ok().map(|Message { wake_ups }| wake_ups)
}
