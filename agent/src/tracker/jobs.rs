//! The open jobs: how one begins, and whose each record and container is.

use std::{
    collections::{BTreeMap, HashSet, VecDeque},
    path::PathBuf,
};

use runprint_model::{
    AgentName, JobId,
    v1::{GapKind, JobStarted, event::Kind},
};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::{
    ci_job::{CiJob, DeclaredStart, Sighting},
    late::running_jobs,
    units::UnitSet,
    watched::WatchedJob,
};
use crate::{
    batcher::Batcher,
    kernel::{
        self, Tables, Task,
        abi::{self, Actor, RingRecord},
        preflight,
    },
    procfs::{self, Proc},
    sensors::{
        JobSensors, SENSORS, SensorArgs,
        network::HostNames,
        processes::{ContainerEntry, Exec, PodName, Preludes, SharedEngines, pod_of},
    },
};

pub struct TrackerSettings {
    pub agent: AgentName,
    pub sensors: SensorArgs,
    /// The cgroup to watch.
    pub scope: PathBuf,
    /// Where the probes' maps outlive this agent.
    pub pin_directory: Option<PathBuf>,
    /// Everything in scope works for the one job that is running.
    pub is_dedicated_host: bool,
    /// The kubelet's folder of pods' logs.
    pub pod_logs: Option<PathBuf>,
}

/// All that a graceful restart hands on. It holds no payload and no environment.
#[derive(Debug, Serialize, Deserialize)]
pub struct TrackerState<C> {
    /// By the unit of the job's root.
    pub(super) jobs: BTreeMap<u64, WatchedJob<C>>,
    pub(super) host: HostNames,
    #[serde(default)]
    pub(super) engines: SharedEngines,
    pub(super) openings_lost: u64,
}

impl<C> Default for TrackerState<C> {
    fn default() -> Self {
        Self {
            jobs: BTreeMap::new(),
            host: HostNames::default(),
            engines: SharedEngines::default(),
            openings_lost: 0,
        }
    }
}

impl<C> TrackerState<C> {
    pub(super) fn marks(&self) -> impl Iterator<Item = &kernel::Marks> {
        self.jobs.values().map(|job| &job.sensors.files.site.marks)
    }

    pub(super) fn job_of(&mut self, unit: u64) -> Option<&mut WatchedJob<C>> {
        self.jobs.values_mut().find(|job| job.units.has(unit))
    }
}

pub struct OpenJobs<C: CiJob> {
    pub settings: TrackerSettings,
    pub ci_settings: C::Settings,
    pub tables: Tables,
    pub preludes: Preludes,
    pub state: TrackerState<C>,
    /// What the shared engines have just done for nobody.
    pub unclaimed: VecDeque<(RingRecord, Zeroizing<Vec<u8>>)>,
    /// When the probes on system calls were last known to be needed.
    pub needed_at: u64,
    pub calls_missed: u64,
}

impl<C: CiJob> OpenJobs<C> {
    pub fn handle(&mut self, record: &RingRecord, data: &[u8]) {
        let unit = record.actor.unit;
        match record.kind {
            abi::EVENT_ENVIRONMENT | abi::EVENT_DIRECTORY | abi::EVENT_CGROUP => {
                self.preludes.add(record, data);
            }
            abi::EVENT_EXEC => {
                let exec = self.preludes.complete(record, data);
                if record.has(abi::FLAG_OPENS_JOB) {
                    self.open_job(exec);
                } else if record.has(abi::FLAG_ENTERS_CONTAINER) {
                    self.enter_container(&exec);
                } else if let Some(job) = self.state.job_of(unit) {
                    job.exec(&exec);
                } else if self.state.engines.has(unit) {
                    self.state.engines.exec(&exec);
                }
            }
            abi::EVENT_SENT | abi::EVENT_RECEIVED if unit == 0 => {
                self.state.host.hear(record, data);
            }
            _ if self.state.engines.has(unit) => self.serve(record, data),
            _ => {
                let TrackerState {
                    jobs,
                    host,
                    engines,
                    ..
                } = &mut self.state;
                match jobs.values_mut().find(|job| job.units.has(unit)) {
                    Some(job) => job.handle(record, data, &self.settings.sensors, host, engines),
                    None => engines.hear_stranger(record, data),
                }
                if record.kind == abi::EVENT_DAEMON_WRITE {
                    self.pass_on_unclaimed(record.time);
                }
            }
        }
    }

