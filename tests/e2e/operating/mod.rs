//! What operators see.

mod observing;
mod secrecy;
mod settings;
mod traces;
