//! Pure parsers for the bytes that name a destination. All input is the job's.

pub mod dns;
pub mod http;
pub mod local;
mod parsed;
pub mod tls;

pub use parsed::{Parsed, host_name};
