//! The pure fold: one job's envelopes in, its profile out. No I/O and no clock.
//!
//! The small structs that make up its state are protobuf messages, because a checkpoint
//! stores them as they are. Their tags are a stored format: add, but never renumber.

mod accesses;
mod associations;
mod checkpoint;
mod contacted;
mod epoch;
mod gaps;
mod job;
pub mod limits;
mod observation;
mod processes;
mod projection;
mod texts;
mod traffic;
mod tree;

pub use checkpoint::RestoreError;
pub use job::JobFold;
