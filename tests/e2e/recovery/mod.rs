//! Losing nothing when a receiver is down or a publisher crashes.

mod health;
mod outbox;
mod replays;
