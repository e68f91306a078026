//! The published policies that the built-in profiles follow.

mod malvo;
mod qitech;
