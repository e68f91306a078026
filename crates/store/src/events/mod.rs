//! Recording events with their webhooks. A statement serves a whole group, with an array for each column.

pub(crate) mod draft;
pub(crate) mod duplicates;
pub(crate) mod insert;
pub(crate) mod own;
pub(crate) mod record;
