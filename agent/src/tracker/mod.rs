//! Turns the kernel's events into each job's batches.

mod batcher;
mod containers;
mod daemons;
mod encoded;
mod job;
mod opening;
mod pods;
mod processes;
mod traffic;
mod withheld;

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    time::Duration,
};

use runprint_model::{
    AgentName, JobId, text,
    v1::{Envelope, GapKind},
};
use serde::{Deserialize, Serialize};

use self::job::{Exec, Job};
use crate::{
    environment::Environment,
    kernel::{
        self, Ring, Tables,
        abi::{self, Event},
    },
    naming::{HostNames, Proxy, RESOLVER_DAEMONS},
    packages, runner,
    spool::Room,
    wiped::Wiped,
};

const SECOND: u64 = 1_000_000_000;
/// One for each exec in progress; more means that their execs were lost.
const MAX_PRELUDES: usize = 256;

/// What makes a job.
#[derive(Debug, Clone)]
pub enum Jobs {
    /// Each Worker that a Listener starts, below one of these directories if there are any.
    Workers { runner_roots: Vec<PathBuf> },
    /// The first program executed in scope, as one step of this name.
    Command { step_name: Vec<u8> },
}

#[derive(Debug, Clone)]
pub struct Config {
    pub agent: AgentName,
    pub jobs: Jobs,
    /// Everything in scope works for the one job that is running.
    pub is_dedicated_host: bool,
    pub resolvers: Vec<std::net::IpAddr>,
    pub proxies: Vec<Proxy>,
    pub daemon_sockets: Vec<String>,
    /// The kubelet's folder of pods' logs.
    pub pod_logs: Option<PathBuf>,
}

impl Config {
    /// The file names that the probes treat specially.
    pub fn known_names(&self) -> Vec<(String, u8)> {
        let fixed = [
            (runner::WORKER, abi::KNOWN_WORKER),
            (runner::LISTENER, abi::KNOWN_LISTENER),
        ]
        .into_iter()
        .chain(RESOLVER_DAEMONS.map(|name| (name, abi::KNOWN_RESOLVER)))
        .chain(containers::RUNTIMES.map(|name| (name, abi::KNOWN_CONTAINER_RUNTIME)))
        .chain(daemons::SERVICE_SOCKETS.map(|name| (name, abi::KNOWN_SERVICE_SOCKET)))
        .chain(daemons::DAEMON_SOCKETS.map(|name| (name, abi::KNOWN_DAEMON_SOCKET)));
        let sockets = self
            .daemon_sockets
            .iter()
            .map(|name| (name.clone(), abi::KNOWN_DAEMON_SOCKET));
        fixed
            .map(|(name, known)| (name.to_owned(), known))
            .chain(sockets)
            .chain(packages::managers().map(|name| (name, abi::KNOWN_PACKAGE_MANAGER)))
            .collect()
    }
}

/// All that a graceful restart hands on. It holds no payload and no environment.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct State {
    /// By the unit of the job's root.
    jobs: BTreeMap<u64, Job>,
    host: HostNames,
    openings_lost: u64,
}

impl State {
    fn job_of(&mut self, unit: u64) -> Option<&mut Job> {
        self.jobs.values_mut().find(|job| job.has_unit(unit))
    }
}

/// What the kernel sends ahead of an exec.
#[derive(Default)]
struct Prelude {
    stamp: u64,
    environment: Wiped,
    path: Vec<String>,
}

pub struct Tracker {
    config: Config,
    tables: Tables,
    state: State,
    preludes: HashMap<u32, Prelude>,
    last_upkeep: u64,
    /// A job that lacks it keeps only what says that it ran and is incomplete.
    pub spool_room: Room,
}

