//! Svix's ids, made from Carteiro's keys so that none has to be looked up. The derivations are frozen: receivers and
//! publishers keep these ids.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{EventId, TenantKey};

pub const APP_PREFIX: &str = "app_";
pub const ENDPOINT_PREFIX: &str = "ep_";
pub const MESSAGE_PREFIX: &str = "msg_";
pub const ATTEMPT_PREFIX: &str = "atmpt_";

const DIGITS: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
/// A KSUID counts its seconds from here.
const EPOCH: i64 = 1_400_000_000;

/// What follows an id's prefix: a second and 16 bytes, as one number in base 62.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ksuid {
    pub second: i64,
    pub key: Uuid,
}

impl Ksuid {
    /// How many digits it has.
    pub const LENGTH: usize = 27;

    pub fn at(time: DateTime<Utc>, key: Uuid) -> Self {
        Self { second: (time.timestamp() - EPOCH).clamp(0, u32::MAX.into()), key }
    }

    /// Its key is random but for its start, which keeps the ids of one second in order.
    pub fn fresh(now: DateTime<Utc>) -> Self {
        let bits = u128::from(now.timestamp_subsec_micros()) << 108 | rand::random::<u128>() >> 20;
        Self::at(now, uuid::Builder::from_random_bytes(bits.to_be_bytes()).into_uuid())
    }

    /// An `event_id` is unique only within a tenant, so the tenant's key is mixed in.
    pub fn of_message(tenant: TenantKey, event_id: EventId, event_datetime: DateTime<Utc>) -> Self {
        Self::at(event_datetime, Uuid::from_u128(event_id.0.as_u128() ^ tenant.0.as_u128()))
    }

    pub fn event_id(self, tenant: TenantKey) -> EventId {
        EventId(Uuid::from_u128(self.key.as_u128() ^ tenant.0.as_u128()))
    }

    pub fn time(self) -> DateTime<Utc> {
        DateTime::from_timestamp(self.second + EPOCH, 0).unwrap_or_default()
    }

    pub fn parse(prefix: &str, id: &str) -> Option<Self> {
        let (mut second, mut limbs) = (0, [0_u32; 4]);
        for byte in id.strip_prefix(prefix).filter(|digits| digits.len() == Self::LENGTH)?.bytes() {
            let mut carry = DIGITS.iter().position(|digit| *digit == byte)? as u64;
            for limb in limbs.iter_mut().rev() {
                let sum = u64::from(*limb) * 62 + carry;
                (*limb, carry) = (sum as u32, sum >> 32);
            }
            second = second * 62 + carry.cast_signed();
        }
        Some(Self { second, key: Uuid::from_u128(limbs.iter().fold(0, |all, limb| all << 32 | u128::from(*limb))) })
    }

    pub fn id(self, prefix: &str) -> String {
        let mut limbs = [96, 64, 32, 0].map(|shift| (self.key.as_u128() >> shift) as u32);
        let (mut second, mut digits) = (self.second.unsigned_abs(), [0; Self::LENGTH]);
        for digit in digits.iter_mut().rev() {
            let mut rest = second % 62;
            second /= 62;
            for limb in &mut limbs {
                let part = rest << 32 | u64::from(*limb);
                (*limb, rest) = ((part / 62) as u32, part % 62);
            }
            *digit = DIGITS[rest as usize];
        }
        [prefix, &String::from_utf8_lossy(&digits)].concat()
    }
}

/// Where a secret or a header's value was set. One that was set anywhere else is never shown again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Api,
    Import,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_a_ksuid_and_any_27_digits_come_back_as_they_were() {
        let known = Ksuid::parse("app_", "app_0ujtsYcgvSTl8PAuAdqWYSMnLOv").unwrap();
        assert_eq!(known.time().to_rfc3339(), "2017-10-10T04:00:47+00:00");
        assert_eq!(known.key.as_u128(), 0xB5A1_CD34_B5F9_9D11_54FB_6853_345C_9735);
        for id in [known.id("ep_"), format!("ep_{}", "z".repeat(27)), format!("ep_{}", "0".repeat(27))] {
            assert_eq!(Ksuid::parse("ep_", &id).unwrap().id("ep_"), id);
        }
        assert_eq!(Ksuid::parse("ep_", "ep_1"), None);
    }
}
