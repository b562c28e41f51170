//! Listeners and gRPC clients, with TLS whose files are read again when they change.

mod accept;
pub mod client;
mod listen;
mod proxy;
mod reload;
mod serve;
mod tls;

pub use listen::{ListenArgs, Listener, Listeners};
pub use proxy::is_loopback;
pub use reload::Reloaded;
pub use serve::Bound;
