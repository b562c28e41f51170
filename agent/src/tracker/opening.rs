//! How a job begins: confirmed at its Worker's exec, or found already running.

use std::collections::{HashMap, HashSet};

use runprint_model::{
    JobId,
    v1::{Adopt, Fork, GapKind, Origin, StepNameSource, StepNamed, event::Kind},
};

use super::{
    Jobs, Tracker,
    batcher::Batcher,
    job::{Exec, Job, Runner},
    pods::pod_of,
    processes::Process,
};
use crate::{
    kernel::{
        self, Ring, Task,
        abi::{self, Actor},
    },
    naming::{NameBook, SystemNames},
    packages,
    procfs::{self, Proc},
    runner,
};

const RECORD_ROOT: &str = "runprint";

impl Tracker {
    pub(super) fn open_job(&mut self, exec: &Exec) {
        let (actor, process) = (&exec.event.actor, &exec.event.process);
        let mut is_confirmed = match &self.config.jobs {
            Jobs::Command { .. } => self.state.jobs.is_empty(),
            Jobs::Workers { .. } => self.is_under_a_root(process),
        };
        // It leaves that job's sight. Only a dedicated host's own may be a runner: the other
        // way here is to be quicker than `bind_unit`.
        if let Some(job) = self.state.job_of(process.previous_unit) {
            job.out
                .gap(GapKind::DaemonNotFollowed, "another runner's Worker");
            is_confirmed &= job
                .processes
                .get(actor.tgid)
                .is_some_and(|process| process.is_hosts);
            job.exit(actor);
        }
        if !is_confirmed {
            tracing::warn!(
                pid = process.agent_pid,
                "ignoring a Runner.Worker that is inside a job, or below no --runner-root"
            );
            self.tables.close_unit(actor.unit);
            return self.tables.remove_tag(actor.tgid, actor.unit);
        }

        let mut job = self.begin_job(actor, process);
        if let Jobs::Command { step_name } = &self.config.jobs {
            let step = job.processes.step_number(actor.step);
            let before = Actor {
                stamp: process.previous_stamp,
                ..*actor
            };
            let command = job.processes.insert(&before, Process::default());
            job.out.push(Kind::Fork(Fork {
                process: command,
                parent: job.processes.root,
                pid: process.pid,
                step,
            }));
            let source = StepNameSource::Command.into();
            job.out.push(Kind::StepNamed(StepNamed {
                step,
                number: 1,
                name: step_name.clone(),
                source,
                ..StepNamed::default()
            }));
            job.exec(exec);
        }
        self.state.jobs.insert(actor.unit, job);
        self.adopt_neighbours(actor, process, &exec.path);
    }

    /// A Worker that is gone cannot be checked, and is given the benefit of the doubt.
    fn is_under_a_root(&self, worker: &abi::Process) -> bool {
        let Jobs::Workers { runner_roots } = &self.config.jobs else {
            return false;
        };
        let is_below =
            |path: std::path::PathBuf| runner_roots.iter().any(|root| path.starts_with(root));
        runner_roots.is_empty() || Proc(worker.agent_pid).executable().is_none_or(is_below)
    }

    fn begin_job(&mut self, root: &Actor, process: &abi::Process) -> Job {
        let id = JobId::derive(
            &self.config.agent,
            &procfs::boot_id(),
            root.tgid,
            process.start,
        );
        tracing::info!(job = %id, pid = process.agent_pid, "job began");
        self.tables.set_control(abi::CONTROL_JOBS_OPEN, 1);

        let (this, worker) = (Proc(std::process::id()), Proc(process.agent_pid));
        let is_command = matches!(self.config.jobs, Jobs::Command { .. });
        // A Worker that came and went during a restart saw the host's files, or a pod's that are gone.
        let mut system = SystemNames::seen_by(if is_command || !worker.is_readable() {
            this
        } else {
            worker
        });
        system.resolvers.extend(&self.config.resolvers);
        let runner = (!is_command).then(|| {
            let name = runner_name(worker);
            if name.is_none() {
                tracing::warn!(job = %id, "cannot read the runner's files: it has ended, or the agent may not");
            }
            Runner {
                worker: runner::Worker::new(name.is_some()),
                name: name.unwrap_or_default(),
                ..Runner::default()
            }
        });
        let names = NameBook::new(system, process.network);
        let mut job = Job::new(Batcher::new(id, process.start), root.unit, names, runner);

        let (actor, pid, program) = if is_command {
            (
                Actor {
                    unit: root.unit,
                    ..Actor::default()
                },
                this.0,
                RECORD_ROOT,
            )
        } else {
            (*root, process.pid, runner::WORKER)
        };
        let adoption = Adopt {
            pid,
            program: program.into(),
            origin: Origin::Root.into(),
            ..Adopt::default()
        };
        job.processes.root = job.processes.adopt(&actor, adoption, &mut job.out);
        if is_command {
            // `record` itself is no survivor.
            job.exit(&actor);
        }
        job
    }

