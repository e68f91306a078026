//! Endpoints: their list, the page of one, and its forms.

pub(crate) mod connection;
pub(crate) mod form;
pub(crate) mod list;
pub(crate) mod page;
mod samples;
pub(crate) mod shape;