impl Tracker {
    /// Takes over `state`, and adopts the jobs that began unobserved.
    pub fn new(config: Config, tables: Tables, state: State, ring: &mut Ring) -> Self {
        let mut tracker = Self {
            config,
            tables,
            state,
            preludes: HashMap::new(),
            last_upkeep: 0,
            spool_room: Room::default(),
        };
        tracker.adopt_running_jobs(ring);
        tracker
    }

    pub fn open_jobs(&self) -> impl Iterator<Item = JobId> {
        self.state.jobs.values().map(|job| job.out.job_id())
    }

    /// Reads what the kernel has for us, and returns the batches that are due.
    pub fn poll(&mut self, ring: &mut Ring) -> Vec<Envelope> {
        let now = kernel::now();
        self.drain(ring);
        if now - self.last_upkeep >= SECOND {
            self.last_upkeep = now;
            self.upkeep(ring);
        }
        let mut envelopes = self.end_jobs(ring);
        for job in self.state.jobs.values_mut() {
            let lacks_room = self.spool_room.is_lacking_for(job.out.job_id());
            envelopes.extend(job.out.take_due(now, lacks_room));
        }
        envelopes
    }

    /// The probes wake us for what is urgent and when the ring is filling. The rest waits this
    /// long, since a wakeup on cold caches costs more than a second's events.
    pub fn until_next_poll(&self) -> Duration {
        Duration::from_nanos((self.last_upkeep + SECOND).saturating_sub(kernel::now()))
    }

    /// Returns every batch, due or not.
    pub fn flush(&mut self, ring: &mut Ring) -> Vec<Envelope> {
        let mut envelopes = self.poll(ring);
        for job in self.state.jobs.values_mut() {
            job.tally(&mut self.tables);
            job.out.hurry();
            let lacks_room = self.spool_room.is_lacking_for(job.out.job_id());
            envelopes.extend(job.out.take_due(kernel::now(), lacks_room));
        }
        envelopes
    }

    /// Ends every job at the next poll, as `record` does when its command exits.
    pub fn end_all(&mut self) {
        self.state
            .jobs
            .values_mut()
            .for_each(|job| job.has_ended = true);
    }

    /// Notes in every job that it is about to go unobserved.
    pub fn interrupt_all(&mut self) {
        for job in self.state.jobs.values_mut() {
            job.out.gap(GapKind::AgentInterrupted, "the agent stopped");
        }
    }

    /// Whether handing on the state now would lose part of a message.
    pub fn is_mid_message(&self) -> bool {
        !self.preludes.is_empty() || self.state.jobs.values().any(Job::is_mid_message)
    }

    /// Call right after [`Self::flush`].
    pub fn into_state(self) -> State {
        self.state
    }

    /// The job of the process with this pid in our namespace, and a last batch that would end
    /// it now. That batch is only for the job's own summary. Call right after [`Self::flush`].
    pub fn preview_end(&mut self, pid: u32) -> Option<(JobId, Envelope)> {
        let tasks = self.tables.scan().ok()?;
        let task = tasks
            .iter()
            .find(|task| task.process.agent_pid == pid && task.tag.role != abi::ROLE_HOST)?;
        let job = self.state.job_of(task.tag.unit)?;
        Some((
            job.out.job_id(),
            job.out.preview_last(job.ending(&self.tables)),
        ))
    }

    fn drain(&mut self, ring: &mut Ring) {
        let mut count = 0;
        ring.drain(|event, data| {
            count += 1;
            self.handle(event, data);
        });
        metrics::counter!("runprint_agent_kernel_events_total").increment(count);
    }

    fn handle(&mut self, event: &Event, data: &[u8]) {
        match event.kind {
            abi::EVENT_ENVIRONMENT => self.prelude(event).environment.append(data),
            abi::EVENT_DIRECTORY | abi::EVENT_CGROUP => {
                self.prelude(event).path = abi::names(data).map(text::from_job).collect();
            }
            abi::EVENT_EXEC => self.exec(event, data),
            abi::EVENT_SENT | abi::EVENT_RECEIVED if event.actor.unit == 0 => {
                self.state.host.hear(event, data);
            }
            _ => {
                let State { jobs, host, .. } = &mut self.state;
                if let Some(job) = jobs.values_mut().find(|job| job.has_unit(event.actor.unit)) {
                    job.handle(event, data, &self.config, host);
                }
            }
        }
    }

