//! One job's profile, folded here with no server.

use runprint_model::{
    AgentName,
    v1::{Envelope, Profile},
};
use runprint_profiler::JobFold;

use super::destination::Sink;

pub struct LocalProfile {
    agent: AgentName,
    fold: Option<JobFold>,
}

impl LocalProfile {
    pub fn new(agent: AgentName) -> Self {
        Self { agent, fold: None }
    }

    /// `None` before the first batch.
    pub fn profile(&self) -> Option<Profile> {
        self.fold.as_ref().map(JobFold::profile)
    }
}

impl Sink for LocalProfile {
    fn accept(&mut self, envelope: &Envelope) {
        if let Ok(job) = envelope.job_id.as_slice().try_into() {
            let begin = || JobFold::new(self.agent.clone(), job);
            self.fold.get_or_insert_with(begin).accept(envelope);
        }
    }
}
