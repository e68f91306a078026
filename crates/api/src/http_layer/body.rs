//! Reading a request's body, within a size and a time.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use http::HeaderMap;
use http::header::EXPECT;
use http_body_util::BodyExt;
use tokio::time::{Instant, timeout, timeout_at};

use crate::{Error, Fault};

const ARRIVAL: Duration = Duration::from_secs(30);
const LINGER: Duration = Duration::from_secs(5);

pub(crate) struct RequestBody {
    bytes: Vec<u8>,
    /// Its `Content-Length`.
    size: Option<u64>,
    deadline: Option<Instant>,
    /// What is still unread.
    rest: Body,
    /// The client sends nothing until it is asked to.
    is_waiting: bool,
}

impl RequestBody {
    pub fn new(headers: &HeaderMap, body: Body) -> Self {
        let (size, is_waiting) = (body.size_hint().exact(), headers.contains_key(EXPECT));
        Self { bytes: Vec::new(), size, deadline: None, rest: body, is_waiting }
    }

    /// Its `Content-Length`, if it has one. It is refused here if that is past the limit.
    pub fn size_within(&self, limit: usize, too_large: impl Fn() -> Error) -> Result<Option<usize>, Error> {
        match self.size.map(usize::try_from) {
            None => Ok(None),
            Some(Ok(size)) if size <= limit => Ok(Some(size)),
            Some(_) => Err(too_large()),
        }
    }

    /// How many bytes have arrived.
    pub fn received(&self) -> usize {
        self.bytes.len()
    }

    /// Allocates once for a body that is known to have this size.
    pub fn reserve(&mut self, size: usize) {
        self.bytes.reserve_exact(size.saturating_sub(self.received()));
    }

    pub async fn read(&mut self, limit: usize, too_large: impl Fn() -> Error) -> Result<Vec<u8>, Error> {
        self.reserve(self.size_within(limit, &too_large)?.unwrap_or_default());
        if self.ends_within(limit).await? { Ok(std::mem::take(&mut self.bytes)) } else { Err(too_large()) }
    }

    /// Reads on until the body ends, or is past `size`.
    pub async fn ends_within(&mut self, size: usize) -> Result<bool, Error> {
        while self.received() <= size {
            if !self.read_more().await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Waits for the next bytes. False if the body has ended.
    pub async fn read_more(&mut self) -> Result<bool, Error> {
        self.is_waiting = false;
        let deadline = *self.deadline.get_or_insert_with(|| Instant::now() + ARRIVAL);
        let frame = timeout_at(deadline, self.rest.frame()).await;
        let Some(frame) = frame.map_err(|_| Fault::SlowBody.with(&[&ARRIVAL.as_secs()]))? else {
            self.rest = Body::empty();
            return Ok(false);
        };
        let frame = frame.map_err(|_| Error::invalid("body", "was cut short", "chegou incompleto"))?;
        self.bytes.extend_from_slice(frame.data_ref().map_or(&[][..], |data| data));
        Ok(true)
    }
}

/// Closing a socket that has unread bytes resets it, and a client that is still writing then never sees the refusal.
/// So the rest of a refused body is read, for a short while, and thrown away.
impl Drop for RequestBody {
    fn drop(&mut self) {
        if self.is_waiting || self.rest.is_end_stream() {
            return;
        }
        let mut rest = std::mem::take(&mut self.rest);
        tokio::spawn(timeout(LINGER, async move { while let Some(Ok(_)) = rest.frame().await {} }));
    }
}
