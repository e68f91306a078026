//! The loop that consumes the ready queue. It has a connection of its own, which an alarm does not block.

use carteiro_core::WakeUp;
use futures_util::StreamExt;
use lapin::options::{BasicAckOptions, BasicConsumeOptions, BasicQosOptions};
use lapin::types::FieldTable;
use lapin::{Channel, Consumer};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::RabbitMq;
use super::server::{Error, RECONNECT_PAUSE, TIMEOUT};
use crate::message;
use crate::topology::Tier;

const PREFETCH: u16 = 32;

pub(crate) async fn run(rabbitmq: &RabbitMq, worker: impl Fn(WakeUp), stop: &CancellationToken) {
    rabbitmq.set(&rabbitmq.consuming, false);
    while let Some(connected) = stop.run_until_cancelled(rabbitmq.server.connect("consumer")).await {
        // The publisher's loop tells of a broker that cannot be reached.
        if let Ok(link) = connected {
            if let Some(Err(error)) = stop.run_until_cancelled(consume(rabbitmq, &link.channel, &worker)).await {
                tracing::warn!(%error, "stopped consuming wake-ups; connecting again");
            }
            rabbitmq.set(&rabbitmq.consuming, false);
            // Closing gives back the messages that were fetched and not yet handled.
            link.close().await;
        }
        stop.run_until_cancelled(sleep(RECONNECT_PAUSE)).await;
    }
}

async fn consume(rabbitmq: &RabbitMq, channel: &Channel, worker: &impl Fn(WakeUp)) -> Result<(), Error> {
    let mut deliveries = timeout(TIMEOUT, subscribe(channel)).await??;
    rabbitmq.set(&rabbitmq.consuming, true);
    while let Some(delivery) = deliveries.next().await {
        let delivery = delivery?;
        message::decode(&delivery.data).into_iter().for_each(worker);
        timeout(TIMEOUT, delivery.ack(BasicAckOptions::default())).await??;
    }
    Err(Error::Closed)
}

async fn subscribe(channel: &Channel) -> lapin::Result<Consumer> {
    channel.basic_qos(PREFETCH, BasicQosOptions::default()).await?;
    channel
        .basic_consume(Tier::READY.queue().into(), "".into(), BasicConsumeOptions::default(), FieldTable::default())
        .await
}
