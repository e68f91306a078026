//! The statements between a publisher and a receiver. Each serves a whole group: its parameters are arrays, one for
//! each column.

mod duplicates;
mod health;
mod load;
mod own_events;
mod pace;
mod record;
mod results;
mod routes;
mod targets;

pub use load::Delivery;
pub(crate) use own_events::{OwnEvent, publish_own};
pub use pace::Turns;
pub use record::{Draft, Recorded};
pub use results::{Report, Results, Written};
pub use routes::{Rejection, Route, Subscriber};
pub(crate) use targets::open_credentials;
pub use targets::{Credentials, Target, Targets};
