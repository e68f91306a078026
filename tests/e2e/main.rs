//! End-to-end tests of the real binary, against real Postgres, RabbitMQ and HTTP. One topic a file.

mod client;
mod dashboard;
mod compatibility;
mod recovery;
mod safety;
mod testkit;
mod api;
mod delivery;
mod faults;
mod operating;
mod policies;
mod schedule;
