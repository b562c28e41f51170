//! What a job runs: its processes, their packages, and the containers and daemons that work for it.

mod cgroups;
mod clients;
mod containers;
mod daemons;
mod entry;
mod environment;
mod exec;
mod packages;
mod requests;
mod sensor;
mod shared;
mod table;

pub use cgroups::{PodName, RUNTIMES, pod_of};
pub use containers::{Starters, Tie};
pub use daemons::{DAEMON_SOCKETS, ENGINE_SOCKETS, SERVICE_SOCKETS};
pub use entry::ContainerEntry;
pub use environment::Environment;
pub use exec::{Exec, Preludes};
pub use packages::{MANAGERS, PACKAGES_FOLDER, SCRIPT_PROGRAMS, is_manager, version_in};
pub use sensor::ProcessSensor;
pub use shared::{SharedEngines, SharedProcess};
pub use table::{Process, ProcessTable, adoption};
