//! What an import says of each object.

use carteiro_api::Fault;
use carteiro_core::svix::Ksuid;
use serde::Serialize;
use serde_json::Value;

use crate::http_layer::Refusal;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Outcome {
    Created,
    Updated,
    Unchanged,
    Deleted,
    Skipped,
}

/// What became of one object.
#[derive(Serialize)]
pub(super) struct Report {
    kind: &'static str,
    pub id: String,
    pub outcome: Outcome,
    /// It is an endpoint whose messages wait until someone sees to it.
    pub held: bool,
    /// What a person should know. Never a secret.
    pub remarks: Vec<String>,
}

impl Report {
    pub fn new(kind: &'static str, id: &Value) -> Self {
        let id = id.as_str().unwrap_or_default().to_owned();
        Self { kind, id, outcome: Outcome::Skipped, held: false, remarks: Vec::new() }
    }

    /// For an object that someone chose to be without, which is no failure of the import.
    pub fn deleted_here(&mut self) -> Outcome {
        self.remarks = vec!["Not imported: it was deleted in Carteiro.".to_owned()];
        Outcome::Unchanged
    }

    /// A refusal that is about the object skips it. Any other ends the request.
    pub fn end(self, outcome: Result<Outcome, Refusal>) -> Result<Self, Refusal> {
        let refusal = match outcome {
            Ok(outcome) => return Ok(Self { outcome, ..self }),
            Err(refusal) => refusal,
        };
        let cause = match refusal.fault {
            _ if refusal.is_temporary() || refusal.status.is_server_error() => return Err(refusal),
            Some(Fault::UpgradeUnfinished) => return Err(refusal),
            Some(Fault::Taken) if refusal.detail.contains("uid") => format!(
                "another {} in Carteiro has its uid. Change or clear the uid of that one, and import again.",
                self.kind
            ),
            _ => refusal.detail,
        };
        Ok(Self { outcome: Outcome::Skipped, held: false, remarks: vec![format!("Not imported: {cause}")], ..self })
    }

    pub fn ksuid(&self, prefix: &str) -> Result<Ksuid, Refusal> {
        Ksuid::parse(prefix, &self.id)
            .ok_or_else(|| Refusal::field("id", &format!("must be {prefix} and {} letters or digits", Ksuid::LENGTH)))
    }
}
