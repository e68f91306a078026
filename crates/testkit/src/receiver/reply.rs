//! What the receiver does with a request.

use std::time::Duration;

use bytes::Bytes;
use tokio::sync::watch;

#[derive(Clone, Debug)]
pub struct Reply {
    pub(super) delay: Duration,
    pub(super) gate: Option<Gate>,
    pub(super) kind: Kind,
    status: u16,
    headers: String,
    body: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Whole,
    Raw,
    Endless,
    Stalled,
}

impl From<u16> for Reply {
    fn from(status: u16) -> Self {
        Self::status(status)
    }
}

impl Reply {
    pub fn status(status: u16) -> Self {
        Self {
            delay: Duration::ZERO,
            gate: None,
            kind: Kind::Whole,
            status,
            headers: String::new(),
            body: Bytes::new(),
        }
    }

    /// Never answers.
    pub fn hang() -> Self {
        Self::status(200).behind(&Gate::closed())
    }

    /// Writes these bytes in place of a response, and closes the connection. With none, it just hangs up.
    pub fn raw(bytes: impl Into<Bytes>) -> Self {
        Self { kind: Kind::Raw, ..Self::status(0).body(bytes) }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.extend([name, ": ", value, "\r\n"]);
        self
    }

    pub fn body(self, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// The body goes on, a little at a time, until the sender hangs up.
    pub fn endless(self) -> Self {
        Self { kind: Kind::Endless, ..self }
    }

    /// The body starts, and then nothing more comes.
    pub fn stalled(self) -> Self {
        Self { kind: Kind::Stalled, ..self }
    }

    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Answers only once the gate is open.
    pub fn behind(self, gate: &Gate) -> Self {
        Self { gate: Some(gate.clone()), ..self }
    }

    pub(super) fn bytes(&self) -> Vec<u8> {
        let Self { status, headers, body, .. } = self;
        let head = match self.kind {
            Kind::Raw => String::new(),
            Kind::Whole => format!("HTTP/1.1 {status} Scripted\r\n{headers}content-length: {}\r\n\r\n", body.len()),
            Kind::Endless | Kind::Stalled => {
                format!("HTTP/1.1 {status} Scripted\r\n{headers}connection: close\r\n\r\n")
            }
        };
        [head.as_bytes(), body].concat()
    }
}

/// Holds attempts under way for as long as a test needs.
#[derive(Clone, Debug)]
pub struct Gate(watch::Sender<bool>);

impl Gate {
    pub fn closed() -> Self {
        Self(watch::Sender::new(false))
    }

    /// Lets through those that wait, and all later ones.
    pub fn open(&self) {
        self.0.send_replace(true);
    }

    pub(super) async fn opened(&self) {
        let _ = self.0.subscribe().wait_for(|open| *open).await;
    }
}
