//! Gives what a shared container engine does to the job that it is serving.

use runprint_model::v1::GapKind;

use super::{ci_job::CiJob, jobs::OpenJobs};
use crate::kernel::abi::{self, Flow, RingRecord};

/// A request is reported once it has been written, and the engine may be quicker. So what it does
/// for nobody is kept for a moment.
const HEAD_START: u64 = abi::SECOND;
const MAX_UNCLAIMED: usize = 256;

impl<C: CiJob> OpenJobs<C> {
    /// Takes a record of the engines' unit, other than an exec.
    pub(super) fn serve(&mut self, record: &RingRecord, data: &[u8]) {
        let is_lookup = record.flow().port == Flow::DNS_PORT;
        match record.kind {
            abi::EVENT_FORK | abi::EVENT_EXIT => self.state.engines.follow(record),
            // It also relays the lookups of anybody's containers, so these only name addresses.
            abi::EVENT_SENT | abi::EVENT_RECEIVED if is_lookup => {
                self.state.host.hear(record, data);
            }
            abi::EVENT_ATTEMPT | abi::EVENT_SENT if !is_lookup => self.pass_on(record, data),
            _ => {}
        }
    }

    /// Call it after each request to a daemon.
    pub(super) fn pass_on_unclaimed(&mut self, now: u64) {
        for (record, data) in std::mem::take(&mut self.unclaimed) {
            if record.time + HEAD_START > now {
                self.pass_on(&record, &data);
            }
        }
    }

    pub(super) fn state_engines_losses(&mut self) {
        if self.state.engines.has_new_losses(&self.tables) {
            let sensors = self.state.jobs.values_mut().map(|job| &mut job.sensors);
            for sensors in sensors.filter(|it| it.processes.daemons.has_been_served) {
                sensors
                    .out
                    .gap(GapKind::EventsLost, "of the container engine");
            }
        }
    }

    fn pass_on(&mut self, record: &RingRecord, data: &[u8]) {
        let state = &mut self.state;
        let Some(engine) = state.engines.fetcher(record.actor.tgid) else {
            return;
        };
        let sensors = state.jobs.values_mut().map(|job| &mut job.sensors);
        let mut served: Vec<_> = sensors
            .filter(|it| it.processes.daemons.clients.is_fetching())
            .collect();
        match (&mut served[..], state.engines.may_fetch_for_others()) {
            ([], false) => {
                if self.unclaimed.len() == MAX_UNCLAIMED {
                    self.unclaimed.pop_front();
                }
                self.unclaimed.push_back((*record, data.to_vec().into()));
            }
            ([only], false) => {
                only.served(record, data, engine, &self.settings.sensors, &state.host);
            }
            (several, _) => {
                let recorded = several
                    .iter_mut()
                    .filter(|it| it.processes.served_client().is_some());
                for sensors in recorded.filter(|_| record.kind == abi::EVENT_ATTEMPT) {
                    let detail = "a pull, build or push at the same time as somebody else's";
                    sensors.out.gap(GapKind::DaemonNotFollowed, detail);
                }
            }
        }
    }
}
