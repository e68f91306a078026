//! Whether a locked webhook may be attempted now.

pub(crate) mod clearance;
pub(crate) mod limits;
pub(crate) mod locked;
pub(crate) mod room;
pub(crate) mod series;
