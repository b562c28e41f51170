//! What the measured jobs do.

use std::fs;

use base64::{Engine, prelude::BASE64_STANDARD};
use runprint_rig::{registry::NPM_HOST, tools::installed};
use serde_json::Value;

use crate::host::Host;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Work {
    Cargo,
    Npm,
    /// One of programs/load.c's.
    Load(&'static str),
}

pub struct Workload {
    pub id: &'static str,
    /// Follows the size, if it has one.
    pub title: &'static str,
    pub size: u32,
    /// The sensor's CPU, as a share of the job's.
    pub allowed_share: f64,
    work: Work,
}

const fn workload(
    id: &'static str,
    size: u32,
    title: &'static str,
    allowed_share: f64,
    work: Work,
) -> Workload {
    Workload {
        id,
        title,
        size,
        allowed_share,
        work,
    }
}

pub const BUILD: Workload = workload("build", 1, "a cargo build from clean", 0.003, Work::Cargo);
pub const NPM: Workload = workload(
    "npm",
    1,
    "an npm install over TLS, with no cache",
    0.003,
    Work::Npm,
);
pub const FORK: Workload = workload(
    "fork",
    20_000,
    "forks, each with an exec",
    0.02,
    Work::Load("fork"),
);
pub const SAME: Workload = workload(
    "connect",
    50_000,
    "connections to one destination",
    0.05,
    Work::Load("same"),
);
pub const DISTINCT: Workload = workload(
    "distinct",
    50_000,
    "connections to distinct destinations",
    0.15,
    Work::Load("distinct"),
);
pub const BULK: Workload = workload(
    "bulk",
    4096,
    "MiB over one TCP connection",
    0.01,
    Work::Load("bulk"),
);
pub const UDP: Workload = workload(
    "udp",
    250_000,
    "datagrams to one peer, each addressed",
    0.1,
    Work::Load("udp"),
);
pub const UDP_CONNECTED: Workload = workload(
    "udp-connected",
    250_000,
    "datagrams to one connected peer",
    0.1,
    Work::Load("udp-connected"),
);
pub const FILES: Workload = workload(
    "files",
    100_000,
    "files, each written, read, renamed and removed",
    0.15,
    Work::Load("files"),
);
pub const SYSCALLS: Workload = workload(
    "syscalls",
    3_000_000,
    "system calls",
    0.0,
    Work::Load("syscalls"),
);

/// The least that a whole record of a workload holds.
pub struct Expected {
    pub execs: u64,
    pub attempts: u64,
    pub destinations: u64,
}

impl Workload {
    pub fn is_real(&self) -> bool {
        !matches!(self.work, Work::Load(_))
    }

    /// Hooks run so often in it that timing them would show in its wall time.
    pub fn is_dense(&self) -> bool {
        !self.is_real() && self.work != FORK.work
    }

    pub fn expects(&self, size: u32) -> Expected {
        let size = size.into();
        let (execs, attempts, destinations) = match self.work {
            Work::Cargo | Work::Load("syscalls" | "files") => (1, 0, 0),
            Work::Npm | Work::Load("bulk") => (1, 1, 1),
            Work::Load("fork") => (size, 0, 0),
            Work::Load("distinct") => (1, size, size),
            Work::Load(_) => (1, size, 1),
        };
        Expected {
            execs,
            attempts,
            destinations,
        }
    }

    /// Call before [`Self::script`].
    pub fn prepare(&self, host: &Host) {
        if self.work == Work::Npm && !host.path("package.json").exists() {
            publish_npm_packages(host);
        }
    }

    /// Clears away the last run, and returns the shell for the next.
    pub fn script(&self, host: &Host, size: u32) -> String {
        let _ = fs::remove_dir_all(host.path("work"));
        match self.work {
            Work::Cargo => {
                let project = installed("bench-cargo");
                let project = project.display();
                format!(
                    "cd '{project}'; PATH=$PWD/toolchain/bin:$PATH CARGO_HOME=$RIG/work/home \
                     cargo build --offline --locked --target-dir $RIG/work/target"
                )
            }
            Work::Npm => {
                for name in ["package.json", "package-lock.json"] {
                    let content = fs::read(host.path(name)).expect("read the project");
                    host.write(&format!("work/{name}"), content);
                }
                "cd $RIG/work; npm install --cache $RIG/work/cache".to_owned()
            }
            Work::Load(work) => format!("load {work} {size}"),
        }
    }
}

/// Serves the real packages that were installed for the benchmark from the rig's registry.
fn publish_npm_packages(host: &Host) {
    let project = installed("bench-npm");
    let read = |name| fs::read(project.join(name)).expect("read the npm project");
    let mut lock: Value = serde_json::from_slice(&read("package-lock.json")).expect("a lock file");
    let packages = lock["packages"].as_object_mut().expect("packages");
    for (index, package) in packages.values_mut().enumerate() {
        let Some(digest) = package["integrity"]
            .as_str()
            .and_then(|text| text.strip_prefix("sha512-"))
        else {
            continue;
        };
        let digest = hex::encode(BASE64_STANDARD.decode(digest).expect("a digest"));
        let (first, second, rest) = (&digest[..2], &digest[2..4], &digest[4..]);
        let cached = format!("cache/_cacache/content-v2/sha512/{first}/{second}/{rest}");
        let path = format!("/archives/-/{index}.tgz");
        // Other platforms' packages are in the lock file, and are never fetched.
        if let Ok(archive) = fs::read(project.join(cached)) {
            host.web.put(&path, "application/octet-stream", archive);
        }
        package["resolved"] = format!("https://{NPM_HOST}{path}").into();
    }
    host.dns.host(NPM_HOST, "198.51.100.20");
    host.write("package.json", read("package.json"));
    host.write("package-lock.json", lock.to_string());
}
