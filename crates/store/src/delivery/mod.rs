//! The statements between a publisher and a receiver. Each serves a whole group: its parameters are arrays, one for
//! each column.

mod credentials;
mod directory;
mod draft;
mod due;
mod duplicates;
mod filtering;
mod health;
mod health_writer;
mod load;
mod own_events;
mod pace;
mod parking;
mod record;
mod record_rows;
mod resends;
mod result_rows;
mod results;
mod routes;
mod saved;
mod targets;

pub use credentials::{Credentials, Grant, TenantCertificate};
pub(crate) use credentials::{credential_columns, open_column, open_credentials};
pub(crate) use directory::{Directory, EndpointRow};
pub use draft::{Draft, NewRow, Recorded};
pub use due::{Claim, Due, Found, QueueCursor};
pub use load::Delivery;
pub(crate) use own_events::OwnEvent;
pub use pace::{Paces, Turns, TurnsWanted};
pub use resends::Resend;
pub use results::{Report, Results, Written};
pub use routes::{Rejection, Route, Routing, Subscriber};
pub use saved::Saved;
pub use targets::{Reach, Target, Targets};
