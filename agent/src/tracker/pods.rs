//! Ties pods to a job whose runner starts them through Kubernetes. The tie is the pod's namespace
//! and name as the kubelet has them, since a pod can copy any variable of the job.

use std::{fs, path::Path};

use runprint_model::v1::GapKind;
use serde::{Deserialize, Serialize};

use super::{Tracker, job::Job};
use crate::runner::HookCalls;

const JOB_POD_SUFFIX: &str = "-workflow";
const STEP_POD_INFIX: &str = "-step-";
const STEP_POD_DIGITS: usize = 8;
const MAX_STEP_PODS: usize = 4096;

/// The pod's uid, if the cgroup is a pod's: `pod<uid>`, or `kubepods-…-pod<uid>.slice`.
fn uid_in(cgroup: &str) -> Option<String> {
    let (_, uid) = cgroup.trim_end_matches(".slice").rsplit_once("pod")?;
    let uid = uid.replace(['-', '_'], "");
    (uid.len() == 32 && uid.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(uid)
}

/// The pod's cgroup in a path.
pub fn pod_of(cgroup_path: &[String]) -> Option<&str> {
    let mut names = cgroup_path.iter().map(String::as_str);
    names.find(|name| uid_in(name).is_some())
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PodName {
    namespace: String,
    name: String,
}

impl PodName {
    /// The kubelet makes a folder `NAMESPACE_NAME_UID` for a pod's logs before it starts the pod.
    fn find(pod_logs: &Path, cgroup: &str) -> Option<Self> {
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

    /// The hooks cut a long runner's name short. That ties nothing, since it may be another's too.
    fn role_for(&self, runner: &Self) -> Option<Role> {
        let rest = self.name.strip_prefix(&runner.name)?;
        let is_step = || {
            let random = rest.strip_prefix(STEP_POD_INFIX)?;
            (random.len() >= STEP_POD_DIGITS).then_some(Role::Step)
        };
        let role = (rest == JOB_POD_SUFFIX)
            .then_some(Role::Job)
            .or_else(is_step);
        role.filter(|_| self.namespace == runner.namespace)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Role {
    /// Holds the job's container and its services.
    Job,
    /// Runs one Docker action.
    Step,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Pods {
    /// Known if the runner is in a pod, and the agent can see the kubelet's folders.
    pub runner: Option<PodName>,
    uses_hooks: bool,
    /// By cgroup.
    of_job: Option<String>,
    of_steps: Vec<String>,
    /// The Worker's children that may be running.
    callers: Vec<Caller>,
    /// How many of them have seen something start in the job's pod. Seeing the pod is not
    /// enough: in a sandboxed one, its steps would be out of sight.
    calls_served: usize,
}

#[derive(Debug, Serialize, Deserialize)]
struct Caller {
    tgid: u32,
    number: u32,
    is_served: bool,
}

impl Pods {
    pub fn has(&self, cgroup: &str) -> bool {
        let mut own = self.of_job.iter().chain(&self.of_steps);
        own.any(|own| own == cgroup)
    }

    pub fn expects_some(&self) -> bool {
        self.uses_hooks && self.runner.is_some()
    }

    /// Takes the pod if it is one that this runner's hooks would make.
    fn claim(&mut self, cgroup: &str, name: &PodName) {
        let runner = self.runner.as_ref().filter(|_| self.uses_hooks);
        match runner.and_then(|runner| name.role_for(runner)) {
            Some(Role::Job) => self.of_job = Some(cgroup.to_owned()),
            Some(Role::Step) if self.of_steps.len() < MAX_STEP_PODS => {
                self.of_steps.push(cgroup.to_owned());
            }
            _ => {}
        }
    }

    fn lacks(&self, calls: HookCalls, is_over: bool) -> Option<&'static str> {
        let is_unseen = is_over && calls.has_asked_for_job_pod && self.of_job.is_none();
        if is_unseen || calls.in_job_pod > self.calls_served {
            Some("a job pod that was not seen on the runner's node")
        } else if calls.with_own_pod() > self.of_steps.len() || (is_over && !calls.add_up()) {
            Some("a step whose pod was not seen on the runner's node")
        } else {
            None
        }
    }
}

impl Job {
    /// A child of the Worker has started, in a runner that has container hooks.
    pub(super) fn note_hook_caller(&mut self, tgid: u32, number: u32) {
        self.containers.pods.uses_hooks = true;
        if self.containers.pods.runner.is_none() {
            let detail = "the runner's container hooks";
            self.out.gap(GapKind::DaemonNotFollowed, detail);
        }
        self.forget_ended_callers();
        self.containers.pods.callers.push(Caller {
            tgid,
            number,
            is_served: false,
        });
    }

    /// Something has started in the pod. If that is the job's, returns the process that it works
    /// for, unless several steps are running.
    pub(super) fn serve_hook_caller(&mut self, cgroup: &str) -> Option<u32> {
        self.forget_ended_callers();
        let pods = &mut self.containers.pods;
        if pods.of_job.as_deref() == Some(cgroup) {
            for caller in &mut pods.callers {
                pods.calls_served += usize::from(!caller.is_served);
                caller.is_served = true;
            }
        }
        match &pods.callers[..] {
            [only] if pods.has(cgroup) => Some(only.number),
            _ => None,
        }
    }

    fn forget_ended_callers(&mut self) {
        self.containers.pods.callers.retain(|caller| {
            let process = self.processes.get(caller.tgid);
            process.is_some_and(|process| process.number == caller.number)
        });
    }

    /// Declares a gap if the hooks have had a pod that we did not see.
    pub(super) fn check_pods(&mut self, is_over: bool) {
        let pods = &self.containers.pods;
        let runner = self.runner.as_ref().filter(|_| pods.expects_some());
        if let Some(detail) = runner.and_then(|runner| pods.lacks(runner.worker.hooks, is_over)) {
            self.out.gap(GapKind::DaemonNotFollowed, detail);
        }
    }
}

impl Tracker {
    pub(super) fn pod_name(&self, cgroup: &str) -> Option<PodName> {
        PodName::find(self.config.pod_logs.as_ref()?, cgroup)
    }

    /// Lets the job whose runner started the pod take it.
    pub(super) fn offer_pod(&mut self, cgroup: &str) {
        let all = || self.state.jobs.values().map(|job| &job.containers.pods);
        if !all().any(Pods::expects_some) || all().any(|pods| pods.has(cgroup)) {
            return;
        }
        if let Some(name) = self.pod_name(cgroup) {
            for job in self.state.jobs.values_mut() {
                job.containers.pods.claim(cgroup, &name);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
            assert_eq!(
                PodName::find(logs.path(), &cgroup),
                Some(pod("ci", "runner-1"))
            );
        }
        let path = ["kubepods-burstable.slice".into(), "podman".into()];
        assert_eq!(pod_of(&path), None);
    }

    fn pod(namespace: &str, name: &str) -> PodName {
        PodName {
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    #[test]
    fn only_the_runners_whole_name_in_its_namespace_ties_a_pod() {
        let role = |namespace, name| pod(namespace, name).role_for(&pod("ci", "r-1"));
        assert_eq!(role("ci", "r-1-workflow"), Some(Role::Job));
        assert_eq!(role("ci", "r-1-step-0a1b2c3d"), Some(Role::Step));
        assert_eq!(role("ci", "r-1-step-0a1b2c3d-x7k2p"), Some(Role::Step));
        for name in ["r-1", "r-12-workflow", "r-1-workflow-2", "r-1-step-1"] {
            assert_eq!(role("ci", name), None, "{name}");
        }
        assert_eq!(role("other", "r-1-workflow"), None);

        let long = "r".repeat(55);
        let cut = pod("ci", &format!("{}-workflow", &long[..54]));
        assert_eq!(cut.role_for(&pod("ci", &long)), None);
    }
}
