//! The loop that publishes unsent wake-ups.

use std::collections::BTreeSet;
use std::time::Duration;

use carteiro_core::WakeUp;
use lapin::options::{BasicPublishOptions, ConfirmSelectOptions};
use lapin::{BasicProperties, Channel, Confirmation};
use tokio::time::{sleep, sleep_until, timeout};

use super::RabbitMq;
use super::server::{Error, RECONNECT_PAUSE, TIMEOUT};
use crate::topology::Tier;
use crate::unsent::Unsent;
use crate::{GATHER, Shared, message};

const CHECK_CONNECTION: Duration = Duration::from_millis(500);
const MOST_IN_A_MESSAGE: usize = 2000;

/// What outlasts a connection.
#[derive(Default)]
struct Memory {
    used: BTreeSet<Tier>,
    /// The last fault is not mended yet. Only the first of a run is logged.
    failing: bool,
}

pub(crate) async fn run(shared: &Shared, rabbitmq: &RabbitMq) {
    let (mut memory, mut was_connected) = (Memory::default(), false);
    while !shared.closing.is_cancelled() {
        let link = rabbitmq.server.connect("publisher").await;
        if link.is_ok() && !was_connected {
            tracing::info!("connected to RabbitMQ");
        }
        was_connected = link.is_ok();
        let ended = match link {
            Ok(link) => {
                let ended = publish_while_connected(shared, rabbitmq, &link.channel, &mut memory).await;
                rabbitmq.set(&rabbitmq.publishing, false);
                link.close().await;
                ended
            }
            Err(error) => Err(error),
        };
        if let Err(error) = ended {
            let first = !std::mem::replace(&mut memory.failing, true);
            if first {
                tracing::warn!(%error, "cannot publish to RabbitMQ; retries go on through the sweep");
            }
            // A deleted queue is back as soon as it is declared again.
            let pause = if first && matches!(error, Error::NotTaken) { GATHER } else { RECONNECT_PAUSE };
            shared.closing.run_until_cancelled(sleep(pause)).await;
        }
    }
}

async fn publish_while_connected(
    shared: &Shared,
    rabbitmq: &RabbitMq,
    channel: &Channel,
    memory: &mut Memory,
) -> Result<(), Error> {
    let Memory { used, failing } = memory;
    timeout(TIMEOUT, channel.confirm_select(ConfirmSelectOptions::default())).await??;
    for tier in &*used {
        timeout(TIMEOUT, tier.declare(channel)).await??;
    }
    rabbitmq.set(&rabbitmq.publishing, true);
    *failing &= !shared.unsent.lock().is_empty();
    while channel.status().connected() {
        let (closing, started) = (shared.closing.is_cancelled(), tokio::time::Instant::now());
        let unsent = std::mem::take(&mut *shared.unsent.lock());
        if !unsent.is_empty() {
            let published =
                timeout(TIMEOUT, publish(channel, &unsent, used)).await.unwrap_or_else(|late| Err(late.into()));
            published.inspect_err(|_| shared.unsent.lock().restore(unsent))?;
            *failing = false;
            shared.closing.run_until_cancelled(sleep_until(started + GATHER)).await;
        }
        if closing {
            return Ok(());
        }
        shared.closing.run_until_cancelled(timeout(CHECK_CONNECTION, shared.some_unsent.notified())).await;
    }
    Err(Error::Closed)
}

async fn publish(channel: &Channel, unsent: &Unsent, used: &mut BTreeSet<Tier>) -> Result<(), Error> {
    // Declaring takes a while, and the wait may move a wake-up to another tier.
    let tiers = loop {
        let tiers = unsent.by_tier();
        let Some(new) = tiers.keys().find(|&&tier| tier != Tier::READY && !used.contains(&tier)) else { break tiers };
        new.declare(channel).await?;
        used.insert(*new);
    };
    let messages =
        tiers.iter().flat_map(|(tier, all)| all.chunks(MOST_IN_A_MESSAGE).map(|some| (*tier, some.to_vec())));
    send(channel, messages.collect()).await
}

/// Publishes each list as one message, and waits until RabbitMQ has taken them all.
pub(crate) async fn send(channel: &Channel, messages: Vec<(Tier, Vec<WakeUp>)>) -> Result<(), Error> {
    let mut confirms = Vec::new();
    for (tier, wake_ups) in messages {
        // Without `mandatory`, a message for a deleted queue is confirmed and lost.
        let options = BasicPublishOptions { mandatory: true, ..BasicPublishOptions::default() };
        let properties = BasicProperties::default().with_delivery_mode(2).with_content_type("application/json".into());
        let body = message::encode(wake_ups);
        confirms
            .push(channel.basic_publish("".into(), tier.queue().into(), options, body.as_bytes(), properties).await?);
    }
    for confirm in confirms {
        if !matches!(confirm.await?, Confirmation::Ack(None)) {
            return Err(Error::NotTaken);
        }
    }
    Ok(())
}
