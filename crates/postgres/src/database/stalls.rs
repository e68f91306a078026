//! Commits that wait for a synchronous standby.
//!
//! Such a backend does not notice that its client left, so closing a connection that ran out of time does not end it.
//! Its place in the pool therefore stays taken, until Postgres says that no commit has waited since then.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep, timeout};

use super::{Database, Dedicated};
use crate::{Error, TIMEOUT};

const PAUSE: Duration = Duration::from_millis(250);
const ANSWER_WITHIN: Duration = Duration::from_secs(2);

const LONGEST_WAIT: &str = "
    SELECT coalesce(extract(epoch FROM max(clock_timestamp() - query_start)), 0)::float8 FROM pg_stat_activity
    WHERE wait_event = 'SyncRep' AND datname = current_database() AND application_name LIKE 'carteiro-%'";

#[derive(Default)]
pub(super) struct Stalls(Mutex<State>);

#[derive(Default)]
struct State {
    /// With the time at which each one's connection was closed. A task watches while there are any.
    places: Vec<(Instant, OwnedSemaphorePermit)>,
    longest_wait: Duration,
}

impl Database {
    /// How long the oldest of the fleet's commits has waited for a synchronous standby. Zero unless that has made
    /// this process run out of time.
    pub fn standby_wait(&self) -> Duration {
        self.0.stalls.0.lock().longest_wait
    }

    /// Refuses a server whose commits wait, or would wait, for a standby that is not there.
    pub async fn check_standby(&self) -> Result<(), Error> {
        let session = self.connect("check").await?;
        let absent = "SELECT current_setting('synchronous_standby_names') <> ''
                         AND current_setting('synchronous_commit') <> 'local'
                         AND NOT EXISTS (TABLE pg_stat_replication)";
        let absent: bool = timeout(TIMEOUT, session.client.query_typed_one(absent, &[])).await??.try_get(0)?;
        if absent || longest_wait(&session).await? > ANSWER_WITHIN {
            return Err(Error::Unfit(
                "commits wait for a synchronous standby, so nothing can be recorded\nBring the standby back, or \
                 correct synchronous_standby_names"
                    .into(),
            ));
        }
        Ok(())
    }

    /// Keeps the place of a connection that was just closed, for as long as its backend may be waiting.
    pub fn keep_place(&self, place: OwnedSemaphorePermit) {
        let mut state = self.0.stalls.0.lock();
        state.places.push((Instant::now(), place));
        if let (1, Ok(runtime)) = (state.places.len(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(self.clone().watch_stalls());
        }
    }

    /// While Postgres cannot be reached the places stay taken, which costs nothing: no pool could use them.
    async fn watch_stalls(self) {
        let mut session = None;
        loop {
            sleep(PAUSE).await;
            if session.is_none() {
                session = self.connect("stalls").await.ok();
            }
            let asked_at = Instant::now();
            let wait = match &session {
                Some(session) => longest_wait(session).await.ok(),
                None => None,
            };
            let mut state = self.0.stalls.0.lock();
            match wait {
                Some(wait) => state.places.retain(|(closed_at, _)| *closed_at + wait >= asked_at),
                None => session = None,
            }
            let wait = wait.filter(|_| !state.places.is_empty()).unwrap_or_default();
            if state.longest_wait < ANSWER_WITHIN && wait >= ANSWER_WITHIN {
                tracing::warn!("commits wait for a synchronous standby; nothing is recorded until it answers");
            }
            state.longest_wait = wait;
            if state.places.is_empty() {
                return;
            }
        }
    }
}

async fn longest_wait(session: &Dedicated) -> Result<Duration, Error> {
    let row = timeout(ANSWER_WITHIN, session.client.query_typed_one(LONGEST_WAIT, &[])).await??;
    Ok(Duration::try_from_secs_f64(row.try_get(0)?).unwrap_or_default())
}
