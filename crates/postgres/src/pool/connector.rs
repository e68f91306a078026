//! Makes a pool's connections as every other is made, through [`Database`].

use std::sync::Arc;

use deadpool_postgres::Connect;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio_postgres::{Client, Config};
use tokio_util::task::AbortOnDropHandle;

use crate::clock::Clock;
use crate::database::Opened;
use crate::{DURABLE_COMMITS, Database, Error};

/// Only a warning tells that a commit's wait for its standby was cancelled.
const HEAR_WARNINGS: &str = "SET client_min_messages = warning;";

#[derive(Clone)]
pub(super) struct Connector(Arc<Shared>);

struct Shared {
    database: Database,
    clock: Arc<Clock>,
    purpose: String,
    setup: String,
    /// deadpool carries only tokio-postgres's errors, so ours waits here.
    last_error: Mutex<Error>,
}

impl Connector {
    pub fn new(database: &Database, clock: &Arc<Clock>, purpose: &str, setup: &str) -> Self {
        Self(Arc::new(Shared {
            database: database.clone(),
            clock: clock.clone(),
            purpose: purpose.to_owned(),
            setup: [HEAR_WARNINGS, setup].concat(),
            last_error: Mutex::new(Error::TimedOut),
        }))
    }

    pub fn database(&self) -> &Database {
        &self.0.database
    }

    pub fn clock(&self) -> &Clock {
        &self.0.clock
    }

    /// Sets what a session must be told again now and then.
    pub async fn refresh(&self, client: &Client) -> Result<(), tokio_postgres::Error> {
        let time = self.0.clock.session_settings(client).await?;
        client.batch_execute(&[DURABLE_COMMITS, &time].concat()).await
    }

    pub fn last_error(&self) -> Error {
        self.0.last_error.lock().clone()
    }

    async fn open(&self) -> Result<Opened, Error> {
        let (client, task) = self.0.database.open(&self.0.purpose).await?;
        let task = AbortOnDropHandle::new(task);
        client.batch_execute(&self.0.setup).await?;
        self.refresh(&client).await?;
        Ok((client, task.detach()))
    }
}

impl Connect for Connector {
    fn connect(&self, _: &Config) -> BoxFuture<'_, Result<Opened, tokio_postgres::Error>> {
        Box::pin(async {
            self.open().await.map_err(|error| {
                *self.0.last_error.lock() = error;
                tokio_postgres::Error::__private_api_timeout()
            })
        })
    }
}
