//! One open job: its sensors, what its CI system tells of it, and its units in the kernel.

use std::collections::{HashMap, HashSet};

use runprint_model::v1::{GapKind, JobEnded};
use serde::{Deserialize, Serialize};

use super::{ci_job::CiJob, units::UnitSet};
use crate::{
    kernel::{
        self, Tables, Task,
        abi::{self, Actor, RingRecord},
    },
    sensors::{
        JobSensors, SensorArgs,
        network::HostNames,
        processes::{ContainerEntry, Exec, SharedEngines, Tie, is_manager},
    },
};

#[derive(Debug, Serialize, Deserialize)]
pub struct WatchedJob<C> {
    pub sensors: JobSensors,
    pub ci: C,
    pub units: UnitSet,
    pub has_ended: bool,
}

impl<C: CiJob> WatchedJob<C> {
    pub fn handle(
        &mut self,
        record: &RingRecord,
        data: &[u8],
        args: &SensorArgs,
        host: &HostNames,
        engines: &SharedEngines,
    ) {
        self.sensors.out.set_time(record.time);
        self.has_ended |= record.kind == abi::EVENT_EXIT && record.actor.role == abi::ROLE_ROOT;
        if record.kind == abi::EVENT_ROOT_LOG {
            self.ci
                .root_wrote(&mut self.sensors, data, record.has(abi::FLAG_CONTINUED));
        } else {
            self.sensors.handle(record, data, args, host, engines);
        }
    }

    pub fn exec(&mut self, exec: &Exec) {
        self.sensors.out.set_time(exec.record.time);
        self.ci.before_exec(&mut self.sensors, exec);
        self.sensors.processes.exec(exec, &mut self.sensors.out);
    }

    pub fn tie(&mut self, entry: &ContainerEntry) -> Option<Tie> {
        let (before, processes) = (
            entry.exec.record.process.previous_unit,
            &self.sensors.processes,
        );
        let ties = [
            self.units.has(before).then_some(Tie::Descent),
            processes.containers.tie(entry, &processes.daemons),
            self.ci.tie(&self.sensors, entry),
        ];
        ties.into_iter().flatten().min()
    }

    pub fn admit(&mut self, entry: &ContainerEntry, tables: &mut Tables) {
        let record = entry.exec.record;
        self.sensors.out.set_time(record.time);
        if !self.units.add(record.actor.unit) {
            tables.dismiss(&record.actor);
            return self
                .sensors
                .out
                .gap(GapKind::TrackingFailed, "too many containers");
        }
        tables.bind_unit(record.actor.unit, self.units.root_unit);
        let starters = self.ci.admit(&self.sensors, entry);
        self.sensors.admit(entry, starters);
    }

    pub fn may_start_containers(&self) -> bool {
        self.sensors.processes.daemons.may_start_some() || self.ci.starts_containers()
    }

    /// Tags and introduces processes that are running: the root's descendants, or as
    /// `ROLE_HOST` its neighbours.
    pub fn adopt(&mut self, mut tasks: Vec<&Task>, root: &Actor, role: u8, tables: &mut Tables) {
        // Parents first.
        tasks.sort_by_key(|task| task.process.start);
        let mut steps = HashMap::<u32, u64>::new();
        for task in tasks {
            let tgid = task.tag.tgid;
            let inherited = steps.get(&task.process.parent_tgid).copied();
            let step = if role == abi::ROLE_HOST {
                0
            } else {
                inherited.unwrap_or(tgid.into())
            };
            let tag = Actor {
                step,
                stamp: kernel::now(),
                tgid,
                role,
                traits: u8::from(is_manager(&task.program)) * abi::TRAIT_PACKAGE_MANAGER,
                ..*root
            };
            if tables.set_tag(&tag) {
                steps.insert(tgid, step);
                self.sensors
                    .processes
                    .adopt(task, &tag, &mut self.sensors.out);
            } else {
                self.sensors.out.gap(GapKind::TrackingFailed, "");
            }
        }
    }

    /// A process that exited between a scan and its tag will never report its exit.
    pub fn forget_all_but(&mut self, alive: &HashSet<u32>, root: &Actor, tables: &mut Tables) {
        self.has_ended |= !alive.contains(&root.tgid);
        let known = self.sensors.processes.table.iter().map(|(tgid, _)| tgid);
        for tgid in known
            .filter(|tgid| !alive.contains(tgid))
            .collect::<Vec<_>>()
        {
            tables.remove_tag(tgid, root.unit);
            self.sensors.exit(tgid);
        }
    }

    /// Frees the units that it no longer needs, and states new losses.
    pub fn tally(&mut self, tables: &mut Tables) {
        let processes = self.sensors.processes.table.iter();
        let in_use = processes.map(|(_, process)| process.unit).collect();
        self.units.close_unused(tables, &in_use);
        self.units.state_losses(tables, &mut self.sensors.out);
        self.sensors.files.upkeep(false, &mut self.sensors.out);
    }

    /// Stops the kernel's reports. Descendants keep their tags, so that they cannot open a job.
    pub fn close(&mut self, tables: &mut Tables) {
        self.units.close(tables, |_| true);
        for (tgid, ..) in self.sensors.processes.daemons.adopted.drain(..) {
            tables.remove_tag(tgid, self.units.root_unit);
        }
    }

    pub fn ending(&self, tables: &Tables) -> JobEnded {
        let counts = self.units.counts(tables);
        JobEnded {
            result: self.ci.result().unwrap_or_default().into(),
            attempted: counts.attempted + self.sensors.served_attempts,
            folded: counts.folded,
            lost: counts.lost,
        }
    }

    /// Makes its last batch due.
    pub fn finish(&mut self, tables: &mut Tables) {
        // Containers may have joined it since it was closed.
        self.close(tables);
        self.sensors.out.set_time(kernel::now());
        self.units.state_losses(tables, &mut self.sensors.out);
        self.sensors.finish();
        self.ci.finish(&mut self.sensors);
        self.sensors.out.finish(self.ending(tables));
    }
}
