//! What a caller can do. Keys come as the text that the caller wrote: a malformed one is not found.

use base64::prelude::*;
use carteiro_core::Invalid;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use crate::http_layer::underway::Underway;
use crate::{Api, Error, Fault};

const PROSE_CHARS: usize = 2000;

impl Api {
    /// Runs work that must go on when the caller hangs up, and that a stopping process waits for.
    pub(crate) async fn detached<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Result<T, Error> {
        self.0.sender.spawn(Underway::carry_on(work)).await.map_err(Error::internal)?
    }
}

/// For lists, which run under a statement timeout.
pub(crate) fn scan_error(error: carteiro_store::Error) -> Error {
    if error.is_too_broad() { Fault::TooBroad.into() } else { error.into() }
}

/// Tells `null`, which clears a field, from leaving the field out.
pub(crate) fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// The fields that a change gave. The store adds to the audit entry what became of them.
pub(crate) fn changed(fields: &[(&str, bool)]) -> Value {
    json!({"fields": fields.iter().filter(|(_, given)| *given).map(|(name, _)| name).collect::<Vec<_>>()})
}

/// 256 random bits, after a prefix that lets a scanner find a leaked one.
pub(crate) fn new_credential(prefix: &str) -> String {
    format!("{prefix}{}", BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>()))
}

/// Checks text that may run over several lines.
pub(crate) fn check_prose(field: &str, text: &str) -> Result<(), Invalid> {
    if text.chars().nth(PROSE_CHARS).is_some() {
        let english = format!("must have at most {PROSE_CHARS} characters");
        return Err(Invalid::new(field, english, format!("deve ter no máximo {PROSE_CHARS} caracteres")));
    }
    if text.chars().any(|character| character.is_control() && !"\t\r\n".contains(character)) {
        return Err(Invalid::new(field, "must not hold control characters", "não pode conter caracteres de controle"));
    }
    Ok(())
}
