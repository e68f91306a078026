//! The archive: events past their retention, as Parquet files in object storage. It moves them there, finds them again,
//! and erases them. It depends on `carteiro-sender` and what that depends on.
//!
//! It is there for Carteiro's other crates, and promises no stable interface.
#![doc(hidden)]

mod conditions;
mod erasing;
mod file;
mod format;
mod location;
mod moving;
mod owner;
mod reading;
mod search;
mod turn;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use carteiro_sender::Sender;
use carteiro_store::Store;
pub use location::Location;
use prometheus::Registry;
pub use search::Search;
use tokio::sync::Semaphore;

use crate::watch::Metrics;

const SEARCHES_AT_ONCE: usize = 2;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Postgres(#[from] carteiro_store::Error),
    #[error("archive_url failed: {0}")]
    Storage(#[from] object_store::Error),
    #[error("a file of the archive cannot be read or made: {0}")]
    Format(#[from] parquet::errors::ParquetError),
    #[error("this database has an archive, but archive_url is not set. Set it, or run `carteiro archive off`")]
    NotSet,
    #[error(
        "archive_url does not hold this database's archive, whose id is {0}. Correct it, or run `carteiro archive off`"
    )]
    NotOurs(uuid::Uuid),
    #[error(
        "this database does not own the archive at archive_url, so it neither writes nor deletes there. If it replaces \
         the owner, run `carteiro archive adopt`. If not, run `carteiro archive off`, and give it a path of its own"
    )]
    NotOwned,
    #[error("the archive is left alone while the database is held as a restored copy")]
    Held,
    #[error("this process lost the archive's lock")]
    Interrupted,
    #[error("the search would take too long, or its page would be too large")]
    TooBroad,
}

#[derive(Clone)]
pub struct Settings {
    pub location: Location,
    pub interval: Duration,
}

/// Every process has one, since Postgres may know of an archive that the process's own settings do not.
#[derive(Clone)]
pub struct Archive(Arc<Shared>);

struct Shared {
    settings: Option<Settings>,
    store: Store,
    sender: Sender,
    metrics: Metrics,
    searches: Semaphore,
}

impl Archive {
    pub fn new(
        settings: Option<Settings>,
        store: Store,
        sender: Sender,
        registry: &Registry,
    ) -> Result<Self, prometheus::Error> {
        if settings.is_some() {
            store.archive().expect();
        }
        let (metrics, searches) = (Metrics::register(registry)?, Semaphore::new(SEARCHES_AT_ONCE));
        Ok(Self(Arc::new(Shared { settings, store, sender, metrics, searches })))
    }

    pub fn is_set(&self) -> bool {
        self.0.settings.is_some()
    }

    /// `None` if there is no archive, and an error if this process cannot read the one that there is.
    async fn open(&self) -> Result<Option<&Location>, Error> {
        match self.0.store.archive().record().await? {
            Some(record) => Ok(Some(&self.verified(record.id).await?.location)),
            None => Ok(None),
        }
    }

    async fn verified(&self, id: uuid::Uuid) -> Result<&Settings, Error> {
        let settings = self.0.settings.as_ref().ok_or(Error::NotSet)?;
        settings.location.verify(id).await?;
        Ok(settings)
    }
}

/// Encoding and decoding must not hold up the threads that deliver.
async fn apart<T: Send + 'static>(
    work: impl FnOnce() -> parquet::errors::Result<T> + Send + 'static,
) -> Result<T, Error> {
    let done = tokio::task::spawn_blocking(work).await;
    Ok(done.map_err(|ended| parquet::errors::ParquetError::External(ended.into()))??)
}
