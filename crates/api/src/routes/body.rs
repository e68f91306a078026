//! Reading a request's body, within a size and a time.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use http::HeaderMap;
use http::header::EXPECT;
use http_body_util::BodyExt;
use tokio::time::timeout;

use crate::{Error, Fault};

const ARRIVAL: Duration = Duration::from_secs(30);
const LINGER: Duration = Duration::from_secs(5);

pub(crate) struct RequestBody {
    /// What is still unread.
    rest: Body,
    /// The client sends nothing until it is asked to.
    is_waiting: bool,
}

impl RequestBody {
    pub fn new(headers: &HeaderMap, body: Body) -> Self {
        Self { rest: body, is_waiting: headers.contains_key(EXPECT) }
    }

    /// The most that it can take up. It is refused here if `Content-Length` is past the limit.
    pub fn size_within(&self, limit: usize, too_large: impl Fn() -> Error) -> Result<usize, Error> {
        match self.rest.size_hint().exact().map(usize::try_from) {
            None => Ok(limit),
            Some(Ok(size)) if size <= limit => Ok(size),
            Some(_) => Err(too_large()),
        }
    }

    pub async fn read(&mut self, limit: usize, too_large: impl Fn() -> Error) -> Result<Vec<u8>, Error> {
        self.size_within(limit, &too_large)?;
        let mut bytes = Vec::with_capacity(self.rest.size_hint().lower() as usize);
        self.is_waiting = false;
        let read = async {
            while let Some(frame) = self.rest.frame().await {
                let frame = frame.map_err(|_| Error::invalid("body", "was cut short", "chegou incompleto"))?;
                let data = frame.data_ref().map_or(&[][..], |data| data);
                if bytes.len() + data.len() > limit {
                    return Err(too_large());
                }
                bytes.extend_from_slice(data);
            }
            Ok(())
        };
        timeout(ARRIVAL, read).await.map_err(|_| Fault::SlowBody.with(&[&ARRIVAL.as_secs()]))??;
        self.rest = Body::empty();
        Ok(bytes)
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