    pub(super) fn scan(&mut self) -> Vec<Task> {
        self.tables.scan().unwrap_or_else(|error| {
            tracing::error!(%error, "cannot list processes");
            for job in self.state.jobs.values_mut() {
                job.out.gap(GapKind::TrackingFailed, "listing processes");
            }
            Vec::new()
        })
    }

    /// Gives the job the other processes of its pod, or of a dedicated host.
    fn adopt_neighbours(&mut self, root: &Actor, process: &abi::Process, cgroup_path: &[String]) {
        let tasks = self.scan();
        let pod = pod_of(cgroup_path);
        let is_neighbour = |task: &&Task| {
            let in_pod = pod.is_some()
                && pod_of(&task.cgroup_path) == pod
                && task.process.cgroup != process.cgroup;
            let is_free = task.tag.unit == 0 || self.tables.unit(task.tag.unit).is_none();
            (in_pod || self.config.is_dedicated_host)
                && is_free
                && task.process.agent_pid != std::process::id()
        };
        let neighbours: Vec<_> = tasks.iter().filter(is_neighbour).collect();
        let name = pod.and_then(|pod| self.pod_name(pod));
        if let Some(job) = self.state.jobs.get_mut(&root.unit) {
            job.containers.pods.runner = name;
            job.containers
                .begin(pod, tasks.iter().map(|task| task.process.cgroup).collect());
        }
        let template = Actor {
            role: abi::ROLE_HOST,
            step: 0,
            ..*root
        };
        self.adopt(&neighbours, |_, _| (template, Origin::Host));
    }

    /// Tags and introduces the tasks, parents first. `place` gives each its tag and origin,
    /// from its own and its parent's.
    fn adopt(&mut self, tasks: &[&Task], place: impl Fn(&Task, Option<&Actor>) -> (Actor, Origin)) {
        let mut tasks = tasks.to_vec();
        tasks.sort_by_key(|task| task.process.start);
        let managers: HashSet<_> = packages::managers().map(String::into_bytes).collect();
        let mut tags = HashMap::<u32, Actor>::new();
        for task in tasks {
            let (template, origin) = place(task, tags.get(&task.process.parent_tgid));
            let traits = if managers.contains(&task.program) {
                abi::TRAIT_PACKAGE_MANAGER
            } else {
                0
            };
            let tag = Actor {
                tgid: task.tag.tgid,
                stamp: kernel::now(),
                traits,
                ..template
            };
            let Some(job) = self.state.jobs.get_mut(&tag.unit) else {
                continue;
            };
            if !self.tables.set_tag(&tag) {
                job.out.gap(GapKind::TrackingFailed, "");
                continue;
            }
            let parent = job.processes.get(task.process.parent_tgid);
            let parent = parent.filter(|parent| parent.is_hosts == (origin == Origin::Host));
            let adoption = Adopt {
                parent: parent.map_or(0, |parent| parent.number),
                pid: task.process.pid,
                program: task.program.clone(),
                origin: origin.into(),
                step: job.processes.step_number(tag.step),
                process: 0,
            };
            job.processes.adopt(&tag, adoption, &mut job.out);
            if origin == Origin::Host {
                job.containers
                    .note_adopted(tag.tgid, task.process.pid, &task.program);
            }
            tags.insert(tag.tgid, tag);
        }
    }

