//! The actions that only the Svix-style API has.

mod apps;
mod endpoints;
mod event_types;
mod portal;

pub use portal::{Portal, Visitor};
