//! The webhooks that are unfinished. Every write to their table is made here.

pub(crate) mod backlog;
pub(crate) mod catch_up;
pub(crate) mod due;
pub(crate) mod heads;
pub(crate) mod health;
pub(crate) mod health_writer;
pub(crate) mod load;
pub(crate) mod pace;
pub(crate) mod parking;
pub(crate) mod report;
pub(crate) mod resends;
pub(crate) mod result_statement;
pub(crate) mod results;
pub(crate) mod writes;
