//! The rules of a redaction: which text it finds, and which hashes it leaves.

mod hash_key;
mod text;

pub use hash_key::HashKey;
pub use text::TextMatcher;
