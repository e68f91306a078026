//! The one-sender rule: session advisory locks, taken in batches on a connection that does nothing else.

mod claim;
mod session;

use std::sync::Arc;

pub use claim::{Claim, Claimed, Haul, QueueCursor};
use session::{Request, Session};
use tokio::sync::{mpsc, oneshot};

use crate::{Error, PATIENCE, Store};

/// One lock session. It connects when first used, and again whenever it is lost.
#[derive(Clone)]
pub struct Locks {
    requests: mpsc::UnboundedSender<(Request, Locks)>,
}

/// Dropping it frees the lock within a few milliseconds.
pub struct Lock {
    key: i64,
    session: Arc<Session>,
    /// Keeps the session open for as long as the lock is held.
    locks: Locks,
}

impl Store {
    pub fn lock_session(&self) -> Locks {
        let (requests, inbox) = mpsc::unbounded_channel();
        tokio::spawn(session::keep(self.database.clone(), inbox));
        Locks { requests }
    }
}

impl Locks {
    /// Up to `most` of these locks, in order, passing over those that anyone holds, this process included.
    pub async fn try_lock(&self, keys: Vec<i64>, most: usize) -> Result<Vec<Lock>, Error> {
        self.ask(|reply| Request::Lock { keys, most, reply }).await
    }

    /// Locks due webhooks of many endpoints in one statement. An endpoint that is disabled or gone gives no haul.
    pub async fn claim(&self, claims: Vec<Claim>) -> Result<Vec<Haul>, Error> {
        self.ask(|reply| Request::Claim { claims, reply }).await
    }

    async fn ask<T>(&self, request: impl FnOnce(oneshot::Sender<T>) -> Request) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        self.requests.send((request(reply), self.clone())).map_err(|_| Error::NoLockSession)?;
        tokio::time::timeout(PATIENCE, answer).await?.map_err(|_| Error::NoLockSession)
    }
}

impl Lock {
    pub fn key(&self) -> i64 {
        self.key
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
            let _ = locks.try_lock(Vec::new(), 0).await;
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.session.free(self.key);
    }
}
