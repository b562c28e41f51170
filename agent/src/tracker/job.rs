//! One open job: its processes, its steps, and the kernel's counts for it.

use std::collections::{HashMap, HashSet};

use runprint_model::{
    text,
    v1::{self, Fork, GapKind, JobEnded, JobIdentified, JobStarted, Run, event::Kind},
};
use serde::{Deserialize, Serialize};

use super::{
    Config,
    batcher::Batcher,
    containers::Containers,
    processes::{Process, Processes},
    traffic::Traffic,
};
use crate::{
    environment::Environment,
    kernel::{
        self, Tables,
        abi::{self, Actor, Event, Unit},
        preflight,
    },
    naming::{HostNames, NameBook},
    packages::Launch,
    procfs::Proc,
    runner::{self, Worker},
};

pub struct Exec<'a> {
    pub event: &'a Event,
    pub program: &'a [u8],
    /// Empty unless the kernel sent it.
    pub environment: Environment,
    /// Leaf first: the cgroup of a job's or container's first process, else the working directory.
    pub path: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
struct Counts {
    attempted: u64,
    folded: u64,
    lost: u64,
    events_lost: u64,
    untracked: u64,
}

impl Counts {
    fn plus(self, unit: Unit) -> Self {
        Self {
            attempted: self.attempted + unit.attempted,
            folded: self.folded + unit.folded,
            lost: self.lost + unit.lost,
            events_lost: self.events_lost + unit.events_lost,
            untracked: self.untracked + unit.untracked,
        }
    }
}

/// What the job's runner has told us. `record` has no runner.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Runner {
    pub worker: Worker,
    pub name: String,
    /// The Worker's pid, if its log has to be read from disk because we came late.
    pub catching_up_with: Option<u32>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Job {
    pub out: Batcher,
    pub processes: Processes,
    pub traffic: Traffic,
    pub containers: Containers,
    pub runner: Option<Runner>,
    pub has_ended: bool,
    root_unit: u64,
    /// The kernel units that report to it, and whether each is still open there.
    units: HashMap<u64, bool>,
    of_closed_units: Counts,
    stated: Counts,
}

impl Job {
    pub fn new(mut out: Batcher, root_unit: u64, names: NameBook, runner: Option<Runner>) -> Self {
        out.push(Kind::JobStarted(JobStarted {
            agent_version: env!("CARGO_PKG_VERSION").to_owned(),
            kernel_release: preflight::kernel_release(),
        }));
        Self {
            out,
            processes: Processes::default(),
            traffic: Traffic::new(names),
            containers: Containers::default(),
            runner,
            has_ended: false,
            root_unit,
            units: HashMap::from([(root_unit, true)]),
            of_closed_units: Counts::default(),
            stated: Counts::default(),
        }
    }

    pub fn has_unit(&self, unit: u64) -> bool {
        self.units.contains_key(&unit)
    }

    pub fn add_unit(&mut self, unit: u64) {
        self.units.insert(unit, true);
    }

    pub fn is_mid_message(&self) -> bool {
        self.traffic.is_mid_message()
            || self
                .runner
                .as_ref()
                .is_some_and(|runner| runner.worker.is_mid_entry())
    }

