//! Pooled connections, on which nothing waits without a deadline.

mod connector;

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::{Hook, HookError, Manager, ManagerConfig, Object, PoolError, QueueMode};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Config, Row};

use self::connector::Connector;
use crate::clock::Clock;
use crate::{Database, Error};

pub type Params<'a> = &'a [&'a (dyn ToSql + Sync)];

const RETRIES: usize = 3;
/// Raised by `carteiro.without_leap`.
const CLOCK_LEAPT: &str = "40CLK";

#[derive(Clone)]
pub struct Pool {
    connections: deadpool_postgres::Pool,
    /// One for each connection in use, and for each closed one whose backend may still be there.
    places: Arc<Semaphore>,
    connector: Connector,
    time_limit: Duration,
}

impl Pool {
    /// `time_limit` covers waiting for a connection and the work on it. `setup` runs on each new connection.
    pub fn new(
        database: &Database,
        clock: &Arc<Clock>,
        name: &str,
        size: usize,
        time_limit: Duration,
        setup: String,
    ) -> Result<Self, Error> {
        let (connector, database) = (Connector::new(database, clock, name, &setup), database.clone());
        let drop_if_stale = Hook::sync_fn(move |_, connection| match database.found_again_at() {
            Some(found) if connection.created < found => Err(HookError::message("it is from before an outage")),
            _ => Ok(()),
        });
        let refresher = connector.clone();
        let refresh = Hook::async_fn(move |client, metrics| {
            let (connector, last_used) = (refresher.clone(), metrics.recycled.unwrap_or(metrics.created));
            Box::pin(async move {
                if connector.clock().is_session_outdated(last_used.into()) {
                    connector.refresh(client).await.map_err(HookError::Backend)?;
                }
                Ok(())
            })
        });
        let manager = Manager::from_connect(Config::new(), connector.clone(), ManagerConfig::default());
        let connections = deadpool_postgres::Pool::builder(manager)
            .max_size(size)
            // A connection keeps buffers as large as its largest statement, so as few as possible are used.
            .queue_mode(QueueMode::Lifo)
            .pre_recycle(drop_if_stale)
            .pre_recycle(refresh)
            .build()
            .map_err(|error| Error::Unfit(error.to_string()))?;
        Ok(Self { connections, places: Arc::new(Semaphore::new(size)), connector, time_limit })
    }

    /// The same connections, for work that needs another deadline.
    pub fn with_timeout(&self, time_limit: Duration) -> Self {
        Self { time_limit, ..self.clone() }
    }

    /// Call it before the pool is used.
    pub fn shrink_to(&self, size: usize) {
        self.places.forget_permits(self.places.available_permits().saturating_sub(size));
    }

    /// Runs `work` on one connection, again if it loses a deadlock or Postgres's clock leaps.
    /// It must not take a second connection, and must
    /// hand back the one it gets untouched by `SET`. Write it as `pool.run(|mut db| async move { … })`.
    pub async fn run<T, Work>(&self, work: impl Fn(Connection) -> Work) -> Result<T, Error>
    where
        Work: Future<Output = Result<T, Error>>,
    {
        let deadline = Instant::now() + self.time_limit;
        let mut retries = 0;
        loop {
            let connection = timeout_at(deadline, self.connection(deadline)).await??;
            match timeout_at(deadline, work(connection)).await {
                Ok(Err(error)) if error.is(&SqlState::T_R_DEADLOCK_DETECTED) && retries < RETRIES => retries += 1,
                // A newer release's migration has added a column to what a prepared statement returns.
                Ok(Err(error)) if error.is(&SqlState::FEATURE_NOT_SUPPORTED) && retries < RETRIES => {
                    self.connections.manager().statement_caches.clear();
                    retries += 1;
                }
                Ok(Err(error)) if error.is(&SqlState::from_code(CLOCK_LEAPT)) && retries < RETRIES => {
                    self.connector.clock().outdate_sessions();
                    retries += 1;
                }
                // After a failover, the idle connections lead to the old primary too.
                Ok(Err(error)) if error.is(&SqlState::READ_ONLY_SQL_TRANSACTION) => {
                    return Err(self.start_afresh(error));
                }
                Ok(result) => return result,
                // A silent network has swallowed the idle connections too, and each would cost another deadline.
                Err(_) => return Err(self.start_afresh(Error::TimedOut)),
            }
        }
    }

    pub async fn query(&self, sql: &str, params: Params<'_>) -> Result<Vec<Row>, Error> {
        self.run(|db| async move { Ok(db.query(&db.prepare_cached(sql).await?, params).await?) }).await
    }

    pub async fn query_opt(&self, sql: &str, params: Params<'_>) -> Result<Option<Row>, Error> {
        Ok(self.query(sql, params).await?.pop())
    }

    async fn connection(&self, deadline: Instant) -> Result<Connection, Error> {
        let place = self.places.clone().acquire_owned().await.map_err(|_| Error::Busy)?;
        let object = self.connections.get().await.map_err(|_| self.connector.last_error())?;
        Ok(Connection { held: Some((object, place)), deadline, database: self.connector.database().clone() })
    }

    pub fn close_idle(&self) {
        self.connections.retain(|_, _| false);
    }

    fn start_afresh(&self, error: Error) -> Error {
        self.close_idle();
        error
    }
}

/// A connection that is closed, and not pooled, if its work ran out of time.
pub struct Connection {
    held: Option<(Object, OwnedSemaphorePermit)>,
    deadline: Instant,
    database: Database,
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
        }
    }
}

impl From<PoolError> for Error {
    fn from(error: PoolError) -> Self {
        match error {
            PoolError::Backend(error) | PoolError::PostCreateHook(HookError::Backend(error)) => error.into(),
            _ => Self::TimedOut,
        }
    }
}
