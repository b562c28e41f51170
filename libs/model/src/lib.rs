//! Validated ids and names, the profile and its JSON. Nothing here does I/O.

pub mod batch;
pub mod grant;
mod ids;
pub mod json;
pub mod record_key;
pub mod saved;
pub mod text;
pub mod time;
pub mod wire;

pub use ids::{AgentName, CommitSha, InvalidId, JobId, ProfileId};
pub use runprint_proto::{DESCRIPTORS, Timestamp, v1};
