//! Work on many rows. A job is stored first, and any worker carries it on. It goes through its matches oldest first, a
//! batch at a time.

mod backfill;
mod batches;
mod cancellation;
mod chunks;
mod conditions;
mod matches;
mod origin;
mod outcomes;
mod payload_expiry;
mod redaction;
mod replay;
mod rows;
mod runner;
mod take_back;
mod turns;

use std::collections::HashSet;

use carteiro_core::{EndpointId, JobKind};
use chrono::{DateTime, Utc};
pub(crate) use conditions::IS_EXPIRED;
pub use outcomes::Outcomes;
pub use rows::Job;
pub use runner::JobLine;
use serde::{Deserialize, Serialize};
pub(crate) use turns::JobTurns;
pub use turns::Priority;

use crate::history::Filter;

/// It is stored as JSON while its job runs, so a later release must be able to read it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Task {
    Replay {
        filter: Filter,
        without_tests: bool,
        /// Each webhook gets one attempt now, and not its whole schedule again.
        once: bool,
    },
    Cancellation {
        filter: Filter,
    },
    /// Its matches, and a backfill's, are events.
    Withdrawal {
        filter: Filter,
    },
    Backfill {
        filter: Filter,
        endpoint: EndpointId,
    },
    /// Its filter is an event, an item or a text, of one tenant or of all.
    Redaction {
        filter: Filter,
    },
}

impl Task {
    pub fn filter(&self) -> &Filter {
        match self {
            Self::Replay { filter, .. }
            | Self::Cancellation { filter }
            | Self::Withdrawal { filter }
            | Self::Redaction { filter }
            | Self::Backfill { filter, .. } => filter,
        }
    }

    fn kind(&self) -> JobKind {
        match self {
            Self::Replay { .. } => JobKind::Replay,
            Self::Cancellation { .. } | Self::Withdrawal { .. } => JobKind::Cancellation,
            Self::Backfill { .. } => JobKind::Backfill,
            Self::Redaction { .. } => JobKind::Redaction,
        }
    }

    /// Where a worker of the last release would find other matches, and call the job done.
    fn feature(&self) -> Option<&'static str> {
        match self {
            Self::Redaction { filter } if filter.text.is_some() || filter.tenant.is_none() => {
                Some("a redaction by text or of all tenants")
            }
            _ => self.filter().has_prefix().then_some("a job for a prefix"),
        }
    }

    fn is_for_operators(&self) -> bool {
        self.filter().tenant.is_none() || matches!(self, Self::Withdrawal { .. } | Self::Redaction { .. })
    }
}

/// What one batch did.
#[derive(Default)]
pub struct Batch {
    /// These may have work due now.
    pub endpoints: HashSet<EndpointId>,
    pub cancelled: u64,
    pub(crate) processed: usize,
    queued: Vec<i64>,
    /// For each of those that a replay queued, its due time before.
    was_due: Vec<Option<DateTime<Utc>>>,
    /// To be cancelled, but in an attempt.
    deferred: Vec<i64>,
}