    fn open_job(&mut self, exec: Exec) {
        let root = Task {
            tag: exec.record.actor,
            process: exec.record.process,
            program: exec.program.to_vec(),
            cgroup_path: exec.path,
        };
        let mut may_open = C::ROOT.is_some() || self.state.jobs.is_empty();
        // It leaves that job's sight. Only a dedicated host's own may be a root: the other
        // way here is to be quicker than `bind_unit`.
        if let Some(job) = self.state.job_of(root.process.previous_unit) {
            job.sensors
                .out
                .gap(GapKind::DaemonNotFollowed, C::OTHER_ROOT);
            let process = job.sensors.processes.table.get(root.tag.tgid);
            may_open &= process.is_some_and(|process| process.is_hosts);
            job.sensors.exit(root.tag.tgid);
        }
        if !may_open {
            tracing::warn!(
                pid = root.process.agent_pid,
                "ignoring {} inside a job",
                C::OTHER_ROOT
            );
        }
        if may_open && C::accepts(&self.ci_settings, &root) {
            self.begin_job(&root, None);
        } else {
            self.tables.dismiss(&root.tag);
        }
    }

    /// `descendants` are those of a root that has run unobserved.
    fn begin_job(&mut self, root: &Task, descendants: Option<Vec<&Task>>) {
        let sighting = match (self.wake(), &descendants) {
            (_, Some(_)) => Sighting::Late,
            (true, None) => Sighting::OnWaking,
            (false, None) => Sighting::FromStart,
        };
        if self.state.jobs.is_empty() {
            self.calls_missed = self.tables.probes.calls_missed();
        }
        let (settings, process) = (&self.settings, &root.process);
        let id = JobId::derive(
            &settings.agent,
            &procfs::boot_id(),
            root.tag.tgid,
            process.start,
        );
        tracing::info!(job = %id, pid = process.agent_pid, "job began");
        self.tables.set_control(abi::CONTROL_JOBS_OPEN, 1);
        let mut out = Batcher::new(id, process.start);
        let late = descendants.as_ref().map(|_| {
            C::declared_start(&self.ci_settings, root).unwrap_or(DeclaredStart {
                earlier_steps: Vec::new(),
                gaps: vec![(GapKind::StartedLate, "")],
            })
        });
        let (began_after, gaps) = late
            .map(|it| (it.earlier_steps, it.gaps))
            .unwrap_or_default();
        out.push(Kind::JobStarted(JobStarted {
            agent_version: env!("CARGO_PKG_VERSION").to_owned(),
            kernel_release: preflight::kernel_release(),
            sensors: SENSORS.map(Into::into).into(),
            began_after,
        }));

        let view = C::ROOT.map_or_else(Proc::own, |_| Proc(process.agent_pid));
        let mut sensors = JobSensors::new(out, &settings.sensors, view, process.network);
        let pod = pod_of(&root.cgroup_path);
        let pod_name = pod.and_then(|pod| PodName::find(settings.pod_logs.as_ref()?, pod));
        let mut job = WatchedJob {
            ci: C::begin(&self.ci_settings, &mut sensors, root, pod_name, sighting),
            sensors,
            units: UnitSet::new(root.tag.unit),
            has_ended: false,
        };
        if let Some(descendants) = descendants {
            job.sensors.out.set_time(root.tag.stamp);
            for (kind, detail) in gaps {
                job.sensors.out.gap(kind, detail);
            }
            job.ci.upkeep(&mut job.sensors);
            job.adopt(descendants, &root.tag, abi::ROLE_MEMBER, &mut self.tables);
        }
        self.state.jobs.insert(root.tag.unit, job);
        self.adopt_neighbours(root);
    }

