//! What runs jobs. Each module is a [`crate::tracker::CiJob`], and holds all that the agent knows of it.

pub mod actions;
pub mod command;
