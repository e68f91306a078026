//! The advisory locks that a process takes on its lock session.

use crate::{EndpointId, SeriesId, WebhookKey};

/// Past the last seat of an endpoint.
const PULL: u32 = 0x3fff;

/// Their numbers are frozen, since two releases share a fleet during an upgrade. Only a webhook's has a 4 where a UUID has
/// its version, and of the others only a series' is negative, so no two kinds share a number.
#[derive(Debug, Clone, Copy)]
pub enum LockKey {
    /// Held by whoever sends it. The SQL function `carteiro.lock_key` gives the same number.
    Webhook(WebhookKey),
    /// Held by every attempt in the series.
    Series(SeriesId),
    /// One of an endpoint's `max_in_flight` seats, from 0.
    Seat(EndpointId, u32),
    /// Held by the worker that is pulling the endpoint's webhooks.
    Pull(EndpointId),
    /// Held by the worker that does the chores which the fleet needs only once.
    Leader,
}

impl LockKey {
    pub fn number(self) -> i64 {
        match self {
            Self::Webhook(key) => key.0.as_u64_pair().0.cast_signed(),
            Self::Series(series) => i64::MIN | series.0 << 16,
            Self::Seat(endpoint, seat) => (i64::from(endpoint.0) << 32) + i64::from(seat),
            Self::Pull(endpoint) => Self::Seat(endpoint, PULL).number(),
            // No endpoint has the id 0.
            Self::Leader => Self::Pull(EndpointId(0)).number(),
        }
    }
}

#[test]
fn the_numbers_are_frozen() {
    for (key, number) in [
        (LockKey::Webhook("c6804f32-101e-4702-8fbc-c2dbc4c2caec".parse().unwrap()), 0xc680_4f32_101e_4702),
        (LockKey::Series(SeriesId(7)), 0x8000_0000_0007_0000),
        (LockKey::Seat(EndpointId(7), 2), 0x7_0000_0002),
        (LockKey::Pull(EndpointId(7)), 0x7_0000_3fff),
        (LockKey::Leader, 0x3fff),
    ] {
        assert_eq!(key.number().cast_unsigned(), number, "{key:?}");
    }
}
