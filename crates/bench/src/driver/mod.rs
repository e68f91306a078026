//! Both ends of a load: publishers, a receiver, and the ledger of what they saw. They speak HTTP on bare sockets and
//! parse no JSON, because each cycle that they use is taken from the server being measured.

mod event;
mod flow;
mod ledger;
mod publisher;
mod receiver;
mod wire;

pub use event::{DATA_BYTES, Route, event_data};
pub use flow::{Flow, Layout};
#[cfg(test)]
pub use ledger::Event;
pub use ledger::{Ending, Ledger, Log, Request};
pub use publisher::{Mode, Publisher};
pub use receiver::{Reply, Script};
