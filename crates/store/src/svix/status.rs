//! Svix's status of a message at an endpoint, or of an attempt.

use std::error::Error;

use tokio_postgres::types::{FromSql, Type};

/// Each has the number that Svix's clients know it by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MessageStatus {
    Success = 0,
    /// Not attempted yet.
    Pending = 1,
    Fail = 2,
    /// Attempted, and waiting for a retry.
    Sending = 3,
    Canceled = 4,
}

use MessageStatus::{Canceled, Fail, Pending, Sending, Success};

impl MessageStatus {
    pub const ALL: [Self; 5] = [Success, Pending, Fail, Sending, Canceled];

    pub fn number(self) -> i16 {
        self as i16
    }

    pub fn from_number(number: i16) -> Option<Self> {
        Self::ALL.into_iter().find(|status| status.number() == number)
    }

    pub fn text(self) -> &'static str {
        match self {
            Success => "success",
            Pending => "pending",
            Fail => "fail",
            Sending => "sending",
            Canceled => "canceled",
        }
    }

    /// SQL for that of a webhook `w`.
    pub(super) fn of_webhook() -> String {
        let [success, pending, fail, sending, canceled] = Self::ALL.map(Self::number);
        format!(
            "CASE WHEN w.state = 'sent' THEN {success} WHEN w.failure_reason = 'cancelled' THEN {canceled}
                  WHEN w.state = 'failed' THEN {fail} WHEN w.total_attempts = 0 THEN {pending} ELSE {sending} END::smallint"
        )
    }

    /// SQL for that of an attempt `a`.
    pub(super) fn of_attempt() -> String {
        format!("CASE WHEN a.outcome = 'success' THEN {} ELSE {} END::smallint", Success.number(), Fail.number())
    }
}

impl FromSql<'_> for MessageStatus {
    fn from_sql(kind: &Type, raw: &[u8]) -> Result<Self, Box<dyn Error + Sync + Send>> {
        Ok(Self::from_number(i16::from_sql(kind, raw)?).ok_or("an unknown status")?)
    }

    fn accepts(kind: &Type) -> bool {
        <i16 as FromSql>::accepts(kind)
    }
}
