//! Ties containers to jobs. A container descends from its runtime and not from the job, so
//! the two are joined by their pod, or by what the job asked the daemon.

use std::collections::{HashMap, HashSet};

use runprint_model::v1::GapKind;
use serde::{Deserialize, Serialize};

use super::{clients::MAX_REMEMBERED, daemons::Daemons, entry::ContainerEntry};
use crate::batcher::Batcher;

/// Why a container may be a job's, strongest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tie {
    Descent,
    SamePod,
    /// Its pod is one that the CI system made for the job.
    MadePod,
    StartedBefore,
    AskedToStart,
    /// It has a step's variables, which the job can read and hand on.
    StepToken,
    AskedToExec,
}

/// The processes for which, by the CI system's account, a container was started.
#[derive(Debug, Clone, Copy, Default)]
pub struct Starters {
    /// The first of its step.
    pub step: Option<u32>,
    /// One that asked for it in some other way than through a daemon's socket.
    pub caller: Option<u32>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Containers {
    /// The cgroup of the job's own pod.
    pub pod: Option<String>,
    /// Cgroups that had processes when the job began.
    pub older_cgroups: HashSet<u64>,
    /// Who started each container, by its id.
    starters: HashMap<String, u32>,
}

impl Containers {
    pub fn tie(&self, entry: &ContainerEntry, daemons: &Daemons) -> Option<Tie> {
        if entry.pod.is_some() && self.pod.as_deref() == entry.pod {
            return Some(Tie::SamePod);
        }
        let id = entry.id?;
        (self.starters.contains_key(id).then_some(Tie::StartedBefore))
            .or_else(|| daemons.was_asked(id, false).then_some(Tie::AskedToStart))
            .or_else(|| daemons.was_asked(id, true).then_some(Tie::AskedToExec))
    }

    /// The process below which the entry of a new container, or of an exec in one, belongs.
    pub fn place(
        &mut self,
        entry: &ContainerEntry,
        known: Starters,
        otherwise: u32,
        daemons: &mut Daemons,
    ) -> u32 {
        let id = entry.id.unwrap_or_default();
        let starter = self.starters.get(id).copied();
        let is_exec = starter.is_some() || self.is_older(entry);
        let asker = known.caller.or_else(|| daemons.take_asker(id, is_exec));
        let parent = known.step.or(asker).or(starter).unwrap_or(otherwise);
        if !is_exec && !id.is_empty() && self.starters.len() < MAX_REMEMBERED {
            self.starters.insert(id.to_owned(), parent);
        }
        parent
    }

    /// It may be anyone's, so it enters no profile; whoever may have started it has a gap.
    pub fn note_untied(&self, entry: &ContainerEntry, daemons: &Daemons, out: &mut Batcher) {
        if !entry.is_container() {
            if daemons.may_have_started_service(entry.exec.record.time) {
                out.gap(GapKind::DaemonNotFollowed, "a service that systemd started");
            }
        } else if daemons.has_shared_daemon
            && (!self.is_older(entry) || daemons.has_asked_for_exec())
        {
            out.gap(
                GapKind::DaemonNotFollowed,
                "a container that cannot be tied to a job",
            );
        }
    }

    fn is_older(&self, entry: &ContainerEntry) -> bool {
        self.older_cgroups
            .contains(&entry.exec.record.process.cgroup)
    }
}
