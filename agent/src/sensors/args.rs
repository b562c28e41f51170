//! The flags that the agent and `runprint record` share.

use std::{net::IpAddr, path::PathBuf};

use super::{
    files::PathPattern,
    network::{Proxy, RESOLVER_DAEMONS},
    processes::{
        DAEMON_SOCKETS, ENGINE_SOCKETS, MANAGERS, PACKAGES_FOLDER, RUNTIMES, SCRIPT_PROGRAMS,
        SERVICE_SOCKETS,
    },
};
use crate::kernel::{abi, preflight};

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
    /// Another credential to watch, by the end of its path: /etc/corp/token, ~/.corp/*.key or /srv/keys/**
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    pub credential_path: Vec<PathPattern>,
    /// The size of the kernel's event buffer: a power of two from 4 to 1048576
    #[arg(long, value_name = "KIB", default_value_t = 4096, value_parser = ring_size)]
    pub ring_kib: u32,
    /// The kernel's type information
    #[arg(long, value_name = "FILE", default_value = preflight::DEFAULT_BTF)]
    pub btf: PathBuf,
}

impl SensorArgs {
    /// The file names that the probes treat specially.
    pub fn known_names(&self) -> Vec<(String, u8)> {
        let fixed = [
            (&RESOLVER_DAEMONS[..], abi::KNOWN_RESOLVER),
            (&RUNTIMES, abi::KNOWN_CONTAINER_RUNTIME),
            (&SERVICE_SOCKETS, abi::KNOWN_SERVICE_SOCKET),
            (&ENGINE_SOCKETS, abi::KNOWN_ENGINE_SOCKET),
            (&DAEMON_SOCKETS, abi::KNOWN_DAEMON_SOCKET),
            (&MANAGERS, abi::KNOWN_PACKAGE_MANAGER),
            (&SCRIPT_PROGRAMS, abi::KNOWN_SCRIPT_PROGRAM),
            (&[PACKAGES_FOLDER], abi::KNOWN_PACKAGES_FOLDER),
        ];
        let sockets = self.daemon_socket.iter();
        (fixed.into_iter())
            .flat_map(|(names, known)| names.iter().map(move |name| ((*name).to_owned(), known)))
            .chain(sockets.map(|name| (name.clone(), abi::KNOWN_DAEMON_SOCKET)))
            .collect()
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
