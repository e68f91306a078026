//! Receipts, redactions and the archive.

pub(crate) mod archive;
pub(crate) mod receipts;
pub(crate) mod redactions;
pub(crate) mod routes;