    pub fn handle(&mut self, event: &Event, data: &[u8], config: &Config, host: &HostNames) {
        self.out.set_time(event.time);
        match event.kind {
            abi::EVENT_FORK => self.fork(event),
            abi::EVENT_EXIT => self.exit(&event.actor),
            abi::EVENT_LEFT_SCOPE if event.actor.role != abi::ROLE_HOST => {
                self.out.gap(GapKind::LeftScope, "");
            }
            abi::EVENT_WORKER_LOG => {
                let continues = event.has(abi::FLAG_CONTINUED);
                let run = self
                    .runner
                    .as_mut()
                    .and_then(|runner| runner.worker.wrote(data, continues));
                self.identify(run);
                self.check_pods(false);
            }
            abi::EVENT_DAEMON_CONNECT | abi::EVENT_DAEMON_WRITE
                if event.flow().port == u16::from(abi::KNOWN_SERVICE_SOCKET) =>
            {
                self.ask_service(event, data);
            }
            abi::EVENT_DAEMON_CONNECT => self.reach_daemon(event),
            abi::EVENT_DAEMON_WRITE => self.ask_daemon(event, data),
            abi::EVENT_ATTEMPT => {
                self.notice_daemon_port(event);
                let process = self.processes.resolve(&event.actor, &mut self.out).number;
                self.traffic
                    .attempt(process, &event.flow(), host, &mut self.out);
            }
            abi::EVENT_SENT | abi::EVENT_RECEIVED => {
                let process = self.processes.resolve(&event.actor, &mut self.out).number;
                self.traffic
                    .payload(process, event, data, (&config.proxies, host), &mut self.out);
            }
            // A dedicated host's own resolver answers, as it should.
            abi::EVENT_POSED_AS_RESOLVER if event.actor.role != abi::ROLE_HOST => {
                let flow = event.flow();
                self.traffic.names.job_posed_as(flow.remote(), flow.network);
            }
            abi::EVENT_PACKET_SOCKET => {
                self.traffic.names.distrust_answers();
                self.out.gap(GapKind::PacketSocket, "");
            }
            _ => {}
        }
    }

    fn fork(&mut self, event: &Event) {
        let parent = Actor {
            tgid: event.process.parent_tgid,
            stamp: event.process.previous_stamp,
            ..event.actor
        };
        let parent = self.processes.resolve(&parent, &mut self.out);
        let begins_step = if parent.number == self.processes.root {
            self.processes.step_number(event.actor.step)
        } else {
            0
        };
        let fork = Fork {
            parent: parent.number,
            process: self.processes.insert(
                &event.actor,
                Process {
                    begins_step,
                    ..parent
                },
            ),
            pid: event.process.pid,
            step: begins_step,
        };
        self.out.push(Kind::Fork(fork));
    }

    pub fn exec(&mut self, exec: &Exec) {
        let Exec {
            event,
            program,
            environment,
            path,
        } = exec;
        self.out.set_time(event.time);
        let before = Actor {
            stamp: event.process.previous_stamp,
            ..event.actor
        };
        let mut process = self.processes.resolve(&before, &mut self.out);
        (process.stamp, process.unit) = (event.actor.stamp, event.actor.unit);

        let step = std::mem::take(&mut process.begins_step);
        let mut script = None;
        if let Some(runner) = self.runner.as_mut().filter(|_| step != 0) {
            let named = runner.worker.name_step(step, environment);
            process.is_scaffolding = named.scaffolding;
            self.containers
                .note_step(runner::step_token(environment), process.number);
            let run = runner.worker.identity_from(environment);
            self.identify(run);
            if runner::hands_containers_to_hooks(environment) {
                self.note_hook_caller(event.actor.tgid, process.number);
            }
            self.out.push(Kind::StepNamed(named));
        } else if !path.is_empty() && !event.has(abi::FLAG_OPENS_JOB | abi::FLAG_ENTERS_CONTAINER) {
            let launch = Launch {
                program,
                directory: path,
                environment,
                is_nested: process.script.is_some(),
            };
            script =
                launch.script(|name| Proc(event.process.agent_pid).read_in_working_directory(name));
        }
        let key = script
            .as_ref()
            .map(|script| text::from_job(&[&script.package[..], b" ", &script.script].concat()));
        // A script's children inherit what marked it as one.
        if key.as_deref() == process.script.as_deref() {
            script = None;
        } else if let Some(key) = key {
            process.script = Some(key.into());
        }
        self.out.push(Kind::Exec(v1::Exec {
            process: process.number,
            program: program.to_vec(),
            script,
        }));
        let is_hosts = process.is_hosts;
        if let Some(live) = self.processes.get_mut(event.actor.tgid) {
            *live = process;
        }
        if is_hosts {
            self.notice_host_program(exec);
        }
    }

    pub fn exit(&mut self, actor: &Actor) {
        self.has_ended |= actor.role == abi::ROLE_ROOT && actor.unit == self.root_unit;
        if let Some(process) = self.processes.exit(actor.tgid) {
            self.traffic.names.forget(process);
            self.out.push(Kind::Exit(v1::Exit { process }));
        }
    }

