//! Gives a job's processes and steps the small numbers that its events use.

use std::collections::{HashMap, VecDeque};

use runprint_model::v1::{Adopt, Origin, event::Kind};
use serde::{Deserialize, Serialize};

use super::batcher::Batcher;
use crate::kernel::abi::Actor;

/// A socket can go on sending after its owner has exited.
const MAX_RECENTLY_EXITED: usize = 1024;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Process {
    pub number: u32,
    pub unit: u64,
    /// The kernel's stamps at its fork and at its latest exec.
    pub born: u64,
    pub stamp: u64,
    /// Set while it has begun this step and has yet to exec.
    pub begins_step: u32,
    /// It descends from one of the runner's own helpers.
    pub is_scaffolding: bool,
    /// It is the host's, and the job has not put it to work.
    pub is_hosts: bool,
    /// The cgroup of the container that it is in, or 0.
    pub container: u64,
    /// The package and script that it runs within, if any.
    pub script: Option<std::rc::Rc<str>>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Processes {
    live: HashMap<u32, Process>,
    recently_exited: VecDeque<(u32, Process)>,
    numbered: u32,
    steps: HashMap<u64, u32>,
    /// The root's number.
    pub root: u32,
}

impl Processes {
    /// Numbers a process that inherits from `template`.
    pub fn insert(&mut self, actor: &Actor, template: Process) -> u32 {
        self.numbered = self.numbered.saturating_add(1);
        let (unit, born, stamp) = (actor.unit, actor.stamp, actor.stamp);
        self.live.insert(
            actor.tgid,
            Process {
                number: self.numbered,
                unit,
                born,
                stamp,
                ..template
            },
        );
        self.numbered
    }

    /// Introduces a process whose fork was not seen. `adoption` gives all but its number.
    pub fn adopt(&mut self, actor: &Actor, adoption: Adopt, out: &mut Batcher) -> u32 {
        let is_hosts = adoption.origin() == Origin::Host;
        let process = self.insert(
            actor,
            Process {
                is_hosts,
                ..Process::default()
            },
        );
        out.push(Kind::Adopt(Adopt {
            process,
            ..adoption
        }));
        process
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
        self.adopt(actor, adoption, out);
        let adopted = self.live[&actor.tgid].clone();
        if let Some(newer) = newer {
            self.exit(actor.tgid);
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

    pub fn exit(&mut self, tgid: u32) -> Option<u32> {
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
