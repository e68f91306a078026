use std::sync::Arc;

use tokio_postgres::error::{DbError, SqlState};

/// Cloneable, since one fault can fail a whole group. No variant's text holds a payload or a secret.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("Postgres did not answer in time")]
    TimedOut,
    #[error("too much work is waiting for Postgres")]
    Busy,
    /// Of the named resource.
    #[error("the requester already has its whole share of {0}")]
    OverShare(&'static str),
    #[error("this process has no {0} left")]
    Exhausted(&'static str),
    #[error("the session that holds this process's locks is not connected")]
    NoLockSession,
    #[error("{}", describe(.0))]
    Postgres(Arc<tokio_postgres::Error>),
    /// No connection could be made. The text says why, for each host.
    #[error("{0}")]
    Unreachable(String),
    #[error("no key in encryption_keys decrypts a stored secret")]
    Undecryptable,
    #[error("the database holds {0}")]
    Unexpected(&'static str),
    /// The settings or the database are not fit to start with. The text says what to do.
    #[error("{0}")]
    Unfit(String),
    #[error("a row has changed since it was read")]
    Stale,
    #[error("another transaction holds the row")]
    RowLocked,
}

impl Error {
    /// Whether the same request may succeed once Postgres is back, as opposed to being at fault itself.
    pub fn is_unavailable(&self) -> bool {
        match self {
            Self::TimedOut | Self::Busy | Self::NoLockSession | Self::Unreachable(_) => true,
            Self::OverShare(_) | Self::Exhausted(_) => true,
            Self::Postgres(error) => match error.code() {
                // Connection, read-only standby, rollback, resources, locks, shutdown and I/O.
                Some(state) => {
                    ["08", "25", "40", "53", "55", "57", "58"].iter().any(|class| state.code().starts_with(class))
                }
                None => !is_about_a_value(error),
            },
            Self::Undecryptable | Self::Unexpected(_) | Self::Unfit(_) | Self::Stale | Self::RowLocked => false,
        }
    }

    /// Whether Postgres refused the values that it was given: as malformed, against a constraint, or past a limit.
    pub fn is_about_the_data(&self) -> bool {
        self.db().is_some_and(|error| ["22", "23", "54"].iter().any(|class| error.code().code().starts_with(class)))
    }

    pub const CAUSES: [&str; 4] = ["disk_full", "locked", "refused", "unavailable"];

    /// One of [`Self::CAUSES`], for a metric's label.
    pub fn cause(&self) -> &'static str {
        let [disk_full, locked, refused, unavailable] = Self::CAUSES;
        match self {
            _ if self.is(&SqlState::DISK_FULL) => disk_full,
            _ if self.is_about_a_lock() => locked,
            _ if self.is_unavailable() => unavailable,
            _ => refused,
        }
    }

    pub fn is_about_a_lock(&self) -> bool {
        matches!(self, Self::RowLocked) || self.is(&SqlState::LOCK_NOT_AVAILABLE)
    }

    pub fn is_about_tls(&self) -> bool {
        matches!(self, Self::Postgres(error) if error.to_string().contains("TLS handshake"))
    }

    pub fn db(&self) -> Option<&DbError> {
        match self {
            Self::Postgres(error) => error.as_db_error(),
            _ => None,
        }
    }

    pub fn is(&self, state: &SqlState) -> bool {
        self.db().is_some_and(|error| error.code() == state)
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Postgres(Arc::new(error))
    }
}

impl From<tokio::time::error::Elapsed> for Error {
    fn from(_: tokio::time::error::Elapsed) -> Self {
        Self::TimedOut
    }
}

/// Whether a row could not be decoded, or a parameter encoded. tokio-postgres tells its kinds of error apart only by
/// their text.
fn is_about_a_value(error: &tokio_postgres::Error) -> bool {
    let text = error.to_string();
    ["error deserializing", "error serializing", "invalid column", "query returned an unexpected", "expected "]
        .iter()
        .any(|start| text.starts_with(start))
}

/// Leaves out the server's DETAIL, which can quote a whole row.
fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(db), _) => format!("Postgres says: {} ({})", db.message(), db.code().code()),
        (None, Some(cause)) => format!("Postgres: {error}: {cause}"),
        (None, None) => format!("Postgres: {error}"),
    }
}
