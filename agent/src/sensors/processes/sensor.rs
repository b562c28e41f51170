//! One job's processes, with the daemons and containers that work for it.

use runprint_model::{
    text,
    v1::{Adopt, GapKind, Origin},
};
use serde::{Deserialize, Serialize};

use super::{
    containers::{Containers, Starters},
    daemons::Daemons,
    entry::ContainerEntry,
    exec::Exec,
    shared::{SharedEngines, SharedProcess},
    table::{ProcessTable, adoption},
};
use crate::{
    batcher::Batcher,
    kernel::{
        Task,
        abi::{self, Actor, RingRecord},
    },
};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ProcessSensor {
    pub table: ProcessTable,
    pub daemons: Daemons,
    pub containers: Containers,
}

impl ProcessSensor {
    pub fn handle(
        &mut self,
        record: &RingRecord,
        data: &[u8],
        engines: &SharedEngines,
        out: &mut Batcher,
    ) {
        match record.kind {
            abi::EVENT_FORK => self.table.fork(record, out),
            abi::EVENT_LEFT_SCOPE if record.actor.role != abi::ROLE_HOST => {
                out.gap(GapKind::LeftScope, "");
            }
            _ => self
                .daemons
                .handle(record, data, engines, &mut self.table, out),
        }
    }

    pub fn exec(&mut self, exec: &Exec, out: &mut Batcher) {
        self.table.exec(exec, out);
        self.daemons
            .notice_exec(exec.record, exec.program, &mut self.table, out);
    }

    /// Introduces a process that was running before it got this tag.
    pub fn adopt(&mut self, task: &Task, tag: &Actor, out: &mut Batcher) {
        let is_hosts = tag.role == abi::ROLE_HOST;
        let origin = if is_hosts {
            Origin::Host
        } else {
            Origin::Descendant
        };
        let parent = self.table.get(task.process.parent_tgid);
        let parent = parent.filter(|parent| parent.is_hosts == is_hosts);
        let adoption = Adopt {
            parent: parent.map_or(0, |parent| parent.number),
            step: self.table.step_number(tag.step),
            ..adoption(origin, task.process.pid, task.program.clone())
        };
        self.table.adopt(tag, adoption, out);
        if is_hosts {
            let program = text::from_job(&task.program);
            self.daemons
                .adopted
                .push((tag.tgid, task.process.pid, program));
        }
    }

    /// `None` if the entry begins nothing new, as when it execs again.
    pub fn parent_of_new(&mut self, entry: &ContainerEntry, known: Starters) -> Option<u32> {
        let RingRecord {
            time,
            actor,
            process,
            ..
        } = entry.exec.record;
        let is_new = entry.is_container() || self.daemons.may_have_started_service(*time);
        let goes_on = self.table.get(actor.tgid).is_some_and(|before| {
            before.stamp == process.previous_stamp
                && (before.container == process.cgroup || !is_new)
        });
        // A build's containers are named in no request.
        let otherwise = self.served_client().unwrap_or(self.table.root);
        (!goes_on).then(|| {
            self.containers
                .place(entry, known, otherwise, &mut self.daemons)
        })
    }

    /// The process for which a shared engine is fetching or building. The CI system's own pulls
    /// do not count: they are of the images that the workflow names, which the diff shows.
    pub fn served_client(&self) -> Option<u32> {
        let clients = &self.daemons.clients;
        clients.fetching().into_iter().find_map(|tgid| {
            let client = self.table.get(tgid)?;
            (!client.is_scaffolding || clients.may_start(tgid)).then_some(client.number)
        })
    }

    /// Puts a shared engine's process below the client that it is serving. False if there is none.
    pub fn lend(&mut self, actor: &Actor, engine: &SharedProcess, out: &mut Batcher) -> bool {
        let Some(client) = self.served_client() else {
            return false;
        };
        let known = self.table.get(actor.tgid);
        if known.is_none_or(|it| (it.stamp, it.serves) != (actor.stamp, client)) {
            let adoption = Adopt {
                parent: client,
                ..adoption(Origin::Delegated, engine.pid, engine.program.as_str())
            };
            self.table.adopt(actor, adoption, out).serves = client;
        }
        true
    }

    pub fn finish(&self, out: &mut Batcher) {
        if self.daemons.awaits_one() {
            out.gap(
                GapKind::DaemonNotFollowed,
                "a container that was asked for and never seen",
            );
        }
    }
}
