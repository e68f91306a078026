//! What a command reads from its user, and how it prints.

pub mod input;
pub mod interruption;
pub mod table;
pub mod terminal;
