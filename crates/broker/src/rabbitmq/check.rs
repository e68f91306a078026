//! Trying all that a process does with RabbitMQ. A login alone shows neither a missing permission nor an alarm.

use std::time::Duration;

use lapin::options::{BasicGetOptions, ConfirmSelectOptions};
use tokio::time::{sleep, timeout};

use super::server::{Link, TIMEOUT};
use super::{Error, Server, publisher};
use crate::SOON;
use crate::topology::Tier;

impl Server {
    /// Connects, declares queues, publishes a message that wakes no endpoint, and reads one without taking it away.
    pub async fn check(&self) -> Result<(), Error> {
        let link = self.connect("doctor").await.map_err(name_a_refusal)?;
        let alarm = async {
            while !link.connection.status().blocked() {
                sleep(Duration::from_millis(50)).await;
            }
        };
        let checked = tokio::select! {
            tried = timeout(TIMEOUT, try_out(&link)) => tried.unwrap_or_else(|late| Err(late.into())),
            () = alarm => Err(Error::Alarm),
        };
        link.close().await;
        checked.map_err(name_a_refusal)
    }
}

async fn try_out(Link { channel, .. }: &Link) -> Result<(), Error> {
    Tier::largest_within(SOON).declare(channel).await?;
    channel.confirm_select(ConfirmSelectOptions::default()).await?;
    publisher::send(channel, vec![(Tier::READY, Vec::new())]).await?;
    // Closing gives the message back, since it is not acknowledged.
    channel.basic_get(Tier::READY.queue().into(), BasicGetOptions { no_ack: false }).await?;
    Ok(())
}

fn name_a_refusal(error: Error) -> Error {
    match error {
        Error::Amqp(error) if ["ACCESS_REFUSED", "access to"].iter().all(|words| error.to_string().contains(words)) => {
            Error::Forbidden(error)
        }
        error => error,
    }
}
