//! Reads the ring, keeps the jobs up, and hands their batches to a sink.

use std::{collections::VecDeque, time::Duration};

use runprint_model::{
    JobId,
    v1::{Envelope, GapKind},
};

use super::{
    ci_job::CiJob,
    jobs::{OpenJobs, TrackerSettings, TrackerState},
    watched::WatchedJob,
};
use crate::{
    batcher::Batcher,
    kernel::{
        self, Marks, ProbeOptions, Probes, Ring,
        abi::{self, SECOND},
    },
    sensors::{files, processes::Preludes},
    sink::Sink,
};

pub struct Tracker<C: CiJob, S> {
    pub ring: Ring,
    pub sink: S,
    open: OpenJobs<C>,
    last_upkeep: u64,
    /// Those that do not depend on any job.
    marks: Marks,
}

impl<C: CiJob, S: Sink> Tracker<C, S> {
    /// Attaches the probes, takes over `state`, and adopts the jobs that began unobserved.
    pub fn start(
        settings: TrackerSettings,
        ci_settings: C::Settings,
        state: TrackerState<C>,
        sink: S,
    ) -> anyhow::Result<Self> {
        let sensors = &settings.sensors;
        let marks = files::marks(&sensors.credential_path);
        let (ring, tables) = kernel::load(&ProbeOptions {
            btf: &sensors.btf,
            scope: &settings.scope,
            pin_directory: settings.pin_directory.as_deref(),
            ring_bytes: sensors.ring_kib * 1024,
            root: C::ROOT,
            known_names: sensors.known_names(),
            marks: state.marks().chain([&marks]).collect(),
            proxy_ports: sensors
                .trusted_proxy
                .iter()
                .map(|proxy| proxy.port)
                .collect(),
        })?;
        let open = OpenJobs {
            settings,
            ci_settings,
            tables,
            preludes: Preludes::new(C::VARIABLES),
            state,
            unclaimed: VecDeque::new(),
            needed_at: kernel::now(),
            calls_missed: 0,
        };
        let mut tracker = Self {
            ring,
            sink,
            open,
            last_upkeep: 0,
            marks,
        };
        tracker.adopt_running_jobs();
        Ok(tracker)
    }

    pub fn open_jobs(&self) -> impl Iterator<Item = JobId> {
        self.open
            .state
            .jobs
            .values()
            .map(|job| job.sensors.out.job_id())
    }

    /// Reads what the kernel has for us, and hands on the batches that are due.
    pub fn poll(&mut self) {
        let (now, asked) = (kernel::now(), self.open.tables.marks_asked());
        self.drain();
        self.answer_for_marks(asked);
        if now - self.last_upkeep >= SECOND {
            self.last_upkeep = now;
            self.upkeep();
        }
        self.end_jobs();
        for job in self.open.state.jobs.values_mut() {
            deliver(&mut job.sensors.out, &mut self.sink);
        }
    }

    /// The probes wake us for what is urgent and when the ring is filling. The rest waits this
    /// long, since a wakeup on cold caches costs more than a second's events.
    pub fn until_next_poll(&self) -> Duration {
        Duration::from_nanos((self.last_upkeep + SECOND).saturating_sub(kernel::now()))
    }

    /// Ends every job, as `record` does when its command exits.
    pub fn end_all(&mut self) {
        self.poll();
        for job in self.open.state.jobs.values_mut() {
            job.has_ended = true;
        }
        self.end_jobs();
    }

    /// Ends the job of the process with this pid in our namespace, if that is a child of the job's
    /// root and `declare_end` agrees. Neither of the two is then a survivor.
    pub fn end_for(&mut self, pid: u32, declare_end: impl FnOnce(&mut C) -> bool) -> Option<()> {
        self.poll();
        let tasks = self.open.scan();
        let task = tasks.iter().find(|task| task.process.agent_pid == pid)?;
        let job = self.open.state.job_of(task.tag.unit)?;
        let table = &job.sensors.processes.table;
        let is_step = table.get(task.process.parent_tgid)?.number == table.root;
        (is_step && declare_end(&mut job.ci)).then_some(())?;
        job.sensors.exit(task.tag.tgid);
        job.sensors.exit(task.process.parent_tgid);
        job.has_ended = true;
        self.end_jobs();
        Some(())
    }

    /// Whether handing on the state now would lose part of some job's message.
    pub fn is_mid_message(&self) -> bool {
        self.open
            .state
            .jobs
            .values()
            .any(|job| self.would_lose(job))
    }

    fn would_lose(&self, job: &WatchedJob<C>) -> bool {
        let is_nobodys = |unit| !self.open.state.jobs.values().any(|job| job.units.has(unit));
        let may_be_its =
            |unit| job.units.has(unit) || (job.may_start_containers() && is_nobodys(unit));
        job.sensors.is_mid_message()
            || job.ci.is_mid_message()
            || self.open.preludes.units().any(may_be_its)
    }

