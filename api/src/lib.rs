//! What people and tools read from: the Query gRPC service, and the pages.

pub mod access;
pub mod query;
pub mod walkthrough;
pub mod web;
mod work;
