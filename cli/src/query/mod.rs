//! What the commands that ask the Query service share.

pub mod client;
pub mod flags;
pub mod json;
