//! The dashboard: server-rendered pages, with their templates and assets, over the API's actions. It may depend on
//! `carteiro-api` and `carteiro-core`.

mod forms;
mod locale;
mod pages;
mod request;
mod response;
mod routes;
mod site;
mod words;

pub use crate::routes::router;
pub use crate::site::color::Color;
pub use crate::site::{Logo, Site};
