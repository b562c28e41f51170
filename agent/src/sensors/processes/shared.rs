//! The container engines that serve a whole host. While any job is open they are watched as a
//! unit of their own, and what they do is a job's whenever they have no other client at work.

use std::collections::{HashMap, HashSet, VecDeque};

use runprint_model::text;
use serde::{Deserialize, Serialize};

use super::{
    cgroups::{container_id, pod_of},
    clients::{Clients, MAX_REMEMBERED},
    entry::ContainerEntry,
    exec::Exec,
    requests::{Request, is_id},
};
use crate::kernel::{
    self, Tables, Task,
    abi::{self, Actor, RingRecord},
};

const ENGINES: [&str; 3] = ["dockerd", "podman", "buildkitd"];
/// It starts Docker's containers. Its own traffic may be a kubelet's pulls.
const RUNTIME: &str = "containerd";
/// It carries the traffic of anybody's published ports.
const PORT_FORWARDER: &str = "docker-proxy";
/// With socket activation, it is what a client connects to.
const ACTIVATOR: &str = "systemd";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SharedProcess {
    pub pid: u32,
    pub program: String,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SharedEngines {
    /// 0 while they are not watched.
    unit: u64,
    /// The engines and what they have started, by tgid.
    processes: HashMap<u32, SharedProcess>,
    activators: HashSet<u32>,
    /// Their clients that are in no job.
    pub strangers: Clients,
    /// They started while the probes rested, so some may have asked for work unheard.
    #[serde(default)]
    pub has_unheard_clients: bool,
    /// The ids of containers that are known to be no job's, or prefixes of them.
    others: VecDeque<String>,
    losses: u64,
}

fn named<'a>(tasks: &'a [Task], name: &'static str) -> impl Iterator<Item = &'a Task> {
    tasks.iter().filter(|task| task.program == name.as_bytes())
}

impl SharedEngines {
    pub fn is_engine(program: &[u8]) -> bool {
        ENGINES.iter().any(|engine| engine.as_bytes() == program)
    }

    pub fn has(&self, unit: u64) -> bool {
        self.unit != 0 && unit == self.unit
    }

    /// The engines among `tasks`, with their runtime. One in a pod or a container serves that.
    pub fn among<'a>(tasks: &'a [Task], tables: &Tables) -> Vec<&'a Task> {
        let is_free = |task: &&Task| {
            pod_of(&task.cgroup_path).is_none()
                && (task.cgroup_path.iter()).all(|name| container_id(name).is_none())
                && (task.tag.role == abi::ROLE_SHARED || tables.unit(task.tag.unit).is_none())
        };
        let engines = ENGINES.into_iter().flat_map(|name| named(tasks, name));
        let mut daemons: Vec<_> = engines.filter(is_free).collect();
        if !daemons.is_empty() {
            daemons.extend(named(tasks, RUNTIME).filter(is_free));
        }
        daemons
    }

    /// Tags those among `tasks` that are not watched yet.
    pub fn watch(&mut self, tasks: &[Task], tables: &mut Tables) {
        self.activators = named(tasks, ACTIVATOR).map(|task| task.tag.tgid).collect();
        // An exit may have been lost, and an engine's requests to its runtime are its own.
        let mut running: HashSet<_> = tasks.iter().map(|task| task.tag.tgid).collect();
        for task in Self::among(tasks, tables) {
            if self.unit == 0 {
                self.unit = Some(kernel::now())
                    .filter(|id| tables.open_unit(*id))
                    .unwrap_or(0);
            }
            let tag = Actor {
                unit: self.unit,
                stamp: kernel::now(),
                tgid: task.tag.tgid,
                role: abi::ROLE_SHARED,
                ..Actor::default()
            };
            if self.unit != 0 && !self.has(task.tag.unit) && tables.set_tag(&tag) {
                let (pid, program) = (task.process.agent_pid, text::from_job(&task.program));
                self.processes
                    .insert(tag.tgid, SharedProcess { pid, program });
            }
            running.remove(&tag.tgid);
        }
        self.strangers.retain(|tgid| running.contains(&tgid));
    }

    pub fn stop_watching(&mut self, tables: &mut Tables) {
        tables.close_unit(std::mem::take(&mut self.unit));
        self.processes.clear();
        (self.losses, self.has_unheard_clients) = (0, false);
    }

    pub fn may_fetch_for_others(&self) -> bool {
        self.has_unheard_clients || self.strangers.is_fetching()
    }

    /// Whether some of their events have been lost since the last call.
    pub fn has_new_losses(&mut self, tables: &Tables) -> bool {
        let unit = tables.unit(self.unit).unwrap_or_default();
        let losses = unit.lost + unit.events_lost + unit.untracked;
        std::mem::replace(&mut self.losses, losses) < losses
    }

    /// Takes a fork or an exit of theirs.
    pub fn follow(&mut self, record: &RingRecord) {
        let (tgid, process) = (record.actor.tgid, record.process);
        if record.kind == abi::EVENT_EXIT {
            self.processes.remove(&tgid);
        } else if let Some(parent) = self.processes.get(&process.parent_tgid) {
            let (pid, program) = (process.pid, parent.program.clone());
            self.processes.insert(tgid, SharedProcess { pid, program });
        }
    }

    pub fn exec(&mut self, exec: &Exec) {
        if let Some(process) = self.processes.get_mut(&exec.record.actor.tgid) {
            process.program = text::from_job(exec.program);
        }
    }

    /// The process, if its traffic is what clients have asked for.
    pub fn fetcher(&self, tgid: u32) -> Option<&SharedProcess> {
        let is_for_all = |it: &str| it.starts_with(RUNTIME) || it == PORT_FORWARDER;
        self.processes
            .get(&tgid)
            .filter(|it| !is_for_all(&it.program))
    }

    /// Whether a client's connection or write goes to one of them.
    pub fn is_reached_by(&self, record: &RingRecord) -> bool {
        let (socket, listener) = (record.flow().port, record.flow().offset);
        let is_activated = self.activators.contains(&listener) && !self.processes.is_empty();
        socket == u16::from(abi::KNOWN_ENGINE_SOCKET)
            && (is_activated || self.fetcher(listener).is_some())
    }

    /// Takes the record of a process that is in no job.
    pub fn hear_stranger(&mut self, record: &RingRecord, data: &[u8]) {
        match record.kind {
            abi::EVENT_EXIT => self.strangers.retain(|tgid| tgid != record.actor.tgid),
            abi::EVENT_DAEMON_CONNECT | abi::EVENT_DAEMON_WRITE => {
                match self.strangers.hear(record, data) {
                    Some(Request::Start(id)) if is_id(&id) => self.note_others(id),
                    Some(request) => self.strangers.set_to_work(record, &request),
                    None => {}
                }
            }
            _ => {}
        }
    }

    pub fn note_others(&mut self, container: String) {
        if self.others.len() == MAX_REMEMBERED {
            self.others.pop_front();
        }
        self.others.push_back(container);
    }

    /// Whether they started it, and for nobody that is known to be in no job.
    pub fn may_be_a_jobs(&self, entry: &ContainerEntry) -> bool {
        let is_others = |id: &str| self.others.iter().any(|other| id.starts_with(other));
        self.has(entry.exec.record.process.previous_unit)
            && entry.pod.is_none()
            && !entry.id.is_some_and(is_others)
            && !self.strangers.is_starting()
    }
}
