//! Tenants with their endpoints, kept in memory so that a publish need not read them. Each copy has its tenant's
//! version, which the statement that records an event checks. A stale copy thus costs a retry, and never a wrong delivery.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use carteiro_core::{ClientId, DataFilter, EndpointId, EndpointKey, TenantId, TenantKey, TenantRef, channels};
use deadpool_postgres::GenericClient;
use parking_lot::Mutex;
use tokio_postgres::Row;
use uuid::Uuid;

use super::{Saved, Target, targets};
use crate::named::{FromRow, Named, Sql, row};
use crate::{Error, Store, column};

/// A copy is dropped when it has gone unused for two of these.
const GENERATION: Duration = Duration::from_secs(60);
/// A generation also ends when its copies take this much.
const GENERATION_BYTES: usize = 4 << 20;
/// What a tenant or an endpoint takes, beside its row's own bytes.
const OVERHEAD_BYTES: usize = 600;

pub(super) struct TenantCopy {
    pub id: TenantId,
    pub key: TenantKey,
    pub version: Uuid,
    pub is_closed: bool,
    pub applications: Vec<ClientId>,
    /// In order of id.
    pub endpoints: Vec<EndpointCopy>,
    bytes: usize,
}

#[derive(Clone)]
pub(super) struct EndpointCopy {
    pub row: EndpointRow,
    /// `None` if it cannot be decoded. It gets its webhooks all the same.
    pub target: Option<Arc<Target>>,
    bytes: usize,
}

row! {
    #[derive(Clone)]
    pub(crate) struct EndpointRow {
        pub id: EndpointId, pub endpoint_key: EndpointKey, pub client_id: Option<ClientId>, pub profile: String,
        pub disabled: bool, pub ordered: bool, pub channels: Vec<String>, pub filter: Option<Saved<DataFilter>>,
        /// Sorted, once it is read.
        pub event_types: Vec<String>,
    }
}

impl EndpointRow {
    pub fn read(whole: &Row) -> Result<Self, Error> {
        let mut row = Self::from_row(whole)?;
        row.event_types.sort_unstable();
        Ok(row)
    }

    /// Whether it wants an event, unless its filter says otherwise. `patterns` are those that match the event's type.
    pub fn subscribes(&self, client_id: Option<ClientId>, patterns: &[String], channels: &[String]) -> bool {
        (self.client_id.is_none() || self.client_id == client_id)
            && patterns.iter().any(|pattern| self.event_types.binary_search(pattern).is_ok())
            && channels::admit(&self.channels, channels)
    }
}

row! {
    struct TenantRow { n: i64, id: TenantId, tenant_key: TenantKey, version: Uuid, is_closed: bool, applications: Vec<ClientId> }
}

static TENANTS: Sql = Sql::new(
    "SELECT r.n, t.id, t.tenant_key, t.closed_at IS NOT NULL AS is_closed,
            ARRAY(SELECT client_id FROM carteiro.applications WHERE tenant_id = t.id) AS applications,
            coalesce((SELECT version FROM carteiro.tenant_versions WHERE tenant_id = t.id), @no_version) AS version
     FROM unnest(@tenant_key::uuid[], @alias::text[]) WITH ORDINALITY AS r (tenant_key, alias, n)
     CROSS JOIN LATERAL (
         SELECT id, tenant_key, closed_at FROM carteiro.tenants WHERE tenant_key = r.tenant_key AND NOT erasing
         UNION ALL
         SELECT id, tenant_key, closed_at FROM carteiro.tenants WHERE alias = r.alias AND NOT erasing
         LIMIT 1) t",
);

pub(super) type Copies = HashMap<TenantRef, Arc<TenantCopy>>;

#[derive(Default)]
pub(crate) struct Directory(Mutex<Generations>);

#[derive(Default)]
struct Generations {
    current: Copies,
    previous: Copies,
    bytes: usize,
    began: Option<Instant>,
}

impl Generations {
    fn keep(&mut self, name: TenantRef, copy: Arc<TenantCopy>) {
        self.bytes += copy.bytes;
        self.current.insert(name, copy);
    }

    fn age(&mut self) {
        if self.bytes > GENERATION_BYTES || self.began.is_none_or(|began| began.elapsed() > GENERATION) {
            *self =
                Self { previous: std::mem::take(&mut self.current), began: Some(Instant::now()), ..Self::default() };
        }
    }
}

impl Directory {
    pub(super) fn get(&self, name: &TenantRef) -> Option<Arc<TenantCopy>> {
        let mut generations = self.0.lock();
        generations.age();
        generations.current.get(name).cloned().or_else(|| {
            let (name, copy) = generations.previous.remove_entry(name)?;
            generations.keep(name, copy.clone());
            Some(copy)
        })
    }

    pub(super) fn keep(&self, copies: &Copies) {
        let mut generations = self.0.lock();
        for (name, copy) in copies {
            generations.age();
            generations.keep(name.clone(), copy.clone());
        }
    }

    pub(super) fn forget(&self, name: &TenantRef) {
        let mut generations = self.0.lock();
        generations.current.remove(name);
        generations.previous.remove(name);
    }
}

impl Store {
    /// As it stands now, or `None` if it is deleted.
    pub(crate) async fn endpoint_row(&self, id: EndpointId) -> Result<Option<EndpointRow>, Error> {
        let row = self.management.run(|db| async move { targets::rows(&*db, &[id], &[]).await }).await?.pop();
        row.filter(|row| matches!(row.try_get("deleted"), Ok(false))).as_ref().map(EndpointRow::read).transpose()
    }

    /// Those that exist. The versions are read first, so a change that comes between the statements makes the copy stale.
    pub(super) async fn read_tenants(&self, db: &impl GenericClient, names: &[&TenantRef]) -> Result<Copies, Error> {
        let named: Named<'_> = &[
            ("tenant_key", &column(names, |name| name.as_key())),
            ("alias", &column(names, |name| name.as_alias())),
            ("no_version", &Uuid::nil()),
        ];
        let tenants: Vec<TenantRow> = TENANTS.all(db, named).await?;
        let mut by_tenant: HashMap<TenantId, Vec<EndpointCopy>> = HashMap::new();
        for whole in targets::rows(db, &[], &column(&tenants, |tenant| tenant.id)).await? {
            let row = EndpointRow::read(&whole)?;
            let (target, bytes) = (self.target_of(db, &whole).await?, OVERHEAD_BYTES + whole.raw_size_bytes());
            by_tenant.entry(whole.try_get("tenant_id")?).or_default().push(EndpointCopy { row, target, bytes });
        }
        let copy = |TenantRow { n, id, tenant_key: key, version, is_closed, applications }| {
            let mut endpoints = by_tenant.get(&id).cloned().unwrap_or_default();
            endpoints.sort_unstable_by_key(|endpoint| endpoint.row.id);
            let bytes = endpoints.iter().map(|endpoint| endpoint.bytes).sum::<usize>();
            let bytes = bytes + OVERHEAD_BYTES + size_of_val(&applications[..]);
            let copy = TenantCopy { id, key, version, is_closed, applications, endpoints, bytes };
            (names[n as usize - 1].clone(), Arc::new(copy))
        };
        Ok(tenants.into_iter().map(copy).collect())
    }
}
