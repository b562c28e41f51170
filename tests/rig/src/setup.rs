//! Where and how Kafka or PostgreSQL runs.

use std::{env, net::Ipv4Addr, path::PathBuf};

#[derive(Debug, Clone)]
pub struct ServerSetup {
    /// Its files go in a new folder below this one.
    pub parent: PathBuf,
    /// Where it listens, in the calling thread's namespace. It trusts whoever reaches it.
    pub address: Ipv4Addr,
    /// For benchmarks: PostgreSQL syncs its writes, and Kafka's JVM has its optimising compiler.
    pub as_in_production: bool,
}

impl Default for ServerSetup {
    fn default() -> Self {
        Self {
            parent: env::temp_dir(),
            address: Ipv4Addr::LOCALHOST,
            as_in_production: false,
        }
    }
}
