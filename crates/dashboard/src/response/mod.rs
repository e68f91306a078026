//! What every page's answer is made from.

pub(crate) mod json;
pub(crate) mod notice;
pub(crate) mod problem;
pub(crate) mod render;
