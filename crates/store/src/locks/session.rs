//! The task that owns a lock session's connection, and knows which locks it holds.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_postgres::{Client, Statement};
use tokio_util::sync::CancellationToken;

use super::{Claim, Haul, Lock, Locks, claim};
use crate::database::Dedicated;
use crate::{Database, EVERY_SESSION, Error, INDEX_LOOK_UPS_ONLY};

const HEARTBEAT: Duration = Duration::from_millis(500);
/// After this much silence the requests are aborted, well before the server frees their locks.
const SILENCE: Duration = Duration::from_secs(3);
const SERVER_FREES_LOCKS: &str = "SET idle_session_timeout = '15s'; SET tcp_user_timeout = '15s';";
/// How long an unlock that nobody waits for lingers, so that others share its statement.
const UNLOCK_LINGER: Duration = Duration::from_millis(2);
const RECONNECT_PAUSE: Duration = Duration::from_millis(250);

/// `OFFSET 0` keeps the rows in order and unlocked until `LIMIT` asks for each.
const FREE_THEN_LOCK: &str = "
    SELECT (SELECT count(pg_advisory_unlock(key)) FROM unnest($1::bigint[]) key),
           ARRAY(SELECT key FROM (SELECT unnest($2::bigint[]) AS key OFFSET 0) wanted
                 WHERE carteiro.try_lock(key) LIMIT $3)";

pub(super) enum Request {
    Lock { keys: Vec<i64>, most: usize, reply: oneshot::Sender<Vec<Lock>> },
    Claim { claims: Vec<Claim>, reply: oneshot::Sender<Vec<Haul>> },
}

type Inbox = mpsc::UnboundedReceiver<(Request, Locks)>;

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
        self.freed.lock().push(key);
        self.some_freed.notify_one();
    }
}

#[derive(Clone, Copy)]
struct Backend {
    pid: i32,
    started_at: DateTime<Utc>,
}

struct Connection {
    db: Dedicated,
    backend: Backend,
    free_then_lock: Statement,
    claim: Statement,
}

pub(super) async fn keep(database: Arc<Database>, mut inbox: Inbox) {
    let Some(first) = inbox.recv().await else { return };
    let (mut waiting, mut previous, mut last_logged) = (Some(first), None, None);
    while !inbox.is_closed() {
        let connection = match timeout(SILENCE, connect(&database, previous)).await.unwrap_or(Err(Error::TimedOut)) {
            Ok(connection) => connection,
            Err(error) => {
                let cause = Some(error.to_string());
                if cause != last_logged {
                    last_logged = cause;
                    tracing::warn!(%error, "cannot open the lock session; trying again");
                }
                // Dropping a request tells its caller that there is no session.
                waiting = None;
                while inbox.try_recv().is_ok() {}
                sleep(RECONNECT_PAUSE).await;
                continue;
            }
        };
        (previous, last_logged) = (Some(connection.backend), None);
        let session = Arc::new(Session {
            lost: CancellationToken::new(),
            heard_at: Mutex::new(Instant::now()),
            freed: Mutex::default(),
            some_freed: Notify::new(),
        });
        let mut holder = Holder { connection, session, held: HashSet::new() };
        // Any error ends the session: a statement that failed halfway may hold locks that it never reported.
        let ended = holder.serve(waiting.take(), &mut inbox).await;
        holder.session.lost.cancel();
        if let Err(error) = ended {
            tracing::warn!(%error, locks = holder.held.len(), "lost the lock session; its attempts are aborted");
        }
    }
}

async fn connect(database: &Database, previous: Option<Backend>) -> Result<Connection, Error> {
    let db = database.connect("locks").await?;
    db.client.batch_execute(&[EVERY_SESSION, INDEX_LOOK_UPS_ONLY, SERVER_FREES_LOCKS].concat()).await?;
    if let Some(previous) = previous {
        end_backend(&db.client, previous).await;
    }
    let own = "SELECT pid, backend_start FROM pg_stat_activity WHERE pid = pg_backend_pid()";
    let row = db.client.query_one(own, &[]).await?;
    Ok(Connection {
        backend: Backend { pid: row.try_get(0)?, started_at: row.try_get(1)? },
        free_then_lock: db.client.prepare(FREE_THEN_LOCK).await?,
        claim: db.client.prepare(claim::STATEMENT).await?,
        db,
    })
}

/// The server may never have heard that our last session closed. Its attempts are aborted, so its locks can go now.
/// Where that is not allowed, they go when it times out. A backend that is still busy is not ours: a pooler in session
/// mode has handed it on.
async fn end_backend(client: &Client, backend: Backend) {
    let end = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
               WHERE pid = $1 AND backend_start = $2 AND pid <> pg_backend_pid() AND query LIKE '%carteiro.try_lock%'
                 AND state_change < now() - interval '1 second'";
    let _ = client.execute(end, &[&backend.pid, &backend.started_at]).await;
}

struct Holder {
    connection: Connection,
    session: Arc<Session>,
    /// Postgres would grant these to the session a second time.
    held: HashSet<i64>,
}

impl Holder {
    async fn serve(&mut self, mut next: Option<(Request, Locks)>, inbox: &mut Inbox) -> Result<(), Error> {
        loop {
            if !self.session.is_alive() {
                return Err(Error::TimedOut);
            }
            let (sent_at, deadline) = (Instant::now(), *self.session.heard_at.lock() + SILENCE);
            timeout_at(deadline, self.answer(next)).await??;
            *self.session.heard_at.lock() = sent_at;
            next = tokio::select! {
                biased;
                _ = &mut self.connection.db.closed => return Err(Error::NoLockSession),
                request = inbox.recv() => match request {
                    None => return Ok(()),
                    request => request,
                },
                () = async { self.session.some_freed.notified().await; sleep(UNLOCK_LINGER).await } => None,
                () = sleep(HEARTBEAT) => None,
            };
        }
    }

    /// Every round frees what was dropped. With no request, that is also the heartbeat.
    async fn answer(&mut self, request: Option<(Request, Locks)>) -> Result<(), Error> {
        let freed = std::mem::take(&mut *self.session.freed.lock());
        freed.iter().for_each(|key| _ = self.held.remove(key));
        match request {
            None => drop(self.free_then_lock(&freed, Vec::new(), 0).await?),
            Some((Request::Lock { keys, most, reply }, locks)) => {
                let taken = self.free_then_lock(&freed, keys, most).await?;
                drop(reply.send(taken.into_iter().map(|key| self.hold(key, &locks)).collect()));
            }
            Some((Request::Claim { claims, reply }, locks)) => {
                if !freed.is_empty() {
                    self.free_then_lock(&freed, Vec::new(), 0).await?;
                }
                let Connection { db, claim: statement, .. } = &self.connection;
                let rows = claim::run(&db.client, statement, &claims, &self.held).await?;
                drop(reply.send(claim::hauls(&rows, |key| self.hold(key, &locks))?));
            }
        }
        Ok(())
    }

    async fn free_then_lock(&mut self, freed: &[i64], mut keys: Vec<i64>, most: usize) -> Result<Vec<i64>, Error> {
        keys.retain(|key| !self.held.contains(key));
        let Connection { db, free_then_lock, .. } = &self.connection;
        let row = db.client.query_one(free_then_lock, &[&freed, &keys, &(most as i64)]).await?;
        Ok(row.try_get(1)?)
    }

    fn hold(&mut self, key: i64, locks: &Locks) -> Lock {
        self.held.insert(key);
        Lock { key, session: self.session.clone(), locks: locks.clone() }
    }
}
