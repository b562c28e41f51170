//! The whole product on one rig: runner, agent, services and a fake GitHub.

pub mod demo;
pub mod incidents;
pub mod story;
mod world;

pub use world::{API_URL, Backends, Flags, INGEST_URL, World};
