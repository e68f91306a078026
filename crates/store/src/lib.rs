//! All of Carteiro's SQL: the advisory locks, group commit, the history, and encryption at rest. It depends only on
//! `carteiro-core`.

pub mod archive;
mod chores;
mod clock;
mod costly;
mod database;
mod delivery;
mod error;
mod features;
pub mod feed;
mod fleet_retention;
mod group;
mod header_lines;
pub mod history;
pub mod jobs;
mod keyring;
mod locks;
pub mod management;
mod named;
mod outbox;
mod peer;
mod pool;
mod pooler;
mod profiles;
pub mod restore;
mod rows;
#[macro_use]
mod schema;
pub mod svix;
pub mod x509;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use carteiro_core::TenantRef;
pub use chores::{Backlog, Letter, OldEvent, Probe, Pruned, Recovery, Rekeyed, RekeyedCertificates};
pub use costly::BodyShare;
pub use database::Database;
pub use delivery::{
    Claim, Credentials, Delivery, Draft, Due, Found, Grant, NewRow, Paces, QueueCursor, Reach, Recorded, Rejection,
    Report, Resend, Results, Route, Routing, Saved, Subscriber, Target, Targets, TenantCertificate, Turns, TurnsWanted,
    Written,
};
pub use error::Error;
pub use fleet_retention::{Retention, RetentionSetting, StoredRetention, Taken};
pub use group::Group;
pub use keyring::Keyring;
pub use locks::{Lock, Locks};
pub use outbox::{Outbox, OutboxBacklog, OutboxRow};

use crate::pool::Pool;
use crate::profiles::Profiles;

/// How long the delivery path waits for Postgres, so that a publisher hears of an outage within 5 s.
pub const PATIENCE: Duration = Duration::from_secs(4);

/// A frozen or vanished process must not keep its row locks, nor a query that nobody waits for keep running. The
/// rest tells the database which release this is: see `features`.
const EVERY_SESSION: &str = concat!(
    "
    SET jit = off; SET TimeZone = 'UTC'; SET default_transaction_isolation = 'read committed';
    SET idle_in_transaction_session_timeout = '10s'; SET client_connection_check_interval = '1s';
    SELECT pg_advisory_lock_shared(hashtext('carteiro.migration'), set_config('carteiro.migration', ",
    newest_migration!(),
    "::text, false)::int);"
);

/// A database can be swapped for a copy only between sessions, so this notices one before any work, and costs that nothing.
const CHECK_ORIGIN: &str = "SELECT carteiro.check_origin();";

/// What is acknowledged must be durable, so `off` becomes `on`. Any other level is the operator's choice. It is set even
/// then, so that no reload of the server's settings turns it off under a session.
const DURABLE_COMMITS: &str = "
    RESET synchronous_commit;
    SELECT set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false);";

/// The queue is empty one moment and huge the next, so its statistics mislead. Every statement of the delivery path
/// is written as index look-ups from its own parameters, and planned once.
const INDEX_LOOK_UPS_ONLY: &str = "
    SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off;
    SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_material = off; SET enable_memoize = off;
    SET max_parallel_workers_per_gather = 0;";

/// Carteiro's database. Each kind of work has its own connections, so that none can starve delivery.
#[derive(Clone)]
pub struct Store {
    database: Arc<Database>,
    costly: Arc<costly::Costly>,
    keyring: Arc<Keyring>,
    profiles: Arc<Profiles>,
    /// Also gets Carteiro's own events about every other tenant.
    operator_tenant: Option<Arc<TenantRef>>,
    tally: Arc<history::tally::Tally>,
    clock: Arc<clock::Clock>,
    directory: Arc<delivery::Directory>,
    floors: Arc<chores::Floors>,
    /// Recording events and results, and finding and loading due webhooks.
    delivery: Pool,
    /// The sweep, the gauges and retention, one at a time.
    chores: Pool,
    /// Short reads and writes for the API.
    management: Pool,
    /// Lists and searches, which cost what they scan.
    history: Pool,
    /// Moving events to the archive. They are open only while this process does that.
    archive: Pool,
    expects_archive: Arc<AtomicBool>,
}

impl Store {
    /// Connects only when first asked something.
    pub fn new(database: Database, keyring: Keyring, operator_tenant: Option<TenantRef>) -> Result<Self, Error> {
        let clock = Arc::<clock::Clock>::default();
        let pool = |name, size, patience, setup: &str| {
            Pool::new(&database, &clock, name, size, patience, [EVERY_SESSION, CHECK_ORIGIN, setup].concat())
        };
        // Other processes' results queue behind the rows that these transactions lock. And a statement that waits for a
        // lock gives up before its caller does, so that it cannot run later, unseen.
        let impatient = "SET idle_in_transaction_session_timeout = '3s'; SET lock_timeout = '3s';";
        let scans = "SET statement_timeout = '5s'; SET plan_cache_mode = force_custom_plan;
                     SET max_parallel_workers_per_gather = 0;";
        Ok(Self {
            delivery: pool("delivery", 5, PATIENCE, &[INDEX_LOOK_UPS_ONLY, impatient].concat())?,
            management: pool("management", 3, PATIENCE, "SET plan_cache_mode = force_custom_plan;")?,
            history: pool("history", 2, Duration::from_secs(15), scans)?,
            chores: pool("chores", 1, Duration::from_secs(5), INDEX_LOOK_UPS_ONLY)?,
            archive: pool("archive", 2, Duration::from_secs(60), INDEX_LOOK_UPS_ONLY)?,
            expects_archive: Arc::default(),
            operator_tenant: operator_tenant.map(Arc::new),
            database: Arc::new(database),
            costly: Arc::default(),
            keyring: Arc::new(keyring),
            profiles: Arc::default(),
            tally: Arc::default(),
            clock,
            directory: Arc::default(),
            floors: Arc::default(),
        })
    }

    /// For a process with no API, whose tallies and erasures can share one connection. Call it before any use.
    pub fn expect_no_api(&self) {
        self.management.shrink_to(1);
    }

    /// The present, by the database's clock.
    pub fn now(&self) -> chrono::DateTime<chrono::Utc> {
        self.clock.now()
    }

    /// Whether Postgres answers.
    pub async fn ping(&self) -> Result<(), Error> {
        self.delivery.with_patience(Duration::from_secs(2)).query("SELECT 1", &[]).await.map(drop)
    }
}

/// One column of a group, as a statement's array parameter.
fn column<Row, Value>(rows: impl IntoIterator<Item = Row>, value: impl FnMut(Row) -> Value) -> Vec<Value> {
    rows.into_iter().map(value).collect()
}
