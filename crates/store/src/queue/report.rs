//! What a sender tells the store of a webhook, and what the store answers.

use std::time::Duration;

use carteiro_core::{Attempt, Transition};
use chrono::{DateTime, Utc};

use super::load::Delivery;

/// What happened to a webhook. The attempt's `number` is given when it is written.
#[derive(Clone)]
pub struct Report {
    pub delivery: Delivery,
    pub attempt: Option<Attempt>,
    pub transition: Option<Transition>,
    /// The attempt was a pull, of which a webhook gets one for each recovery of its endpoint.
    pub pulled: bool,
    /// If the profile honours it.
    pub retry_after: Option<Duration>,
}

#[derive(Debug, Clone, Copy)]
pub struct Written {
    pub total_attempts: i32,
    /// False if there was no transition, or if another had overtaken it.
    pub applied: bool,
    /// The new due time, if the transition gave one.
    pub due_at: Option<DateTime<Utc>>,
}
