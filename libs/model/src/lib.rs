//! Ids, names and patterns, the profile and its JSON, and what a job did. Nothing here does I/O.

pub mod activity;
pub mod actor;
pub mod alert;
pub mod artifact;
mod base_url;
pub mod batch;
pub mod bundle;
pub mod capture;
pub mod confirmation;
pub mod destination;
pub mod grant;
mod ids;
pub mod import;
pub mod inert;
pub mod inventory;
pub mod job;
pub mod json;
pub mod kind;
pub mod message;
pub mod names;
pub mod particulars;
pub mod pattern;
pub mod record_key;
pub mod review;
pub mod saved;
pub mod search;
pub mod secret;
mod step_names;
pub mod text;
pub mod time;
pub mod token;
pub mod watched;
pub mod wire;

pub use base_url::{BaseUrl, InvalidUrl};
pub use ids::{AgentName, CommitSha, InvalidId, JobId, ProfileId};
pub use runprint_proto::{DESCRIPTORS, Timestamp, v1};
