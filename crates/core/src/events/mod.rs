//! What a publisher hands in, and how it is wrapped for a receiver.

pub(crate) mod data;
pub(crate) mod document;
pub(crate) mod envelope;
pub(crate) mod event;
pub(crate) mod notice;
pub(crate) mod sample;
pub(crate) mod sort_key;
