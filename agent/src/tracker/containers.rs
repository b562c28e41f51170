//! Ties containers to jobs. A container descends from its runtime and not from the job, so
//! the two are joined by their pod, or by what the job asked the daemon.

use std::collections::{HashMap, HashSet, VecDeque};

use runprint_model::{
    text,
    v1::{Adopt, GapKind, Origin},
};
use serde::{Deserialize, Serialize};

use super::{
    Tracker,
    job::{Exec, Job},
    pods::{Pods, pod_of},
};
use crate::{kernel::abi, runner};

/// runc runs a sealed copy of itself, under one of these names.
pub const RUNTIMES: [&str; 5] = [
    "runc",
    "crun",
    "youki",
    "memfd:runc_cloned",
    "memfd:crun_cloned",
];
pub const MAX_REMEMBERED: usize = 4096;
/// How long after a request to systemd a new service may be the job's doing.
const SERVICE_WINDOW: u64 = 30 * super::SECOND;
const SHORTEST_ID: usize = 12;

#[derive(Debug, Serialize, Deserialize)]
pub struct Asked {
    /// An id, a prefix of one, or a name.
    pub container: String,
    pub by: u32,
    pub is_exec: bool,
}

impl Asked {
    fn names(&self, id: &str) -> bool {
        self.container.len() >= SHORTEST_ID && id.starts_with(&self.container)
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Containers {
    pod: Option<String>,
    /// The pods that the job's runner started.
    #[serde(default)]
    pub pods: Pods,
    /// Cgroups that had processes when the job began.
    older_cgroups: HashSet<u64>,
    /// The host's or pod's processes that were tagged for this job: tgid, pid and program.
    pub adopted: Vec<(u32, u32, String)>,
    /// The first process of each step, by the step's token.
    steps: HashMap<String, u32>,
    /// Who started each container, by its id.
    starters: HashMap<String, u32>,
    pub asked: VecDeque<Asked>,
    /// Connections on which nothing has been written yet, by tgid and descriptor.
    pub silent: HashSet<(u32, u64)>,
    pub has_reached_daemon: bool,
    /// It has reached one whose own traffic we cannot call the job's.
    pub has_shared_daemon: bool,
    pub asked_systemd_at: Option<u64>,
}

impl Containers {
    pub fn begin(&mut self, pod: Option<&str>, older_cgroups: HashSet<u64>) {
        (self.pod, self.older_cgroups) = (pod.map(str::to_owned), older_cgroups);
    }

    pub fn note_adopted(&mut self, tgid: u32, pid: u32, program: &[u8]) {
        self.adopted.push((tgid, pid, text::from_job(program)));
    }

    pub fn take_adopted(&mut self) -> impl Iterator<Item = u32> {
        self.adopted.drain(..).map(|(tgid, ..)| tgid)
    }

    pub fn note_step(&mut self, token: Option<String>, process: u32) {
        if let Some(token) = token.filter(|_| self.steps.len() < MAX_REMEMBERED) {
            self.steps.insert(token, process);
        }
    }

    pub fn may_start_some(&self) -> bool {
        self.has_reached_daemon || !self.adopted.is_empty() || self.pods.expects_some()
    }

    /// It may have run out of the probes' sight, as below `record`'s own cgroup.
    pub fn awaits_one(&self) -> bool {
        self.has_shared_daemon && !self.asked.is_empty()
    }

    fn may_have_started_service(&self, now: u64) -> bool {
        self.asked_systemd_at
            .is_some_and(|at| now.saturating_sub(at) < SERVICE_WINDOW)
    }

    /// Any container can be given a copy of a step's variables, so they tie only one that a daemon
    /// of the host may have started for the job.
    fn may_be_tied_by_token(&self, pod: Option<&str>) -> bool {
        pod.is_none() && (self.pod.is_none() || self.has_shared_daemon)
    }

    fn was_asked(&self, id: &str, is_exec: bool) -> bool {
        self.asked
            .iter()
            .any(|asked| asked.is_exec == is_exec && asked.names(id))
    }

    /// Takes the newest request that names the container, or failing that, one that may
    /// have named it by its name.
    fn take_asker(&mut self, id: &str, is_exec: bool) -> Option<u32> {
        let is_name =
            |asked: &Asked| asked.container.len() < SHORTEST_ID || !is_hex(&asked.container);
        let find = |fits: &dyn Fn(&Asked) -> bool| {
            self.asked
                .iter()
                .rposition(|asked| asked.is_exec == is_exec && fits(asked))
        };
        let position = find(&|asked| asked.names(id)).or_else(|| find(&is_name))?;
        self.asked.remove(position).map(|asked| asked.by)
    }
}

impl Job {
    fn admit(&mut self, exec: &Exec, id: Option<&str>, token: Option<&str>) {
        let caller = pod_of(&exec.path).and_then(|pod| self.serve_hook_caller(pod));
        let (event, containers) = (exec.event, &mut self.containers);
        let is_container = id.is_some() || event.has(abi::FLAG_OWN_PID_NAMESPACE);
        let before = self
            .processes
            .get(event.actor.tgid)
            .filter(|process| process.stamp == event.process.previous_stamp);
        // An entry that execs again is still the same one. And a cgroup alone makes no
        // container: systemd gives each service one, whoever asked for it.
        let is_new = is_container || containers.may_have_started_service(event.time);
        if before.is_some_and(|before| before.container == event.process.cgroup || !is_new) {
            self.add_unit(event.actor.unit);
            return self.exec(exec);
        }
        let id = id.unwrap_or_default();
        let starter = containers.starters.get(id).copied();
        let is_exec = starter.is_some() || containers.older_cgroups.contains(&event.process.cgroup);
        let asker = caller.or_else(|| containers.take_asker(id, is_exec));
        let step = token.and_then(|token| containers.steps.get(token)).copied();
        let parent = step.or(asker).or(starter).unwrap_or(self.processes.root);
        if !is_exec && !id.is_empty() && containers.starters.len() < MAX_REMEMBERED {
            containers.starters.insert(id.to_owned(), parent);
        }
        self.out.set_time(event.time);
        self.exit(&event.actor);
        self.add_unit(event.actor.unit);
        self.traffic
            .names
            .add_container_network(event.process.network);
        let adoption = Adopt {
            parent,
            pid: event.process.pid,
            program: exec.program.to_vec(),
            origin: Origin::Container.into(),
            ..Adopt::default()
        };
        self.processes.adopt(&event.actor, adoption, &mut self.out);
        if let Some(entry) = self.processes.get_mut(event.actor.tgid) {
            entry.container = event.process.cgroup;
        }
    }
}

impl Tracker {
    pub(super) fn enter_container(&mut self, exec: &Exec) {
        let (actor, process) = (&exec.event.actor, &exec.event.process);
        let id = exec.path.iter().find_map(|name| container_id(name));
        let (pod, token) = (pod_of(&exec.path), runner::step_token(&exec.environment));
        if let Some(pod) = pod {
            self.offer_pod(pod);
        }
        // Strongest first. A step's token is last but one, since the job can read it.
        let ties: [&dyn Fn(&Job) -> bool; 7] = [
            &|job| job.has_unit(process.previous_unit),
            &|job| pod.is_some() && job.containers.pod.as_deref() == pod,
            &|job| pod.is_some_and(|pod| job.containers.pods.has(pod)),
            &|job| id.is_some_and(|id| job.containers.starters.contains_key(id)),
            &|job| id.is_some_and(|id| job.containers.was_asked(id, false)),
            &|job| {
                let is_steps = |token| job.containers.steps.contains_key(token);
                job.containers.may_be_tied_by_token(pod) && token.as_ref().is_some_and(is_steps)
            },
            &|job| id.is_some_and(|id| job.containers.was_asked(id, true)),
        ];
        let jobs = &mut self.state.jobs;
        let owner = ties
            .iter()
            .find_map(|tie| jobs.iter().find(|(_, job)| tie(job)).map(|(root, _)| *root));
        if let Some(job) = owner.and_then(|root| jobs.get_mut(&root)) {
            self.tables.bind_unit(actor.unit);
            return job.admit(exec, id, token.as_deref());
        }

        self.tables.close_unit(actor.unit);
        self.tables.remove_tag(actor.tgid, actor.unit);
        if id.is_none() && !exec.event.has(abi::FLAG_OWN_PID_NAMESPACE) {
            for job in jobs
                .values_mut()
                .filter(|job| job.containers.may_have_started_service(exec.event.time))
            {
                job.out
                    .gap(GapKind::DaemonNotFollowed, "a service that systemd started");
            }
            return;
        }
        // It may be anyone's, so it enters no profile; whoever may have started it has a gap.
        for job in jobs
            .values_mut()
            .filter(|job| job.containers.has_shared_daemon)
        {
            let is_older = job.containers.older_cgroups.contains(&process.cgroup);
            if !is_older || job.containers.asked.iter().any(|asked| asked.is_exec) {
                job.out.gap(
                    GapKind::DaemonNotFollowed,
                    "a container that cannot be tied to a job",
                );
            }
        }
    }
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// From a cgroup's name: `<id>`, or `docker-<id>.scope` and its like.
fn container_id(cgroup: &str) -> Option<&str> {
    cgroup
        .split(['-', '.', ':'])
        .find(|part| part.len() == 64 && is_hex(part))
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
}
