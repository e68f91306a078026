//! The one-sender rule: session advisory locks, taken in batches on a connection that does nothing else.

mod round;
mod session;

use std::ops::Range;
use std::sync::Arc;

use round::{Keys, Request};
use session::Session;
use tokio::sync::{mpsc, oneshot};

use crate::{Clock, Database, Error, TIMEOUT};

/// One lock session. It connects when first used, and again whenever it is lost.
#[derive(Clone)]
pub struct Locks {
    requests: mpsc::UnboundedSender<Request>,
}

/// Dropping it frees the lock within a few milliseconds.
pub struct Lock {
    key: i64,
    session: Arc<Session>,
    /// Keeps the session open for as long as the lock is held.
    locks: Locks,
    /// Another lock that is held and freed with this one.
    joined: Option<Box<Lock>>,
}

impl Locks {
    /// `setup` is SQL for each new connection.
    pub fn start(database: Arc<Database>, clock: Arc<Clock>, setup: String) -> Self {
        let (requests, inbox) = mpsc::unbounded_channel();
        tokio::spawn(session::keep(database, clock, setup, inbox));
        Self { requests }
    }

    /// Up to `most` of these locks, in order, passing over those that anyone holds, this process included. Calls that
    /// are made at the same time share one statement.
    pub async fn try_lock(&self, keys: Vec<i64>, most: usize) -> Result<Vec<Lock>, Error> {
        self.request(Keys::InOrder(keys), most).await
    }

    /// Up to `most` locks of a range, at a cost that does not depend on its length. Only some keys of a long range are
    /// tried, so a call may miss the last few that are free.
    pub async fn try_lock_any(&self, keys: Range<i64>, most: usize) -> Result<Vec<Lock>, Error> {
        self.request(Keys::AnyOf(keys), most).await
    }

    async fn request(&self, keys: Keys, most: usize) -> Result<Vec<Lock>, Error> {
        let (reply, answer) = oneshot::channel();
        self.requests.send(Request { keys, most, reply, locks: self.clone() }).map_err(|_| Error::NoLockSession)?;
        tokio::time::timeout(TIMEOUT, answer).await?.map_err(|_| Error::NoLockSession)
    }

    /// Ends when every lock that was dropped is free for other processes. It fails if the session cannot take locks.
    pub async fn flush(&self) -> Result<(), Error> {
        self.try_lock(Vec::new(), 0).await.map(drop)
    }
}

impl Lock {
    pub fn key(&self) -> i64 {
        self.key
    }

    pub fn join(&mut self, other: Self) {
        self.joined = Some(Box::new(other));
    }

    /// False also in a process that has just thawed, before its session has had a turn to notice.
    pub fn is_held(&self) -> bool {
        self.session.is_alive()
    }

    /// Ends when another process could take the lock.
    pub async fn lost(&self) {
        self.session.lost.cancelled().await;
    }

    /// Frees the lock, and waits until other processes can see that.
    pub async fn release(self) {
        let (locks, held) = (self.locks.clone(), self.is_held());
        drop(self);
        if held {
            // A session that fails has freed its locks too.
            let _ = locks.flush().await;
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.session.free(self.key);
    }
}
