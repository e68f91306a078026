//! Which events an endpoint gets, and in what form.

mod filters;
mod publishing;
mod recipes;
mod secrets;
mod templates;
mod test_events;