    fn identify(&mut self, run: Option<Run>) {
        if let (Some(run), Some(runner)) = (run, &self.runner) {
            let run = Some(Run {
                runner_name: if runner.name.is_empty() {
                    run.runner_name.clone()
                } else {
                    runner.name.clone()
                },
                ..run
            });
            self.out.push(Kind::JobIdentified(JobIdentified { run }));
            self.out.hurry();
        }
    }

    /// For a job that began before us, until its log on disk has the job message.
    pub fn retry_identity(&mut self) {
        let runner = self
            .runner
            .as_mut()
            .filter(|runner| !runner.worker.is_identified());
        let run = runner.and_then(|runner| {
            let log = Proc(runner.catching_up_with?).read_open_file(runner::LOG_PREFIX)?;
            runner.worker.catch_up(&zeroize::Zeroizing::new(log))
        });
        self.identify(run);
    }

    fn counts(&self, tables: &Tables) -> Counts {
        let open = self.units.iter().filter(|(_, is_open)| **is_open);
        open.filter_map(|(id, _)| tables.unit(*id))
            .fold(self.of_closed_units, Counts::plus)
    }

    fn close_units(&mut self, tables: &mut Tables, should_close: impl Fn(u64) -> bool) {
        for (id, is_open) in self.units.iter_mut().filter(|(id, _)| should_close(**id)) {
            if let Some(unit) = std::mem::take(is_open)
                .then(|| tables.close_unit(*id))
                .flatten()
            {
                self.of_closed_units = self.of_closed_units.plus(unit);
            }
        }
    }

    fn state_losses(&mut self, tables: &Tables) {
        let (now, before) = (self.counts(tables), self.stated);
        self.out.counted_gap(
            GapKind::EventsLost,
            now.events_lost.saturating_sub(before.events_lost),
            "",
        );
        self.out.counted_gap(
            GapKind::TrackingFailed,
            now.untracked.saturating_sub(before.untracked),
            "",
        );
        self.stated = now;
    }

    /// States new losses, and frees the units of containers that have no process left.
    pub fn tally(&mut self, tables: &mut Tables) {
        let root = self.root_unit;
        let in_use: HashSet<u64> = self
            .processes
            .iter()
            .map(|(_, process)| process.unit)
            .collect();
        // A round later, so that its last events still find the job.
        self.units.retain(|id, is_open| *is_open || *id == root);
        self.close_units(tables, |id| id != root && !in_use.contains(&id));
        self.state_losses(tables);
    }

    /// Stops the kernel's reports. Descendants keep their tags, so that they cannot open a job.
    pub fn close(&mut self, tables: &mut Tables) {
        self.close_units(tables, |_| true);
        for tgid in self.containers.take_adopted() {
            tables.remove_tag(tgid, self.root_unit);
        }
    }

    pub fn ending(&self, tables: &Tables) -> JobEnded {
        let Counts {
            attempted,
            folded,
            lost,
            ..
        } = self.counts(tables);
        let result = self
            .runner
            .as_ref()
            .and_then(|runner| runner.worker.result());
        JobEnded {
            result: result.unwrap_or_default().into(),
            attempted,
            folded,
            lost,
        }
    }

    pub fn finish(mut self, tables: &Tables, essentials_only: bool) -> Vec<v1::Envelope> {
        self.out.set_time(kernel::now());
        self.state_losses(tables);
        self.traffic.finish(&mut self.out);
        self.check_pods(true);
        if self.containers.awaits_one() {
            self.out.gap(
                GapKind::DaemonNotFollowed,
                "a container that was asked for and never seen",
            );
        }
        if let Some(Runner { worker, .. }) = &self.runner {
            if !worker.is_identified() {
                self.out.gap(GapKind::IdentityUnknown, "");
            }
            // Whatever killed the Worker may go on, now unobserved.
            if worker.result().is_none() {
                self.out.gap(
                    GapKind::EndNotSeen,
                    "the Worker exited before the job was over",
                );
            }
        }
        let ended = self.ending(tables);
        self.out.finish(ended, essentials_only)
    }
}
