//! An attempt that has been admitted: its body, its request and its result.

pub(crate) mod request;
pub(crate) mod settlement;
pub(crate) mod template;
