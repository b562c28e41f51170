//! When the probes on system calls rest, so that a host with no job pays nothing for them.

use runprint_model::v1::GapKind;

use super::{ci_job::CiJob, jobs::OpenJobs};
use crate::{
    kernel::{self, abi::SECOND},
    sensors::processes::SharedEngines,
};

/// A busy runner's next job comes sooner, and so never depends on how quickly the agent wakes.
const IDLE_BEFORE_REST: u64 = 60 * SECOND;

impl<C: CiJob> OpenJobs<C> {
    /// Call it once a second.
    pub(super) fn rest_if_idle(&mut self, now: u64) {
        if !self.state.jobs.is_empty() {
            self.needed_at = now;
        } else if now.saturating_sub(self.needed_at) >= IDLE_BEFORE_REST
            && !self.tables.probes.is_resting()
        {
            self.needed_at = now;
            if !self.has_shared_engine() {
                tracing::info!("no job is open: system calls are no longer watched");
                self.tables.probes.rest();
            }
        }
    }

    /// Its other clients have to be heard before a job starts, to tell whose a pull is.
    fn has_shared_engine(&mut self) -> bool {
        !self.settings.is_dedicated_host && {
            let tasks = self.scan();
            !SharedEngines::among(&tasks, &self.tables).is_empty()
        }
    }

    /// For a job that has just begun. Returns whether its first moments may have gone unseen.
    pub(super) fn wake(&mut self) -> bool {
        self.needed_at = kernel::now();
        let was_resting = self.tables.probes.is_resting();
        if let Err(error) = self.tables.probes.wake() {
            tracing::error!("cannot watch system calls: {error:#}");
        }
        if was_resting {
            self.state.engines.has_unheard_clients = self.has_shared_engine();
        }
        was_resting
    }

    /// Gives every open job a gap, if system calls have gone unseen since the last call.
    pub(super) fn state_missed_calls(&mut self) {
        if self.state.jobs.is_empty() {
            return;
        }
        let missed = self.tables.probes.calls_missed();
        let has_more = std::mem::replace(&mut self.calls_missed, missed) < missed;
        if has_more || self.tables.probes.is_resting() {
            for job in self.state.jobs.values_mut() {
                let detail = "system calls that the kernel did not report";
                job.sensors.out.gap(GapKind::EventsLost, detail);
            }
        }
    }
}
