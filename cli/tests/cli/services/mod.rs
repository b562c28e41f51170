//! The service commands as processes, driven over gRPC as an agent and a reader would.

mod github;
mod harness;
#[cfg(feature = "kafka")]
mod separate;
mod serve;
mod settings;
