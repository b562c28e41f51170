//! Follows a job's forks, execs and exits, and numbers its processes and steps for its events.

use std::{
    collections::{HashMap, VecDeque},
    rc::Rc,
};

use runprint_model::{
    text,
    v1::{self, Adopt, Fork, Origin, event::Kind},
};
use serde::{Deserialize, Serialize};

use super::{cgroups::RUNTIMES, exec::Exec, packages::Launch};
use crate::{
    batcher::Batcher,
    kernel::abi::{self, Actor, RingRecord},
    procfs::Proc,
};

/// A socket can go on sending after its owner has exited.
const MAX_RECENTLY_EXITED: usize = 1024;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[expect(clippy::struct_excessive_bools, reason = "each is inherited by itself")]
pub struct Process {
    pub number: u32,
    pub unit: u64,
    /// The kernel's stamps at its fork and at its latest exec.
    pub born: u64,
    pub stamp: u64,
    /// Set while it has begun this step and has yet to exec.
    pub begins_step: u32,
    /// It descends from one of the CI system's own helpers.
    pub is_scaffolding: bool,
    /// It is the host's, and the job has not put it to work.
    pub is_hosts: bool,
    /// The cgroup of the container that it is in, or 0.
    pub container: u64,
    /// Of a shared engine's: the client below which it stands.
    #[serde(default)]
    pub serves: u32,
    /// It is, or descends from, a container runtime that the job started itself.
    #[serde(default)]
    pub is_contained: bool,
    /// It is Docker's daemon, and the job started it outside any container.
    #[serde(default)]
    pub is_own_docker: bool,
    /// The package and script that it runs within, if any.
    pub script: Option<Rc<str>>,
    #[serde(default)]
    pub program: Rc<str>,
    /// Tells the script of its nearest interpreter from others.
    #[serde(default)]
    pub interpreted: usize,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ProcessTable {
    live: HashMap<u32, Process>,
    recently_exited: VecDeque<(u32, Process)>,
    numbered: u32,
    steps: HashMap<u64, u32>,
    /// The root's number.
    pub root: u32,
}

/// For [`ProcessTable::adopt`].
pub fn adoption(origin: Origin, pid: u32, program: impl Into<Vec<u8>>) -> Adopt {
    Adopt {
        pid,
        program: program.into(),
        origin: origin.into(),
        ..Adopt::default()
    }
}

impl ProcessTable {
    /// Numbers a process that inherits from `template`.
    pub fn insert(&mut self, actor: &Actor, template: Process) -> &mut Process {
        self.numbered = self.numbered.saturating_add(1);
        let process = Process {
            number: self.numbered,
            unit: actor.unit,
            born: actor.stamp,
            stamp: actor.stamp,
            ..template
        };
        self.live.entry(actor.tgid).insert_entry(process).into_mut()
    }

    /// Introduces a process whose fork was not seen. `adoption` gives all but its number.
    pub fn adopt(&mut self, actor: &Actor, mut adoption: Adopt, out: &mut Batcher) -> &mut Process {
        let origin = adoption.origin();
        if origin == Origin::Root {
            self.root = self.numbered + 1;
        }
        let process = self.insert(actor, Process::default());
        process.program = text::from_job(&adoption.program).into();
        (process.is_hosts, adoption.process) = (origin == Origin::Host, process.number);
        out.push(Kind::Adopt(adoption));
        process
    }

    pub fn enter_container(&mut self, exec: &Exec, parent: u32, out: &mut Batcher) {
        let RingRecord { actor, process, .. } = exec.record;
        let adoption = Adopt {
            parent,
            ..adoption(Origin::Container, process.pid, exec.program)
        };
        self.adopt(actor, adoption, out).container = process.cgroup;
    }

    pub fn fork(&mut self, record: &RingRecord, out: &mut Batcher) {
        let parent = Actor {
            tgid: record.process.parent_tgid,
            stamp: record.process.previous_stamp,
            ..record.actor
        };
        let mut child = self.resolve(&parent, out);
        let parent = child.number;
        let step = if parent == self.root {
            self.step_number(record.actor.step)
        } else {
            0
        };
        child.begins_step = step;
        out.push(Kind::Fork(Fork {
            parent,
            process: self.insert(&record.actor, child).number,
            pid: record.process.pid,
            step,
        }));
    }

