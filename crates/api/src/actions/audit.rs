use carteiro_store::history::{Page, Paging};
use carteiro_store::management::{AuditEntry, AuditFilter};

use super::scan_error;
use crate::filters::{given, text};
use crate::{Api, Caller, Error, Permission};

/// An empty value is no filter.
#[derive(Debug, Clone, Default)]
pub struct AuditFilters {
    pub tenant_key: Option<String>,
    pub action: Option<String>,
    pub target: Option<String>,
}

impl Api {
    pub async fn audit(
        &self,
        caller: &Caller,
        filters: &AuditFilters,
        paging: Paging,
    ) -> Result<Page<AuditEntry>, Error> {
        caller.require(Permission::Administer)?;
        let filter = AuditFilter {
            action: text("action", given(&filters.action))?,
            target: text("target", given(&filters.target))?,
            tenant: self.list_scope(caller, filters.tenant_key.as_deref()).await?,
        };
        self.store().audit(&filter, paging).await.map_err(scan_error)
    }
}
