//! The flags that the agent and `runprint record` share.

use std::{net::IpAddr, path::PathBuf};

use runprint_model::AgentName;

use crate::{
    kernel::{self, preflight},
    naming::Proxy,
    runner,
    tracker::{self, Jobs},
};

#[derive(Debug, Clone, clap::Args)]
pub struct SensorArgs {
    /// An HTTP proxy whose requests name the real destination
    #[arg(long, value_name = "HOST:PORT", value_delimiter = ',')]
    pub trusted_proxy: Vec<Proxy>,
    /// A resolver to trust beside those in the job's resolv.conf
    #[arg(long, value_name = "ADDRESS", value_delimiter = ',')]
    pub resolver: Vec<IpAddr>,
    /// The file name of another Unix socket whose daemon does work for its clients
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = file_name)]
    pub daemon_socket: Vec<String>,
    /// The size of the kernel's event buffer: a power of two from 4 to 1048576
    #[arg(long, value_name = "KIB", default_value_t = 4096, value_parser = ring_size)]
    pub ring_kib: u32,
    /// The kernel's type information
    #[arg(long, value_name = "FILE", default_value = preflight::DEFAULT_BTF)]
    pub btf: PathBuf,
}

impl SensorArgs {
    pub fn resolve(
        &self,
        agent: AgentName,
        jobs: Jobs,
        scope: PathBuf,
    ) -> (tracker::Config, kernel::Options) {
        let config = tracker::Config {
            agent,
            jobs,
            is_dedicated_host: false,
            resolvers: self.resolver.iter().map(IpAddr::to_canonical).collect(),
            proxies: self.trusted_proxy.clone(),
            daemon_sockets: self.daemon_socket.clone(),
            pod_logs: None,
        };
        let options = kernel::Options {
            btf: self.btf.clone(),
            scope,
            pin_directory: None,
            ring_bytes: self.ring_kib * 1024,
            any_program_opens_job: matches!(config.jobs, Jobs::Command { .. }),
            worker_log_prefix: *runner::LOG_PREFIX,
            known_names: config.known_names(),
            proxy_ports: self.trusted_proxy.iter().map(|proxy| proxy.port).collect(),
        };
        (config, options)
    }
}

fn ring_size(text: &str) -> Result<u32, &'static str> {
    let size = text
        .parse()
        .ok()
        .filter(|size: &u32| size.is_power_of_two() && (4..=1 << 20).contains(size));
    size.ok_or("expected a power of two from 4 to 1048576")
}

fn file_name(text: &str) -> Result<String, &'static str> {
    let is_name = !text.is_empty() && !text.contains('/');
    is_name
        .then(|| text.to_owned())
        .ok_or("expected a name with no directory, such as builder.sock")
}
