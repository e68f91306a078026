//! How long history is kept, and deleting what is past that.

pub(crate) mod old_events;
pub(crate) mod pruning;
pub(crate) mod setting;
pub(crate) mod unfinished;
