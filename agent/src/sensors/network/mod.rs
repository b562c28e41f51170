//! What a job reaches and looks up: gives addresses their names, and decides which are backed.

mod backends;
mod book;
mod exchanges;
mod host;
mod own;
pub mod parse;
mod sensor;
mod streams;
mod system;

pub use host::{HostNames, RESOLVER_DAEMONS};
pub use sensor::NetworkSensor;
pub use streams::{Heard, Protocol, Streams};
pub use system::{Proxy, SystemNames};
