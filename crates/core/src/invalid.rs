/// Why a field was refused. Both texts finish a sentence that starts with the field's name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{field} {english}")]
pub struct Invalid {
    pub field: String,
    pub english: String,
    pub portuguese: String,
    /// The fault is a size in bytes, which HTTP tells apart from other bad input.
    pub too_large: bool,
}

impl Invalid {
    pub fn new(field: impl Into<String>, english: impl Into<String>, portuguese: impl Into<String>) -> Self {
        Self { field: field.into(), english: english.into(), portuguese: portuguese.into(), too_large: false }
    }

    /// Names the field from further out, as in `events[3].event_type`.
    pub fn within(self, parent: &str) -> Self {
        Self { field: format!("{parent}.{}", self.field), ..self }
    }
}
