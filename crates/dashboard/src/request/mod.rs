//! What a request for a page holds, and who makes it.

pub(crate) mod cookies;
pub(crate) mod fields;
pub(crate) mod frame;
pub(crate) mod viewer;
pub(crate) mod visit;
