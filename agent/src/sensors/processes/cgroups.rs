//! What names say of containers: their runtimes', and those of their cgroups and pods.

use std::{fs, path::Path};

use serde::{Deserialize, Serialize};

/// runc runs a sealed copy of itself, under one of these names.
pub const RUNTIMES: [&str; 5] = [
    "runc",
    "crun",
    "youki",
    "memfd:runc_cloned",
    "memfd:crun_cloned",
];

pub fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// From a cgroup's name: `<id>`, or `docker-<id>.scope` and its like.
pub fn container_id(cgroup: &str) -> Option<&str> {
    cgroup
        .split(['-', '.', ':'])
        .find(|part| part.len() == 64 && is_hex(part))
}

/// The pod's uid, if the cgroup is a pod's: `pod<uid>`, or `kubepods-…-pod<uid>.slice`.
fn uid_in(cgroup: &str) -> Option<String> {
    let (_, uid) = cgroup.trim_end_matches(".slice").rsplit_once("pod")?;
    let uid = uid.replace(['-', '_'], "");
    (uid.len() == 32 && is_hex(&uid)).then_some(uid)
}

/// The pod's cgroup in a path.
pub fn pod_of(cgroup_path: &[String]) -> Option<&str> {
    let mut names = cgroup_path.iter().map(String::as_str);
    names.find(|name| uid_in(name).is_some())
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PodName {
    pub namespace: String,
    pub name: String,
}

impl PodName {
    /// The kubelet makes a folder `NAMESPACE_NAME_UID` for a pod's logs before it starts the pod.
    pub fn find(pod_logs: &Path, cgroup: &str) -> Option<Self> {
        let uid = uid_in(cgroup)?;
        fs::read_dir(pod_logs).ok()?.flatten().find_map(|entry| {
            let folder = entry.file_name();
            let (pod, found) = folder.to_str()?.rsplit_once('_')?;
            let (namespace, name) = pod.split_once('_')?;
            (found.replace('-', "") == uid).then(|| Self {
                namespace: namespace.to_owned(),
                name: name.to_owned(),
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_cgroup_drivers_are_understood() {
        let id = "ab".repeat(32);
        assert_eq!(container_id(&id), Some(id.as_str()));
        assert_eq!(
            container_id(&format!("cri-containerd-{id}.scope")),
            Some(id.as_str())
        );
        assert_eq!(container_id("docker.service"), None);
    }

    const UID: &str = "0a1b2c3d-0000-4000-8000-00000000000f";

    #[test]
    fn pods_are_found_under_both_cgroup_drivers() {
        let logs = tempfile::tempdir().unwrap();
        for folder in [&format!("ci_runner-1_{UID}"), "ci_other_1", "stray"] {
            fs::create_dir(logs.path().join(folder)).unwrap();
        }
        let systemd = format!("kubepods-burstable-pod{}.slice", UID.replace('-', "_"));
        for cgroup in [format!("pod{UID}"), systemd] {
            let path = ["ab".repeat(32), cgroup.clone(), "kubepods.slice".into()];
            assert_eq!(pod_of(&path), Some(cgroup.as_str()));
            let PodName { namespace, name } = PodName::find(logs.path(), &cgroup).unwrap();
            assert_eq!([namespace, name], ["ci", "runner-1"]);
        }
        let path = ["kubepods-burstable.slice".into(), "podman".into()];
        assert_eq!(pod_of(&path), None);
    }
}
