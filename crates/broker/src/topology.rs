//! The queues. A queue's arguments can never change, so its name holds its delay and the version of this layout.

use std::time::Duration;

use lapin::Channel;
use lapin::options::QueueDeclareOptions;
use lapin::types::{AMQPValue, FieldTable};

/// Where a wake-up waits out the rest of a gap that jitter or `Retry-After` lengthened.
const LADDER: [u32; 9] = [43_200, 10_800, 3600, 900, 300, 60, 15, 5, 0];

/// A delay in seconds. Each has its own queue, since a message cannot expire before those ahead of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Tier(pub u32);

impl Tier {
    pub const READY: Self = Self(0);

    pub fn largest_within(wait: Duration) -> Self {
        LADDER.into_iter().find(|&seconds| u64::from(seconds) <= wait.as_secs()).map_or(Self::READY, Self)
    }

    pub fn queue(self) -> String {
        match self {
            Self::READY => "carteiro.v1.ready".to_owned(),
            Self(seconds) => format!("carteiro.v1.delay.{seconds}s"),
        }
    }

    pub async fn declare(self, channel: &Channel) -> lapin::Result<()> {
        let mut arguments = FieldTable::default();
        let mut set = |name: &str, value: &str| _ = arguments.insert(name.into(), AMQPValue::LongString(value.into()));
        set("x-queue-type", "quorum");
        if self != Self::READY {
            // Not `at-least-once`: in RabbitMQ 3.10, deleting such a queue as it starts can end dead-lettering on the
            // whole node. The sweep covers for a lost wake-up.
            set("x-dead-letter-exchange", "");
            set("x-dead-letter-routing-key", &Self::READY.queue());
            arguments.insert("x-message-ttl".into(), AMQPValue::LongLongInt(i64::from(self.0) * 1000));
        }
        let durable = QueueDeclareOptions { durable: true, ..QueueDeclareOptions::default() };
        channel.queue_declare(self.queue().into(), durable, arguments).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_early_wake_up_parks_in_the_largest_tier_that_fits() {
        let tiers = [4, 5, 59, 3600, 86_400].map(|seconds| Tier::largest_within(Duration::from_secs(seconds)).0);
        assert_eq!(tiers, [0, 5, 15, 3600, 43_200]);
    }
}
