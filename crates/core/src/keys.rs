//! A *key* is what users see. An *id* is a row's number, and never leaves Carteiro (but for the publisher's `event_id`
//! and an application's `client_id`).

use chrono::{DateTime, Utc};
use postgres_types::{FromSql, ToSql};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

macro_rules! uuid_key {
    ($($name:ident),*) => {$(
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, ToSql, FromSql, utoipa::ToSchema)]
        #[postgres(transparent)]
        pub struct $name(pub Uuid);

        impl $name {
            pub fn random() -> Self {
                Self(Uuid::new_v4())
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }

        impl std::str::FromStr for $name {
            type Err = uuid::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.trim().parse().map(Self)
            }
        }
    )*};
}

macro_rules! row_id {
    ($($name:ident($number:ty)),*) => {$(
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSql, FromSql)]
        #[postgres(transparent)]
        pub struct $name(pub $number);
    )*};
}

uuid_key!(TenantKey, ClientId, EndpointKey, EventId, WebhookKey, JobKey, PauseKey);
row_id!(TenantId(i32), EndpointId(i32), WebhookId(i64));

impl EventId {
    /// The id that an `Idempotency-Key` stands for, alone or at an index of a batch. The derivation is frozen: a
    /// publisher may repeat a request across an upgrade.
    pub fn from_idempotency_key(key: &[u8], index: Option<usize>) -> Self {
        const NAMESPACE: Uuid = Uuid::from_u128(0x6361_7274_6569_426f_8069_6465_6d70_6f74);
        let alone = Uuid::new_v5(&NAMESPACE, key);
        Self(index.map_or(alone, |index| Uuid::new_v5(&alone, index.to_string().as_bytes())))
    }
}

impl WebhookKey {
    /// The advisory lock that its sender holds. Frozen, since two releases share a fleet during an upgrade, and the
    /// same as the SQL function `carteiro.lock_key`.
    pub fn lock_key(self) -> i64 {
        self.0.as_u64_pair().0.cast_signed()
    }
}

impl EndpointId {
    /// The lock of seat 0 under `max_in_flight`; the others follow it. No seat has a 4 where a UUID has its version, so
    /// none is ever a webhook's lock.
    pub fn first_seat_key(self) -> i64 {
        i64::from(self.0) << 32
    }

    /// The lock of the worker that is pulling its webhooks. It lies past the last seat.
    pub fn pull_key(self) -> i64 {
        self.first_seat_key() + 0x3fff
    }
}

/// "This endpoint has work due at this time", by the database's clock. It is only a hint: Postgres is the truth.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct WakeUp {
    pub endpoint: EndpointId,
    pub due: DateTime<Utc>,
}

impl WakeUp {
    /// For everything that the endpoint has due, however old.
    pub fn for_all(endpoint: EndpointId) -> Self {
        Self { endpoint, due: DateTime::UNIX_EPOCH }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lock_keys_are_frozen() {
        let key: WebhookKey = "c6804f32-101e-4702-8fbc-c2dbc4c2caec".parse().unwrap();
        assert_eq!(key.lock_key().cast_unsigned(), 0xc680_4f32_101e_4702);
        assert_eq!(EndpointId(7).first_seat_key(), 0x7_0000_0000);
    }

    #[test]
    fn ids_derived_from_an_idempotency_key_are_frozen() {
        assert_eq!(EventId::from_idempotency_key(b"order-1", None).to_string(), "20b6d094-0af9-50b4-823a-c6981af6a067");
        assert_eq!(
            EventId::from_idempotency_key(b"order-1", Some(2)).to_string(),
            "b3c044f3-329c-5bdb-83a3-403c2691564c"
        );
    }
}
