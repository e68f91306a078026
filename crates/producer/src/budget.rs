//! The memory that the bodies of publishes may take. Small ones have a share of their own, so that they never wait
//! behind large ones.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::PublishError;

const SMALL_BODY: usize = 16 << 10;
const FOR_SMALL: usize = 8 << 20;
/// The largest batch, and then some.
const FOR_LARGE: usize = 20 << 20;
const WAIT: Duration = Duration::from_secs(4);

pub(crate) struct Budget {
    small: Arc<Semaphore>,
    large: Arc<Semaphore>,
}

/// Memory for one request's body.
pub struct Room {
    _permit: OwnedSemaphorePermit,
}

impl Budget {
    pub fn new() -> Self {
        Self { small: Arc::new(Semaphore::new(FOR_SMALL)), large: Arc::new(Semaphore::new(FOR_LARGE)) }
    }

    pub async fn take(&self, bytes: usize) -> Result<Room, PublishError> {
        let share = if bytes <= SMALL_BODY { &self.small } else { &self.large };
        // A request takes some memory however short its body is.
        let permit = share.clone().acquire_many_owned(bytes.clamp(2 << 10, FOR_LARGE) as u32);
        match tokio::time::timeout(WAIT, permit).await {
            Ok(Ok(permit)) => Ok(Room { _permit: permit }),
            _ => Err(PublishError::Busy),
        }
    }
}
