//! One connection to one address.

use std::future::poll_fn;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::broadcast;
use tokio::task::JoinHandle;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::{AsyncMessage, Client, Config, Connection, NoTls, Socket};

use super::handshake::OneHandshake;
use super::tls::Way;
use crate::Error;

/// A client, and the task that has its socket.
pub type Opened = (Client, JoinHandle<()>);

/// Tries the next way only if the server turned down the last one's encryption, or its lack of it.
pub(super) async fn dial(
    config: &Config,
    ways: &[Way],
    notifications: &broadcast::Sender<String>,
) -> Result<Opened, Error> {
    let mut refusals: Vec<Error> = Vec::new();
    for way in ways {
        let error = match dial_by(config, way, notifications.clone()).await {
            Ok(opened) => return Ok(opened),
            Err(error) => error,
        };
        if !error.is(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION) && !error.is_about_tls() {
            return Err(error);
        }
        refusals.push(error);
    }
    refusals.dedup_by_key(|error| error.to_string());
    let all = refusals.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ");
    match refusals.pop() {
        Some(only) if refusals.is_empty() => Err(only),
        Some(last) if !last.is_unavailable() => Err(Error::Unfit(all)),
        _ => Err(Error::Unreachable(all)),
    }
}

async fn dial_by(config: &Config, way: &Way, notifications: broadcast::Sender<String>) -> Result<Opened, Error> {
    Ok(match way {
        Way::Plain => {
            let mut config = config.clone();
            config.ssl_mode(SslMode::Disable);
            start(config.connect(NoTls).await?, notifications)
        }
        Way::Encrypted(libpq) => {
            let libpq = libpq.clone();
            let handshake = tokio::task::spawn_blocking(move || libpq.handshake()).await.map_err(|_| Error::Busy)?;
            // The files were sound at the start, so they may be in the middle of a renewal.
            let handshake = handshake.map_err(|error| Error::Unreachable(error.to_string()))?;
            start(config.connect(OneHandshake(Some(handshake))).await?, notifications)
        }
    })
}

fn start<Tls>(
    (client, mut connection): (Client, Connection<Socket, Tls>),
    notifications: broadcast::Sender<String>,
) -> Opened
where
    Tls: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    // Whoever uses the client hears of an error.
    let task = tokio::spawn(async move {
        while let Some(Ok(message)) = poll_fn(|context| connection.poll_message(context)).await {
            if let AsyncMessage::Notification(notification) = &message {
                let _ = notifications.send(notification.payload().to_owned());
            }
            // Somebody cancelled a commit's wait for its standby. Postgres warns of that, and then reports success,
            // which nobody must hear: a failover would lose the commit.
            if matches!(message, AsyncMessage::Notice(notice) if notice.routine() == Some("SyncRepWaitForLSN")) {
                return tracing::warn!("a commit's wait for a synchronous standby was cancelled; it counts as failed");
            }
        }
    });
    (client, task)
}
