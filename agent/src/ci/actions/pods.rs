//! Ties pods to a job whose runner starts them through Kubernetes. The tie is the pod's namespace
//! and name as the kubelet has them, since a pod can copy any variable of the job.

use serde::{Deserialize, Serialize};

use super::container_hooks::HookCalls;
use crate::sensors::processes::{PodName, ProcessTable};

const JOB_POD_SUFFIX: &str = "-workflow";
const STEP_POD_INFIX: &str = "-step-";
const STEP_POD_DIGITS: usize = 8;
const MAX_STEP_PODS: usize = 4096;

/// The hooks cut a long runner's name short. That ties nothing, since it may be another's too.
fn role_for(pod: &PodName, runner: &PodName) -> Option<Role> {
    let rest = pod.name.strip_prefix(&runner.name)?;
    let is_step = || {
        let random = rest.strip_prefix(STEP_POD_INFIX)?;
        (random.len() >= STEP_POD_DIGITS).then_some(Role::Step)
    };
    let role = (rest == JOB_POD_SUFFIX)
        .then_some(Role::Job)
        .or_else(is_step);
    role.filter(|_| pod.namespace == runner.namespace)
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
    runner: Option<PodName>,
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
    pub fn new(runner: Option<PodName>) -> Self {
        Self {
            runner,
            ..Self::default()
        }
    }

    pub fn has(&self, cgroup: &str) -> bool {
        let mut own = self.of_job.iter().chain(&self.of_steps);
        own.any(|own| own == cgroup)
    }

    pub fn expects_some(&self) -> bool {
        self.uses_hooks && self.runner.is_some()
    }

    /// Takes the pod if it is one that this runner's hooks would make.
    pub fn claim(&mut self, cgroup: &str, name: &PodName) {
        let runner = self
            .runner
            .as_ref()
            .filter(|_| self.uses_hooks && !self.has(cgroup));
        match runner.and_then(|runner| role_for(name, runner)) {
            Some(Role::Job) => self.of_job = Some(cgroup.to_owned()),
            Some(Role::Step) if self.of_steps.len() < MAX_STEP_PODS => {
                self.of_steps.push(cgroup.to_owned());
            }
            _ => {}
        }
    }

    /// The gap, if the hooks have had a pod that we did not see.
    pub fn lacks(&self, calls: HookCalls, is_over: bool) -> Option<&'static str> {
        let is_unseen = is_over && calls.has_asked_for_job_pod && self.of_job.is_none();
        if !self.expects_some() {
            None
        } else if is_unseen || calls.in_job_pod > self.calls_served {
            Some("a job pod that was not seen on the runner's node")
        } else if calls.with_own_pod() > self.of_steps.len() || (is_over && !calls.add_up()) {
            Some("a step whose pod was not seen on the runner's node")
        } else {
            None
        }
    }

    /// A child of the Worker has started, in a runner that has container hooks.
    pub fn note_caller(&mut self, tgid: u32, number: u32, processes: &ProcessTable) {
        self.uses_hooks = true;
        self.forget_ended_callers(processes);
        self.callers.push(Caller {
            tgid,
            number,
            is_served: false,
        });
    }

    /// Something has started in the pod. If that is the job's, returns the process that it works
    /// for, unless several steps are running.
    pub fn serve_caller(&mut self, cgroup: &str, processes: &ProcessTable) -> Option<u32> {
        self.forget_ended_callers(processes);
        if self.of_job.as_deref() == Some(cgroup) {
            for caller in &mut self.callers {
                self.calls_served += usize::from(!caller.is_served);
                caller.is_served = true;
            }
        }
        match &self.callers[..] {
            [only] if self.has(cgroup) => Some(only.number),
            _ => None,
        }
    }

    fn forget_ended_callers(&mut self, processes: &ProcessTable) {
        self.callers.retain(|caller| {
            let process = processes.get(caller.tgid);
            process.is_some_and(|process| process.number == caller.number)
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod(namespace: &str, name: &str) -> PodName {
        PodName {
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    #[test]
    fn only_the_runners_whole_name_in_its_namespace_ties_a_pod() {
        let role = |namespace, name| role_for(&pod(namespace, name), &pod("ci", "r-1"));
        assert_eq!(role("ci", "r-1-workflow"), Some(Role::Job));
        assert_eq!(role("ci", "r-1-step-0a1b2c3d"), Some(Role::Step));
        assert_eq!(role("ci", "r-1-step-0a1b2c3d-x7k2p"), Some(Role::Step));
        for name in ["r-1", "r-12-workflow", "r-1-workflow-2", "r-1-step-1"] {
            assert_eq!(role("ci", name), None, "{name}");
        }
        assert_eq!(role("other", "r-1-workflow"), None);

        let long = "r".repeat(55);
        let cut = pod("ci", &format!("{}-workflow", &long[..54]));
        assert_eq!(role_for(&cut, &pod("ci", &long)), None);
    }
}
