//! Endpoints that wait for a claim. Tenants take turns, and so do each tenant's endpoints. No step depends on how
//! many wait.

use std::collections::{HashMap, VecDeque};

use carteiro_core::{EndpointId, TenantId};

/// The endpoints whose tenant is not known yet count as one more tenant's.
#[derive(Default)]
pub(crate) struct Rotation {
    turns: VecDeque<Option<TenantId>>,
    by_tenant: HashMap<Option<TenantId>, VecDeque<EndpointId>>,
    len: usize,
}

impl Rotation {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push(&mut self, tenant: Option<TenantId>, endpoint: EndpointId) {
        let own = self.by_tenant.entry(tenant).or_default();
        if own.is_empty() {
            self.turns.push_back(tenant);
        }
        own.push_back(endpoint);
        self.len += 1;
    }

    pub fn pop(&mut self) -> Option<EndpointId> {
        let tenant = self.turns.pop_front()?;
        let own = self.by_tenant.get_mut(&tenant)?;
        let endpoint = own.pop_front();
        if own.is_empty() {
            self.by_tenant.remove(&tenant);
        } else {
            self.turns.push_back(tenant);
        }
        self.len -= 1;
        endpoint
    }

    pub fn without_tenant(&self) -> usize {
        self.by_tenant.get(&None).map_or(0, VecDeque::len)
    }

    pub fn take_without_tenant(&mut self) -> Vec<EndpointId> {
        self.turns.retain(Option::is_some);
        let without_tenant = self.by_tenant.remove(&None).unwrap_or_default();
        self.len -= without_tenant.len();
        without_tenant.into()
    }
}
