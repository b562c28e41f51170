//! Puts one epoch's batches back in order, and knows which are missing.

use std::{borrow::Cow, collections::BTreeMap};

use runprint_model::v1::{Envelope, GapKind};

use super::{limits, observation::Observation};

#[derive(Debug, Clone, Default)]
pub struct Epoch {
    /// Every batch up to this one is in `seen`, or was given up.
    pub applied: u64,
    /// 0 until the last batch has come.
    pub total: u64,
    /// Batches that came before their turn, by sequence, still packed.
    pub waiting: BTreeMap<u64, Envelope>,
    pub seen: Observation,
}

impl Epoch {
    /// False for a repeat.
    pub fn accept(&mut self, envelope: &Envelope) -> bool {
        if envelope.sequence <= self.applied || self.waiting.contains_key(&envelope.sequence) {
            return false;
        }
        self.total = self.total.max(envelope.total);
        if envelope.sequence - 1 == self.applied {
            self.apply(envelope);
        } else {
            self.waiting.insert(envelope.sequence, envelope.clone());
        }
        while let Some(&first) = self.waiting.keys().next() {
            if first - 1 != self.applied {
                if !self.is_overfull() {
                    break;
                }
                self.seen.gaps.limit("batches waiting for an earlier one");
            }
            self.apply_first_waiting();
        }
        true
    }

    pub fn has_room_for(&self, envelope: &Envelope) -> bool {
        envelope.sequence <= self.applied.saturating_add(1)
            || self.waiting.contains_key(&envelope.sequence)
            || (self.waiting.len() < limits::WAITING_BATCHES
                && self.waiting_bytes() + envelope.payload.len() <= limits::WAITING_BYTES)
    }

    pub fn is_closed(&self) -> bool {
        self.total != 0 && self.applied >= self.total && self.waiting.is_empty()
    }

    /// The observation as it would be if nothing more came.
    pub fn settled(&self) -> Cow<'_, Observation> {
        if self.waiting.is_empty() && self.applied == self.total {
            return Cow::Borrowed(&self.seen);
        }
        let mut epoch = self.clone();
        while !epoch.waiting.is_empty() {
            epoch.apply_first_waiting();
        }
        // Without a JobEnded, the gap that says so covers an unknown number of batches.
        if epoch.total > epoch.applied {
            let missing = epoch.total - epoch.applied;
            epoch.seen.gaps.add(GapKind::BatchesMissing, "", missing);
        } else if epoch.total < epoch.applied && epoch.seen.lifecycle.ended.is_some() {
            epoch
                .seen
                .gaps
                .add(GapKind::BatchesMissing, "the last one", 1);
        }
        Cow::Owned(epoch.seen)
    }

    pub fn memory_bytes(&self) -> usize {
        let Observation {
            lifecycle,
            texts,
            tree,
            traffic,
            gaps,
        } = &self.seen;
        size_of::<Self>()
            + self.waiting.len() * size_of::<Envelope>()
            + self.waiting_bytes()
            + lifecycle.memory_bytes()
            + texts.memory_bytes()
            + tree.memory_bytes()
            + traffic.memory_bytes()
            + gaps.memory_bytes()
    }

    fn waiting_bytes(&self) -> usize {
        self.waiting.values().map(|held| held.payload.len()).sum()
    }

    fn is_overfull(&self) -> bool {
        self.waiting.len() > limits::WAITING_BATCHES || self.waiting_bytes() > limits::WAITING_BYTES
    }

    fn apply_first_waiting(&mut self) {
        if let Some((_, envelope)) = self.waiting.pop_first() {
            self.apply(&envelope);
        }
    }

    fn apply(&mut self, envelope: &Envelope) {
        let skipped = envelope
            .sequence
            .saturating_sub(self.applied.saturating_add(1));
        if skipped > 0 {
            self.seen.gaps.add(GapKind::BatchesMissing, "", skipped);
        }
        self.applied = envelope.sequence;
        self.seen.apply_batch(envelope);
    }
}
