//! Webhooks: their list, which is titled Events, the page of one, its receipt, and the archive.

pub(crate) mod archive;
pub(crate) mod list;
pub(crate) mod page;
pub(crate) mod receipt;