    /// Gives the job the other processes of its pod, or of a dedicated host.
    fn adopt_neighbours(&mut self, root: &Task) {
        let (tasks, pod) = (self.scan(), pod_of(&root.cgroup_path));
        let is_neighbour = |task: &&Task| {
            let in_pod = pod.is_some()
                && pod_of(&task.cgroup_path) == pod
                && task.process.cgroup != root.process.cgroup;
            let is_free = task.tag.unit == 0 || self.tables.unit(task.tag.unit).is_none();
            (in_pod || self.settings.is_dedicated_host)
                && is_free
                && task.process.agent_pid != std::process::id()
        };
        let neighbours = tasks.iter().filter(is_neighbour).collect();
        if let Some(job) = self.state.job_of(root.tag.unit) {
            let containers = &mut job.sensors.processes.containers;
            containers.pod = pod.map(str::to_owned);
            containers.older_cgroups = tasks.iter().map(|task| task.process.cgroup).collect();
            job.adopt(neighbours, &root.tag, abi::ROLE_HOST, &mut self.tables);
        }
        if !self.settings.is_dedicated_host {
            self.state.engines.watch(&tasks, &mut self.tables);
        }
    }

    pub fn scan(&mut self) -> Vec<Task> {
        self.tables.scan().unwrap_or_else(|error| {
            tracing::error!(%error, "cannot list processes");
            for job in self.state.jobs.values_mut() {
                job.sensors
                    .out
                    .gap(GapKind::TrackingFailed, "listing processes");
            }
            Vec::new()
        })
    }

    /// Takes on the roots that no job accounts for: they began before the probes did, or while
    /// the ring was full. Their profiles say so.
    pub fn adopt_running(&mut self, tasks: &[Task]) {
        for (root, descendants) in C::ROOT
            .into_iter()
            .flat_map(|root| running_jobs(tasks, root))
        {
            let is_known = self.state.jobs.values().any(|job| {
                let process = job.sensors.processes.table.get(root.tag.tgid);
                process.is_some_and(|process| !process.is_hosts)
            });
            if is_known || root.tag.role == abi::ROLE_MEMBER || !C::accepts(&self.ci_settings, root)
            {
                continue;
            }
            let tag = Actor {
                unit: kernel::now(),
                stamp: kernel::now(),
                step: 0,
                role: abi::ROLE_ROOT,
                traits: 0,
                ..root.tag
            };
            if !self.tables.open_unit(tag.unit) || !self.tables.set_tag(&tag) {
                tracing::error!(
                    pid = root.process.agent_pid,
                    "no room in the kernel for a running job"
                );
                self.tables.dismiss(&tag);
                continue;
            }
            self.begin_job(
                &Task {
                    tag,
                    ..root.clone()
                },
                Some(descendants),
            );
            let alive: HashSet<_> = self.scan().iter().map(|task| task.tag.tgid).collect();
            if let Some(job) = self.state.job_of(tag.unit) {
                job.forget_all_but(&alive, &tag, &mut self.tables);
            }
        }
    }

    fn enter_container(&mut self, exec: &Exec) {
        let entry = ContainerEntry::new(exec, self.settings.pod_logs.as_deref());
        let ties = self
            .state
            .jobs
            .values_mut()
            .filter_map(|job| Some((job.tie(&entry)?, job)));
        if let Some((_, job)) = ties.min_by_key(|(tie, _)| *tie) {
            return job.admit(&entry, &mut self.tables);
        }
        let jobs = self.state.jobs.values_mut();
        let mut starting = jobs.filter(|job| job.sensors.processes.daemons.clients.is_starting());
        if let (Some(only), None) = (starting.next(), starting.next())
            && self.state.engines.may_be_a_jobs(&entry)
        {
            return only.admit(&entry, &mut self.tables);
        }
        self.tables.dismiss(&exec.record.actor);
        if let Some(id) = entry.id {
            self.state.engines.note_others(id.to_owned());
        } else if SharedEngines::is_engine(exec.program) {
            // Its socket has started it, or it was restarted.
            let tasks = self.scan();
            self.state.engines.watch(&tasks, &mut self.tables);
        }
        for job in self.state.jobs.values_mut() {
            let JobSensors { processes, out, .. } = &mut job.sensors;
            processes
                .containers
                .note_untied(&entry, &processes.daemons, out);
        }
    }
}
