//! The service commands as processes, driven over gRPC as an agent and a reader would.

mod backups;
mod github;
mod harness;
mod limits;
mod maintenance;
mod oidc;
mod pages;
mod purge;
mod query;
#[cfg(feature = "kafka")]
mod secured;
#[cfg(feature = "kafka")]
mod separate;
mod serve;
mod settings;
mod tls;
mod tokens;