    /// The process, if this is the first exec of a step.
    pub fn beginning_step(
        &mut self,
        RingRecord { actor, process, .. }: &RingRecord,
    ) -> Option<&mut Process> {
        let found = self.live.get_mut(&actor.tgid);
        found.filter(|found| found.begins_step != 0 && found.stamp == process.previous_stamp)
    }

    pub fn exec(&mut self, exec: &Exec, out: &mut Batcher) {
        let record = exec.record;
        let before = Actor {
            stamp: record.process.previous_stamp,
            ..record.actor
        };
        let mut process = self.resolve(&before, out);
        (process.stamp, process.unit) = (record.actor.stamp, record.actor.unit);
        process.program = text::from_job(exec.program).into();
        process.is_contained |= RUNTIMES.iter().any(|name| name.as_bytes() == exec.program);
        process.is_own_docker = exec.program == b"dockerd"
            && record.actor.role == abi::ROLE_MEMBER
            && !process.is_contained;
        let is_launch = std::mem::take(&mut process.begins_step) == 0
            && !exec.path.is_empty()
            && !record.has(abi::FLAG_ENTERS_CONTAINER);
        let launch = is_launch.then_some(Launch {
            program: exec.program,
            directory: &exec.path,
            environment: &exec.environment,
            is_nested: process.script.is_some(),
        });
        let read = |name: &str| Proc(record.process.agent_pid).read_in_working_directory(name);
        // A script's children inherit what marked it as one.
        let script = launch
            .and_then(|launch| launch.script(read))
            .filter(|script| {
                let key = text::from_job(&[&script.package[..], b" ", &script.script].concat());
                process.script.replace(key.as_str().into()).as_deref() != Some(&key)
            });
        out.push(Kind::Exec(v1::Exec {
            process: process.number,
            program: exec.program.to_vec(),
            script,
            interpreted: None,
        }));
        if let Some(live) = self.live.get_mut(&record.actor.tgid) {
            *live = process;
        }
    }

    /// Returns its number.
    pub fn exit(&mut self, tgid: u32, out: &mut Batcher) -> Option<u32> {
        let process = self.retire(tgid)?;
        out.push(Kind::Exit(v1::Exit { process }));
        Some(process)
    }

    /// The process as it was at the actor's stamp. If that is one we never saw, its fork or
    /// exec was lost, and it gets a lineage that says so.
    pub fn resolve(&mut self, actor: &Actor, out: &mut Batcher) -> Process {
        let was_then = |process: &&Process| (process.born..=process.stamp).contains(&actor.stamp);
        let mut exited = self
            .recently_exited
            .iter()
            .rev()
            .filter(|(tgid, _)| *tgid == actor.tgid);
        let known = self.live.get(&actor.tgid).filter(was_then);
        if let Some(known) =
            known.or_else(|| exited.find_map(|(_, process)| Some(process).filter(was_then)))
        {
            return known.clone();
        }
        let adoption = Adopt {
            parent: self.root,
            origin: Origin::LineageLost.into(),
            step: self.step_number(actor.step),
            ..Adopt::default()
        };
        // An old socket's owner must not displace the pid's present one.
        let newer = self
            .live
            .get(&actor.tgid)
            .filter(|process| process.born > actor.stamp)
            .cloned();
        let adopted = self.adopt(actor, adoption, out).clone();
        if let Some(newer) = newer {
            self.retire(actor.tgid);
            self.live.insert(actor.tgid, newer);
        }
        adopted
    }

    pub fn get(&self, tgid: u32) -> Option<&Process> {
        self.live.get(&tgid)
    }

    pub fn get_mut(&mut self, tgid: u32) -> Option<&mut Process> {
        self.live.get_mut(&tgid)
    }

    fn retire(&mut self, tgid: u32) -> Option<u32> {
        let process = self.live.remove(&tgid)?;
        let number = process.number;
        if self.recently_exited.len() == MAX_RECENTLY_EXITED {
            self.recently_exited.pop_front();
        }
        self.recently_exited.push_back((tgid, process));
        Some(number)
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &Process)> {
        self.live.iter().map(|(tgid, process)| (*tgid, process))
    }

    /// 0 for the kernel's 0, which is no step.
    pub fn step_number(&mut self, step: u64) -> u32 {
        if step == 0 {
            return 0;
        }
        let next = u32::try_from(self.steps.len() + 1).unwrap_or(u32::MAX);
        *self.steps.entry(step).or_insert(next)
    }
}
