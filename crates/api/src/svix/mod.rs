//! The actions that only the Svix-style API has.

mod apps;
mod endpoints;
mod event_types;
mod holds;
mod portal;

pub(crate) use holds::hold_after;
pub use portal::{Portal, SvixCaller};
