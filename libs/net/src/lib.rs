//! Listeners and gRPC clients, with TLS whose files are read again when they change.

mod accept;
pub mod client;
mod listen;
mod proxy;
mod reload;
mod serve;
mod tls;

use std::net::IpAddr;

pub use listen::{ListenArgs, Listener, Listeners};
pub use reload::Reloaded;
pub use serve::Bound;

/// Whether a host, as a URL spells it, is this one.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost")
        || address.is_ok_and(|address| address.to_canonical().is_loopback())
}