    /// Finds Workers that no job accounts for: they began before the probes did, or while the
    /// ring was full. Their profiles say so.
    pub(super) fn adopt_running_jobs(&mut self, ring: &mut Ring) {
        // Whatever the kernel had announced by the time of the scan is known after this read.
        let tasks = self.scan();
        self.drain(ring);
        let by_tgid: HashMap<_, _> = tasks.iter().map(|task| (task.tag.tgid, task)).collect();
        let parent_of = |task: &&Task| by_tgid.get(&task.process.parent_tgid).copied();
        let is_worker = |task: &Task| {
            task.program == runner::WORKER.as_bytes()
                && parent_of(&task)
                    .is_some_and(|parent| parent.program == runner::LISTENER.as_bytes())
        };
        // Bounded, since pids reused during the scan could close a loop.
        let outermost_worker = |task: &Task| {
            let first = by_tgid.get(&task.tag.tgid).copied();
            let ancestry = std::iter::successors(first, parent_of).take(tasks.len());
            ancestry
                .filter(|task| is_worker(task))
                .last()
                .map(|worker| worker.tag.tgid)
        };
        let mut adopted = Vec::new();
        for worker in tasks
            .iter()
            .filter(|task| is_worker(task) && outermost_worker(task) == Some(task.tag.tgid))
        {
            let is_known = self.state.jobs.values().any(|job| {
                job.processes
                    .get(worker.tag.tgid)
                    .is_some_and(|p| !p.is_hosts)
            });
            if is_known
                || worker.tag.role == abi::ROLE_MEMBER
                || !self.is_under_a_root(&worker.process)
            {
                continue;
            }
            let is_descendant = |task: &&Task| {
                task.tag.tgid != worker.tag.tgid && outermost_worker(task) == Some(worker.tag.tgid)
            };
            adopted.extend(self.adopt_job(
                worker,
                &tasks.iter().filter(is_descendant).collect::<Vec<_>>(),
            ));
        }
        if adopted.is_empty() {
            return;
        }
        // A process that exited between the scan and its tag will never report its exit.
        let alive: HashSet<_> = self.scan().iter().map(|task| task.tag.tgid).collect();
        for root in adopted {
            let Some(job) = self.state.jobs.get_mut(&root.unit) else {
                continue;
            };
            let gone: Vec<_> = job
                .processes
                .iter()
                .map(|(tgid, _)| tgid)
                .filter(|tgid| !alive.contains(tgid))
                .collect();
            for tgid in gone {
                self.tables.remove_tag(tgid, root.unit);
                job.exit(&Actor {
                    tgid,
                    role: if tgid == root.tgid {
                        abi::ROLE_ROOT
                    } else {
                        abi::ROLE_MEMBER
                    },
                    ..root
                });
            }
        }
    }

    fn adopt_job(&mut self, worker: &Task, descendants: &[&Task]) -> Option<Actor> {
        let (unit, stamp) = (kernel::now(), kernel::now());
        let root = Actor {
            unit,
            stamp,
            step: 0,
            role: abi::ROLE_ROOT,
            traits: 0,
            ..worker.tag
        };
        if !self.tables.open_unit(unit) || !self.tables.set_tag(&root) {
            tracing::error!(
                pid = worker.process.agent_pid,
                "no room in the kernel for a running job"
            );
            self.tables.close_unit(unit);
            return None;
        }
        let mut job = self.begin_job(&root, &worker.process);
        job.out.set_time(stamp);
        job.out.gap(GapKind::StartedLate, "");
        if let Some(runner) = &mut job.runner {
            runner.catching_up_with = Some(worker.process.agent_pid);
        }
        job.retry_identity();
        self.state.jobs.insert(unit, job);
        self.adopt(descendants, |task, parent| {
            let step = parent.map_or(task.tag.tgid.into(), |parent| parent.step);
            (
                Actor {
                    role: abi::ROLE_MEMBER,
                    step,
                    ..root
                },
                Origin::Descendant,
            )
        });
        self.adopt_neighbours(&root, &worker.process, &worker.cgroup_path);
        Some(root)
    }
}

fn runner_name(worker: Proc) -> Option<String> {
    let executable = worker.executable()?;
    let settings = executable.parent()?.parent()?.join(runner::SETTINGS_FILE);
    runner::runner_name(&worker.read(settings)?)
}
