//! Carteiro's HTTP API. An *action* is a method of [`Api`]: it checks the [`Caller`]'s permission, validates, acts and
//! writes the audit entry. The routes, the Pluggy-style API and the dashboard are thin layers over the actions.
//! It may depend on `carteiro-archive`, `carteiro-producer`, `carteiro-sender`, `carteiro-store` and `carteiro-core`.

mod actions;
pub mod adapter;
mod authentication;
mod caller;
mod catalogue;
mod error;
mod feed;
mod filters;
mod idempotency;
pub mod link_address;
mod narrowing;
mod openapi;
mod pluggy;
mod route_table;
mod router;
mod routes;
mod time;

use std::num::NonZeroU32;
use std::sync::Arc;

use carteiro_archive::Archive;
use carteiro_core::TenantId;
use carteiro_producer::Producer;
use carteiro_sender::Sender;
use carteiro_store::Store;
use carteiro_store::management::KeyHash;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use prometheus::Registry;
use secrecy::{ExposeSecret, SecretString};

pub use actions::{
    ArchiveFilters, AuditFilters, CreatedEndpoint, EndpointFilters, EndpointInput, EndpointPatch, FilterJson,
    NewPreview, NewSecret, Preview, Receipt, Rotation, Session,
};
pub use actions::{BulkInput, NewBackfill, NewPause, Started};
pub use authentication::KEYS_TRUSTED_FOR;
pub use caller::{Caller, Permission};
pub use catalogue::Fault;
pub use error::Error;
pub use filters::Filters;
pub use idempotency::Repeatable;
pub use router::{router, unavailable};

use crate::authentication::KnownKeys;
use crate::routes::{Answers, BodyBudget};

const BURST_SECONDS: u32 = 5;

pub struct Settings {
    pub operator_key: SecretString,
    /// The base of dashboard links.
    pub public_url: String,
    pub egress_addresses: Vec<String>,
    /// Requests a second for one tenant's keys. 0 is off.
    pub tenant_rate_limit: u32,
}

#[derive(Clone)]
pub struct Api(Arc<Parts>);

struct Parts {
    settings: Settings,
    operator: KeyHash,
    known_keys: KnownKeys,
    tenant_rates: Option<DefaultKeyedRateLimiter<TenantId>>,
    body_budget: BodyBudget,
    answers: Answers,
    feed: feed::Readers,
    store: Store,
    sender: Sender,
    producer: Producer,
    archive: Archive,
}

impl Api {
    pub fn new(
        settings: Settings,
        store: Store,
        sender: Sender,
        producer: Producer,
        archive: Archive,
        registry: &Registry,
    ) -> Result<Self, prometheus::Error> {
        let burst = NonZeroU32::new(settings.tenant_rate_limit.saturating_mul(BURST_SECONDS));
        let quota = NonZeroU32::new(settings.tenant_rate_limit.min(1_000_000_000)).zip(burst);
        Ok(Self(Arc::new(Parts {
            operator: KeyHash::of(settings.operator_key.expose_secret().trim()),
            known_keys: KnownKeys::default(),
            tenant_rates: quota.map(|(rate, burst)| RateLimiter::keyed(Quota::per_second(rate).allow_burst(burst))),
            body_budget: BodyBudget::new(),
            answers: Answers::register(registry)?,
            feed: feed::Readers::new(store.clone()),
            settings,
            store,
            sender,
            producer,
            archive,
        })))
    }

    pub fn public_url(&self) -> &str {
        &self.0.settings.public_url
    }

    /// The path of `public_url`, with no slash at its end. Most often it is empty.
    pub fn public_path(&self) -> &str {
        let url = self.public_url().trim_end_matches('/');
        url.match_indices('/').nth(2).map_or("", |(at, _)| &url[at..])
    }

    fn store(&self) -> &Store {
        &self.0.store
    }
}
