//! Gives addresses their names, and decides which names are backed.

mod book;
mod exchanges;
mod host;
mod streams;
mod system;

pub use book::NameBook;
pub use exchanges::{Answer, Exchanges};
pub use host::{HostNames, RESOLVER_DAEMONS};
pub use streams::{Heard, Protocol, Streams};
pub use system::{Proxy, SystemNames};

pub const DNS_PORT: u16 = 53;
