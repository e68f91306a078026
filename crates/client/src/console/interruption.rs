//! Ctrl-C and `SIGTERM`, for the commands that have something to say before they end.

use std::io;

use tokio::signal::unix::{SignalKind, signal};

/// From this call on, neither signal ends the process. The future ends when one comes.
pub fn catch() -> io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
