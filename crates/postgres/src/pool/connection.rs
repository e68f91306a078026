//! A connection that has been taken from a pool, and what becomes of it afterwards.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use deadpool_postgres::Object;
use tokio::runtime::Handle;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::Database;

/// What a pool's admission gave. It is dropped when the work has ended in Postgres.
pub type Ticket = Arc<dyn Send + Sync>;

/// It is closed, and not pooled, if its work ran out of time.
pub struct Connection {
    pub(super) held: Option<(Object, OwnedSemaphorePermit)>,
    pub(super) tickets: Vec<Ticket>,
    pub(super) deadline: Instant,
    /// Cancelled if its work is dropped half done, as when a caller hangs up.
    pub(super) abandoned: CancellationToken,
    pub(super) database: Database,
}

#[expect(clippy::expect_used, reason = "only `drop` takes the object")]
impl Deref for Connection {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.held.as_ref().expect("not dropped").0
    }
}

#[expect(clippy::expect_used, reason = "only `drop` takes the object")]
impl DerefMut for Connection {
    fn deref_mut(&mut self) -> &mut Object {
        &mut self.held.as_mut().expect("not dropped").0
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if let Some((object, place)) = self.held.take_if(|_| Instant::now() >= self.deadline) {
            drop(Object::take(object));
            self.database.keep_place(place);
        } else if self.abandoned.is_cancelled()
            && let Ok(runtime) = Handle::try_current()
        {
            // Its statement may still be running, and the next user would wait behind that. An empty statement ends
            // when the ones before it have.
            let busy = Self {
                held: self.held.take(),
                tickets: std::mem::take(&mut self.tickets),
                deadline: self.deadline,
                abandoned: CancellationToken::new(),
                database: self.database.clone(),
            };
            runtime.spawn(async move {
                let _ = timeout_at(busy.deadline, busy.batch_execute("")).await;
            });
        }
    }
}
