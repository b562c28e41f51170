//! Where and how Kafka or PostgreSQL runs.

use std::{env, net::Ipv4Addr, path::PathBuf};

#[derive(Debug, Clone)]
pub struct ServerSetup {
    /// Its files go in a new folder below this one.
    pub parent: PathBuf,
    /// Where it listens, in the calling thread's namespace.
    pub address: Ipv4Addr,
    /// For benchmarks: PostgreSQL syncs its writes, and Kafka's JVM has its optimising compiler.
    pub as_in_production: bool,
    /// Without one, it trusts whoever reaches it.
    pub guard: Option<Guard>,
}

/// The server takes only TLS, with a client certificate and the password of the user `runprint`.
/// Kafka also takes an unsigned token with the scope `events`, and stores its records with zstd.
/// It reads these PEM files each time that it starts.
#[derive(Debug, Clone)]
pub struct Guard {
    pub certificate: PathBuf,
    pub key: PathBuf,
    /// The authority of its clients.
    pub clients: PathBuf,
    pub password: &'static str,
}

impl Default for ServerSetup {
    fn default() -> Self {
        Self {
            parent: env::temp_dir(),
            address: Ipv4Addr::LOCALHOST,
            as_in_production: false,
            guard: None,
        }
    }
}
