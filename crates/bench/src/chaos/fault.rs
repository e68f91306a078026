//! The faults, and what the promises allow each of them to cause.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum, strum::VariantArray)]
pub enum Fault {
    WorkerKilled,
    ApiKilled,
    WorkerFrozen,
    Terminated,
    BrokerCrashed,
    BrokerAlarmed,
    QueuesPurged,
    QueuesDeleted,
    StrayMessages,
    PostgresCrashed,
    PostgresSilent,
    LockSessionsEnded,
    PublishersHangUp,
    SecretUndecryptable,
}

impl Fault {
    /// A sender may go on for a moment without its locks, so two attempts may overlap.
    pub fn takes_locks(self) -> bool {
        matches!(self, Self::WorkerFrozen | Self::PostgresCrashed | Self::PostgresSilent | Self::LockSessionsEnded)
    }

    /// An attempt under way may go unrecorded, and is then made again.
    pub fn loses_results(self) -> bool {
        self.takes_locks() || matches!(self, Self::WorkerKilled | Self::ApiKilled)
    }

    /// Nothing can be sent while it lasts, so recovery counts from its end.
    pub fn stops_delivery(self) -> bool {
        matches!(self, Self::PostgresCrashed | Self::PostgresSilent | Self::SecretUndecryptable)
    }

    /// The longest that it should keep a webhook waiting, in seconds.
    pub fn recovery_bound(self) -> f64 {
        if self == Self::WorkerFrozen { 30.0 } else { 10.0 }
    }
}

/// One fault, from when it struck until it was mended, in the ledger's time.
#[derive(Clone, Copy, Debug)]
pub struct Episode {
    pub fault: Fault,
    pub start: f64,
    pub end: f64,
}