    fn prelude(&mut self, event: &Event) -> &mut Prelude {
        if self.preludes.len() >= MAX_PRELUDES && !self.preludes.contains_key(&event.actor.tgid) {
            self.preludes.clear();
        }
        let prelude = self.preludes.entry(event.actor.tgid).or_default();
        if prelude.stamp != event.actor.stamp {
            *prelude = Prelude {
                stamp: event.actor.stamp,
                ..Prelude::default()
            };
        }
        prelude
    }

    fn exec(&mut self, event: &Event, data: &[u8]) {
        let prelude = self.preludes.remove(&event.actor.tgid);
        let prelude = prelude
            .filter(|prelude| prelude.stamp == event.actor.stamp)
            .unwrap_or_default();

        let is_whole = event.has(abi::FLAG_WHOLE_ENVIRONMENT) && prelude.stamp != 0;
        let exec = Exec {
            event,
            program: abi::names(data).next().unwrap_or_default(),
            environment: Environment::filter(&prelude.environment, is_whole),
            path: prelude.path,
        };
        if event.has(abi::FLAG_OPENS_JOB) {
            self.open_job(&exec);
        } else if event.has(abi::FLAG_ENTERS_CONTAINER) {
            self.enter_container(&exec);
        } else if let Some(job) = self.state.job_of(event.actor.unit) {
            job.exec(&exec);
        }
    }

    /// Finds what no event tells us, because the event may have been lost, and makes each job's
    /// batch due. Call right after [`Self::drain`].
    fn upkeep(&mut self, ring: &mut Ring) {
        let stale = self.last_upkeep.saturating_sub(SECOND);
        self.preludes.retain(|_, prelude| prelude.stamp > stale);
        for (root, job) in &mut self.state.jobs {
            job.has_ended |= self.tables.unit(*root).is_none_or(|unit| unit.ended != 0);
            job.tally(&mut self.tables);
            job.retry_identity();
            job.out.hurry();
        }
        let openings_lost = self.tables.control(abi::CONTROL_OPENINGS_LOST);
        if std::mem::replace(&mut self.state.openings_lost, openings_lost) != openings_lost {
            for job in self
                .state
                .jobs
                .values_mut()
                .filter(|job| job.containers.may_start_some())
            {
                job.out.gap(GapKind::TrackingFailed, "a container's start");
            }
            self.adopt_running_jobs(ring);
        }
    }

    fn end_jobs(&mut self, ring: &mut Ring) -> Vec<Envelope> {
        let ended = self.state.jobs.iter().filter(|(_, job)| job.has_ended);
        let ended: Vec<u64> = ended.map(|(root, _)| *root).collect();
        if ended.is_empty() {
            return Vec::new();
        }
        // First stop the counting, then read all that was counted.
        for (_, job) in self
            .state
            .jobs
            .iter_mut()
            .filter(|(root, _)| ended.contains(root))
        {
            job.close(&mut self.tables);
        }
        self.drain(ring);
        let mut envelopes = Vec::new();
        for mut job in ended.iter().filter_map(|root| self.state.jobs.remove(root)) {
            // Containers may have joined it in that last read.
            job.close(&mut self.tables);
            tracing::info!(job = %job.out.job_id(), "job ended");
            let lacks_room = self.spool_room.is_lacking_for(job.out.job_id());
            envelopes.extend(job.finish(&self.tables, lacks_room));
        }
        if self.state.jobs.is_empty() {
            self.tables.set_control(abi::CONTROL_JOBS_OPEN, 0);
        }
        envelopes
    }
}