    /// Hands on every batch, and gives a gap to each job that loses something by the stop.
    pub fn stop(mut self, has_successor: bool) -> (TrackerState<C>, Probes) {
        self.open.state_missed_calls();
        let jobs = self.open.state.jobs.values();
        let losers: Vec<_> = jobs
            .map(|job| !has_successor || self.would_lose(job))
            .collect();
        for (job, loses) in self.open.state.jobs.values_mut().zip(losers) {
            if loses {
                job.sensors
                    .out
                    .gap(GapKind::AgentInterrupted, "the agent stopped");
            }
            job.tally(&mut self.open.tables);
            job.sensors.out.hurry();
            deliver(&mut job.sensors.out, &mut self.sink);
        }
        (self.open.state, self.open.tables.probes)
    }

    /// Hands on all batches of the job of the process with this pid in our namespace. Returns the
    /// job, and a last batch that would end it now, which is only for the job's own eyes.
    pub fn preview_end(&mut self, pid: u32) -> Option<(JobId, Envelope)> {
        self.poll();
        let OpenJobs { tables, state, .. } = &mut self.open;
        let mut tasks = tables.scan().ok()?.into_iter();
        let task =
            tasks.find(|task| task.process.agent_pid == pid && task.tag.role != abi::ROLE_HOST)?;
        let job = state.job_of(task.tag.unit)?;
        job.tally(tables);
        job.sensors.out.hurry();
        deliver(&mut job.sensors.out, &mut self.sink);
        let out = &job.sensors.out;
        Some((out.job_id(), out.preview_last(job.ending(tables))?))
    }

    fn drain(&mut self) {
        let note_room = |open: &mut OpenJobs<C>| {
            for out in open.state.jobs.values_mut().map(|job| &mut job.sensors.out) {
                out.lacks_room = self.sink.lacks_room_for(out.job_id());
            }
        };
        note_room(&mut self.open);
        self.ring.drain(|record, data| {
            self.open.handle(record, data);
            if record.has(abi::FLAG_OPENS_JOB) {
                note_room(&mut self.open);
            }
        });
    }

    /// An ended job's names stay marked until the next job adds its own.
    fn answer_for_marks(&mut self, asked: u64) {
        let OpenJobs { tables, state, .. } = &mut self.open;
        let sites = state
            .jobs
            .values_mut()
            .map(|job| &mut job.sensors.files.site);
        if sites.fold(false, |any, site| {
            any | std::mem::take(&mut site.has_new_marks)
        }) {
            tables.set_marks(state.marks().chain([&self.marks]));
        }
        tables.answer_for_marks(asked);
    }

    fn adopt_running_jobs(&mut self) {
        // Whatever the kernel had announced by the time of the scan is known after this read.
        let tasks = self.open.scan();
        self.drain();
        self.open.adopt_running(&tasks);
    }

    /// Finds what no event tells us, because the event may have been lost, and makes batches
    /// due. Call right after [`Self::drain`].
    fn upkeep(&mut self) {
        self.open.rest_if_idle(self.last_upkeep);
        self.open.state_missed_calls();
        self.open.state_engines_losses();
        let OpenJobs {
            tables,
            preludes,
            state,
            ..
        } = &mut self.open;
        preludes.forget_before(self.last_upkeep.saturating_sub(SECOND));
        let openings_lost = tables.control(abi::CONTROL_OPENINGS_LOST);
        let has_lost_one =
            std::mem::replace(&mut state.openings_lost, openings_lost) != openings_lost;
        for (root, job) in &mut state.jobs {
            job.has_ended |= tables.unit(*root).is_none_or(|unit| unit.ended != 0);
            if has_lost_one && job.may_start_containers() {
                job.sensors
                    .out
                    .gap(GapKind::TrackingFailed, "a container's start");
            }
            job.ci.upkeep(&mut job.sensors);
            job.tally(tables);
            job.sensors.out.tick();
        }
        if has_lost_one {
            self.adopt_running_jobs();
        }
    }

    fn end_jobs(&mut self) {
        // First stop the counting, then read all that was counted.
        let mut ended = Vec::new();
        for (root, job) in self
            .open
            .state
            .jobs
            .iter_mut()
            .filter(|(_, job)| job.has_ended)
        {
            job.close(&mut self.open.tables);
            ended.push(*root);
        }
        if ended.is_empty() {
            return;
        }
        self.drain();
        self.open.state_engines_losses();
        self.open.state_missed_calls();
        let OpenJobs { tables, state, .. } = &mut self.open;
        for mut job in ended.iter().filter_map(|root| state.jobs.remove(root)) {
            tracing::info!(job = %job.sensors.out.job_id(), "job ended");
            job.finish(tables);
            deliver(&mut job.sensors.out, &mut self.sink);
        }
        if state.jobs.is_empty() {
            tables.set_control(abi::CONTROL_JOBS_OPEN, 0);
            state.engines.stop_watching(tables);
        }
    }
}

fn deliver(out: &mut Batcher, sink: &mut impl Sink) {
    for envelope in out.take_due() {
        sink.accept(&envelope);
    }
}
