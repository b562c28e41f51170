//! The first process of what may be a container.

use std::path::Path;

use super::{
    cgroups::{PodName, container_id, pod_of},
    exec::Exec,
};
use crate::kernel::abi;

/// An exec in another cgroup than its parent's.
pub struct ContainerEntry<'a> {
    pub exec: &'a Exec<'a>,
    pub id: Option<&'a str>,
    /// Its cgroup.
    pub pod: Option<&'a str>,
    pub pod_name: Option<PodName>,
}

impl<'a> ContainerEntry<'a> {
    pub fn new(exec: &'a Exec<'a>, pod_logs: Option<&Path>) -> Self {
        let pod = pod_of(&exec.path);
        Self {
            exec,
            id: exec.path.iter().find_map(|name| container_id(name)),
            pod,
            pod_name: pod.and_then(|pod| PodName::find(pod_logs?, pod)),
        }
    }

    /// A cgroup alone makes none: systemd gives each service one, whoever asked for it.
    pub fn is_container(&self) -> bool {
        self.id.is_some() || self.exec.record.has(abi::FLAG_OWN_PID_NAMESPACE)
    }
}
