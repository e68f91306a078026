//! The memory that the bodies of publishes may take. Small ones have a share of their own, so that they never wait
//! behind large ones.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::PublishError;

const FOR_SMALL: usize = 8 << 20;
/// The largest batch, and then some.
const FOR_LARGE: usize = 20 << 20;
const WAIT: Duration = Duration::from_secs(4);

pub(crate) struct Budget {
    small: Arc<Semaphore>,
    large: Arc<Semaphore>,
}

/// Memory for one request's body.
pub struct BodyRoom {
    _permit: OwnedSemaphorePermit,
}

impl BodyRoom {
    /// The most bytes that a body may have, and never wait behind large ones.
    pub const SMALL: usize = 16 << 10;
}

impl Budget {
    pub fn new() -> Self {
        Self { small: Arc::new(Semaphore::new(FOR_SMALL)), large: Arc::new(Semaphore::new(FOR_LARGE)) }
    }

    pub async fn take(&self, bytes: usize) -> Result<BodyRoom, PublishError> {
        let share = if bytes <= BodyRoom::SMALL { &self.small } else { &self.large };
        // A request takes some memory however short its body is.
        let permit = share.clone().acquire_many_owned(bytes.clamp(2 << 10, FOR_LARGE) as u32);
        match tokio::time::timeout(WAIT, permit).await {
            Ok(Ok(permit)) => Ok(BodyRoom { _permit: permit }),
            _ => Err(PublishError::Busy),
        }
    }
}
