//! Where batches go. Nothing here looks inside one.

mod destination;
pub mod journal;
pub mod local;
pub mod spool;
pub mod uplink;

pub use destination::Sink;
