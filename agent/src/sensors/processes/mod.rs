//! What a job runs: its processes, their packages, and the containers and daemons that work for it.

mod cgroups;
mod containers;
mod daemons;
mod environment;
mod exec;
mod packages;
mod requests;
mod sensor;
mod table;

pub use cgroups::{PodName, pod_of};
pub use containers::{ContainerEntry, RUNTIMES, Starters, Tie};
pub use daemons::{DAEMON_SOCKETS, SERVICE_SOCKETS};
pub use environment::Environment;
pub use exec::{Exec, Preludes};
pub use packages::managers;
pub use sensor::ProcessSensor;
pub use table::{Process, ProcessTable, adoption};
