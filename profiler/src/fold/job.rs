//! One job's epochs, and the profile that they make together.

use std::collections::BTreeMap;

use runprint_model::{
    AgentName, JobId, ProfileId,
    v1::{Envelope, GapKind, Profile, Run},
};

use super::{epoch::Epoch, gaps::Gaps, limits, projection::ProfileBuilder};

/// Everything known of one job. Envelopes may come in any order and any number of times.
#[derive(Debug, Clone)]
pub struct JobFold {
    pub(super) agent: AgentName,
    pub(super) job: JobId,
    pub(super) epochs: BTreeMap<u64, Epoch>,
    /// Faults that belong to no epoch.
    pub(super) gaps: Gaps,
}

impl JobFold {
    pub fn new(agent: AgentName, job: JobId) -> Self {
        Self {
            agent,
            job,
            epochs: BTreeMap::new(),
            gaps: Gaps::default(),
        }
    }

    pub fn agent(&self) -> &AgentName {
        &self.agent
    }

    pub fn job_id(&self) -> JobId {
        self.job
    }

    pub fn profile_id(&self) -> ProfileId {
        ProfileId::derive(&self.agent, self.job)
    }

    /// Takes one envelope, and says whether it was news. What is wrong with an envelope
    /// becomes a gap of this job.
    pub fn accept(&mut self, envelope: &Envelope) -> bool {
        if envelope.job_id != self.job.as_bytes() || envelope.sequence == 0 {
            return self.accept_undecodable();
        }
        if self.epochs.len() >= limits::EPOCHS && !self.epochs.contains_key(&envelope.epoch) {
            return self.gaps.add_once(GapKind::LimitReached, "epochs");
        }
        let epoch = self.epochs.entry(envelope.epoch).or_default();
        epoch.accept(envelope)
    }

    /// Notes that something was sent for this job that is not an envelope of it, and says
    /// whether that was news.
    pub fn accept_undecodable(&mut self) -> bool {
        let detail = "a record with no valid envelope";
        self.gaps.add_once(GapKind::UndecodableBatch, detail)
    }

    /// Whether this envelope waits, still packed, for an earlier one.
    pub fn holds_back(&self, envelope: &Envelope) -> bool {
        let epoch = self.epochs.get(&envelope.epoch);
        epoch.is_some_and(|epoch| epoch.waiting.contains_key(&envelope.sequence))
    }

    /// Whether this envelope can be accepted with no earlier batch given up to make room.
    pub fn has_room_for(&self, envelope: &Envelope) -> bool {
        let epoch = self.epochs.get(&envelope.epoch);
        epoch.is_none_or(|epoch| epoch.has_room_for(envelope))
    }

    pub fn holds_any_back(&self) -> bool {
        self.epochs.values().any(|epoch| !epoch.waiting.is_empty())
    }

    /// Whether the latest epoch's last batch has come, and none before it is awaited.
    pub fn is_finished(&self) -> bool {
        self.epochs
            .values()
            .next_back()
            .is_some_and(Epoch::is_closed)
    }

    /// The job's identity, once its `JobIdentified` and all batches before it have come.
    pub fn run(&self) -> Option<&Run> {
        let mut epochs = self.epochs.values();
        epochs.find_map(|epoch| epoch.seen.lifecycle.run.as_ref())
    }

    /// How many payloads could not be decoded so far.
    pub fn undecodable_batches(&self) -> u64 {
        let gaps = self.epochs.values().map(|epoch| &epoch.seen.gaps);
        gaps.map(|gaps| gaps.count(GapKind::UndecodableBatch))
            .fold(0, u64::saturating_add)
    }

    /// Roughly what the fold holds in memory. It walks no table, so it is cheap after every batch.
    pub fn memory_bytes(&self) -> usize {
        size_of::<Self>() + self.epochs.values().map(Epoch::memory_bytes).sum::<usize>()
    }

    /// The profile as it stands, with revision 1. Batches that wait for a missing one are
    /// in it, and the missing one can still be accepted afterwards.
    pub fn profile(&self) -> Profile {
        let mut builder = ProfileBuilder::new(self.profile_id(), &self.agent, self.gaps.clone());
        for epoch in self.epochs.values() {
            builder.add(&epoch.settled());
        }
        builder.finish()
    }
}
