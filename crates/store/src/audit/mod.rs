//! The audit trail. Each change commits together with its entry.

pub(crate) mod changes;
pub(crate) mod entries;

pub use entries::{Actor, AuditEntry, AuditFilter, ChangedFields, NewAuditEntry};
