//! The task that owns a lock session's connection, and knows which locks it holds.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tokio_postgres::Statement;
use tokio_util::sync::CancellationToken;

use super::round::{self, Keys, Request};
use super::{Lock, Locks};
use crate::clock::Clock;
use crate::database::{Dedicated, LISTEN};
use crate::{Database, Error};

const HEARTBEAT: Duration = Duration::from_millis(500);
/// After this much silence the requests are aborted, well before the server frees their locks.
const SILENCE: Duration = Duration::from_secs(3);
const SERVER_FREES_LOCKS: &str = "SET idle_session_timeout = '15s'; SET tcp_user_timeout = '15s';";
/// How long an unlock that nobody waits for lingers, so that others share its statement: when few locks are held, and
/// when more than [`MANY_LOCKS`] are.
const UNLOCK_LINGER: [Duration; 2] = [Duration::from_millis(2), Duration::from_millis(10)];
const MANY_LOCKS: usize = 64;
const RECONNECT_PAUSE: Duration = Duration::from_millis(250);

/// The server may never have heard that our last session closed. Its attempts are aborted, so its locks can go now.
/// It is known by a lock of its own, since a pooler may have handed its backend to somebody else.
const END_EARLIER_SESSIONS: &str = "
    SELECT pg_terminate_backend(pid) FROM pg_locks
    WHERE locktype = 'advisory' AND (classid, objid, objsubid) = ($1::int::oid, $2::int::oid, 2) AND pid <> pg_backend_pid()";

type Inbox = mpsc::UnboundedReceiver<Request>;

/// What the locks of one connection share.
pub(super) struct Session {
    pub lost: CancellationToken,
    /// When the last statement that was answered was sent.
    heard_at: Mutex<Instant>,
    freed: Mutex<Vec<i64>>,
    some_freed: Notify,
}

impl Session {
    pub fn is_alive(&self) -> bool {
        !self.lost.is_cancelled() && self.heard_at.lock().elapsed() < SILENCE
    }

    pub fn free(&self, key: i64) {
        let mut freed = self.freed.lock();
        freed.push(key);
        if freed.len() == 1 {
            self.some_freed.notify_one();
        }
    }
}

pub(super) async fn keep(database: Arc<Database>, clock: Arc<Clock>, setup: String, mut inbox: Inbox) {
    let mut waiting = Vec::from_iter(inbox.recv().await);
    let (name, mut last_logged) = ([(); 2].map(|()| rand::random_range(0..i32::MAX)), None);
    while !inbox.is_closed() {
        match Holder::connect(&database, &setup, name).await {
            Ok(mut holder) => {
                last_logged = None;
                // Any error ends the session: a statement that failed halfway may hold locks that it never reported.
                if let Err(error) = holder.serve(std::mem::take(&mut waiting), &mut inbox, &database, &clock).await {
                    tracing::warn!(%error, locks = holder.held.len(), "lost the lock session; its attempts are aborted");
                    drop(holder);
                    // A server that refuses every lock must not get a flood of connections.
                    sleep(RECONNECT_PAUSE / 5).await;
                }
            }
            Err(error) => {
                if last_logged.replace(error.to_string()) != last_logged {
                    tracing::warn!(%error, "cannot open the lock session; trying again");
                }
                // Dropping a request tells its caller that there is no session.
                waiting.clear();
                while inbox.try_recv().is_ok() {}
                sleep(RECONNECT_PAUSE).await;
            }
        }
    }
}

struct Holder {
    db: Dedicated,
    free_then_lock: Statement,
    session: Arc<Session>,
    held: HashSet<i64>,
}

impl Holder {
    /// All the sessions that one task opens have the same `name`.
    async fn connect(database: &Database, setup: &str, [high, low]: [i32; 2]) -> Result<Self, Error> {
        let db = database.connect("locks").await?;
        let set_up = async {
            let named = format!("SELECT pg_advisory_lock_shared({high}, {low})");
            db.client.batch_execute(&[setup, SERVER_FREES_LOCKS, &named].concat()).await?;
            // Where that is not allowed, the locks go when the session times out.
            let _ = db.client.execute(END_EARLIER_SESSIONS, &[&high, &low]).await;
            db.client.prepare(round::FREE_THEN_LOCK).await
        };
        let free_then_lock = timeout(SILENCE, set_up).await??;
        let session = Arc::new(Session {
            lost: CancellationToken::new(),
            heard_at: Mutex::new(Instant::now()),
            freed: Mutex::default(),
            some_freed: Notify::new(),
        });
        Ok(Self { db, free_then_lock, session, held: HashSet::new() })
    }

    async fn serve(
        &mut self,
        mut requests: Vec<Request>,
        inbox: &mut Inbox,
        database: &Database,
        clock: &Clock,
    ) -> Result<(), Error> {
        let mut listens = false;
        loop {
            if !self.session.is_alive() {
                return Err(Error::TimedOut);
            }
            let (sent_at, deadline) = (Instant::now(), *self.session.heard_at.lock() + SILENCE);
            if !listens && database.wants_notifications() {
                listens = true;
                // The locks matter more: without notifications, work is only found a little later.
                if let Err(error) = timeout_at(deadline, self.db.client.batch_execute(LISTEN)).await? {
                    tracing::warn!(%error, "cannot listen for wake-ups through Postgres");
                }
            }
            timeout_at(deadline, self.answer(std::mem::take(&mut requests), clock)).await??;
            *self.session.heard_at.lock() = sent_at;
            let some_freed = async {
                while self.session.freed.lock().is_empty() {
                    self.session.some_freed.notified().await;
                }
                sleep(UNLOCK_LINGER[usize::from(self.held.len() > MANY_LOCKS)]).await;
            };
            tokio::select! {
                biased;
                _ = &mut self.db.closed => return Err(Error::NoLockSession),
                received = inbox.recv_many(&mut requests, usize::MAX) => if received == 0 { return Ok(()) },
                () = some_freed => {}
                () = sleep_until(sent_at + HEARTBEAT) => {}
            }
        }
    }

    /// With no request and nothing to free, this is the heartbeat.
    async fn answer(&mut self, mut requests: Vec<Request>, clock: &Clock) -> Result<(), Error> {
        requests.retain(|request| !request.reply.is_closed());
        let freed = std::mem::take(&mut *self.session.freed.lock());
        freed.iter().for_each(|key| _ = self.held.remove(key));
        let asked_at = Instant::now();
        let answer = round::run(&self.db.client, &self.free_then_lock, &freed, &requests, &self.held).await?;
        clock.set(answer.now, asked_at);
        self.held.extend(&answer.taken);
        let mut taken: BTreeSet<i64> = answer.taken.into_iter().collect();
        for Request { keys, most, reply, locks } in requests {
            let keys = match keys {
                Keys::InOrder(keys) => keys,
                Keys::AnyOf(range) => taken.range(range).take(most).copied().collect(),
            };
            let own = keys.into_iter().filter(|key| taken.remove(key)).take(most);
            drop(reply.send(own.map(|key| self.hold(key, &locks)).collect()));
        }
        taken.into_iter().for_each(|unwanted| self.session.free(unwanted));
        Ok(())
    }

    fn hold(&self, key: i64, locks: &Locks) -> Lock {
        Lock { key, session: self.session.clone(), locks: locks.clone(), joined: None }
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        self.session.lost.cancel();
    }
}
