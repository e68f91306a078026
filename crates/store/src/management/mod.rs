//! Tenants, and all that is configured for them. Each change commits together with its audit entry.

mod answers;
mod applications;
mod audit;
mod certificates;
mod changes;
mod closing;
mod endpoint_changes;
mod endpoint_columns;
mod endpoint_deletion;
mod endpoints;
mod event_types;
mod idempotency_keys;
mod keys;
mod pauses;
mod profiles;
mod sessions;
mod tenants;

pub(crate) use answers::forget_answers_about;
pub use answers::{StoredAnswer, Subject};
pub use applications::{Application, ClientSecret};
pub use audit::{Actor, AuditEntry, AuditFilter, NewAuditEntry};
pub use certificates::{Certificate, CertificateDeletion};
pub use endpoint_changes::EndpointRefusal;
pub use endpoint_columns::EndpointFields;
pub(crate) use endpoints::{COLUMNS as ENDPOINT_COLUMNS, read as read_endpoint};
pub use endpoints::{Endpoint, EndpointFilter};
pub use event_types::{EventType, EventTypeFields};
pub use idempotency_keys::KeyUse;
pub use keys::{Key, KeyHash, KeyLimits};
pub use pauses::{Lifting, Pause, PauseEffect};
pub use profiles::SavedProfile;
pub use sessions::{Grant, Guest};
pub use tenants::{Loan, Tenant, TenantFields};

use carteiro_core::TenantId;
use deadpool_postgres::Transaction;

use crate::Error;

/// Makes the changes that count a tenant's endpoints take turns. Publishing does not wait for it. False if the tenant
/// is gone.
async fn lock_tenant(tx: &Transaction<'_>, tenant: TenantId) -> Result<bool, Error> {
    let sql = "SELECT FROM carteiro.tenants WHERE id = $1 AND NOT erasing FOR NO KEY UPDATE";
    Ok(tx.execute(sql, &[&tenant]).await? == 1)
}
