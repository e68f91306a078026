//! Webhooks and events that are recorded, and attempts that a person asks for.

pub(crate) mod actions;
pub(crate) mod event_routes;
pub(crate) mod filters;
pub(crate) mod prospects;
pub(crate) mod sending;
pub(crate) mod time;
pub(crate) mod views;
pub(crate) mod webhook_routes;
