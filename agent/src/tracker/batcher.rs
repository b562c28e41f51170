//! Collects one job's events into numbered envelopes.

use std::{
    collections::HashSet,
    time::{Duration, SystemTime},
};

use runprint_model::{
    JobId,
    v1::{Envelope, Event, Gap, GapKind, JobEnded, event::Kind},
};
use serde::{Deserialize, Serialize};

use super::{SECOND, encoded::Encoded, withheld::Withheld};
use crate::kernel;

const MAX_BATCH_BYTES: usize = 512 * 1024;
const HEARTBEAT: u64 = 10 * SECOND;

#[derive(Debug, Serialize, Deserialize)]
pub struct Batcher {
    job: [u8; 16],
    epoch: u64,
    sequence: u64,
    started: u64,
    started_at: SystemTime,
    /// The time of the kernel event being handled, which stamps what is pushed.
    time: u64,
    last_sent: u64,
    gaps_stated: HashSet<String>,
    #[serde(default)]
    withheld: Withheld,
    #[serde(skip)]
    full: Vec<Encoded>,
    #[serde(skip)]
    filling: Encoded,
    #[serde(skip)]
    is_urgent: bool,
}

impl Batcher {
    /// `started` is on the kernel's clock.
    pub fn new(job: JobId, started: u64) -> Self {
        let now = kernel::now();
        Self {
            job: *job.as_bytes(),
            // A job does not outlive its boot, so a later agent's epoch is larger.
            epoch: now,
            sequence: 0,
            started,
            started_at: SystemTime::now() - Duration::from_nanos(now.saturating_sub(started)),
            time: started,
            last_sent: now,
            gaps_stated: HashSet::new(),
            withheld: Withheld::default(),
            full: Vec::new(),
            filling: Encoded::default(),
            is_urgent: false,
        }
    }

    pub fn job_id(&self) -> JobId {
        self.job.into()
    }

    pub fn set_time(&mut self, time: u64) {
        self.time = time;
    }

    pub fn push(&mut self, kind: Kind) {
        self.filling.push(&self.event(kind));
        if self.filling.size() >= MAX_BATCH_BYTES {
            self.full.push(std::mem::take(&mut self.filling));
        }
    }

    fn event(&self, kind: Kind) -> Event {
        Event {
            elapsed_ms: self.time.saturating_sub(self.started) / 1_000_000,
            kind: Some(kind),
        }
    }

    /// States a gap, once.
    pub fn gap(&mut self, kind: GapKind, detail: &'static str) {
        if self
            .gaps_stated
            .insert(format!("{} {detail}", kind.as_str_name()))
        {
            self.counted_gap(kind, 1, detail);
        }
    }

    pub fn counted_gap(&mut self, kind: GapKind, count: u64, detail: &'static str) {
        if count > 0 {
            self.push(gap(kind, count, detail));
        }
    }

    /// Makes what has been pushed due now.
    pub fn hurry(&mut self) {
        self.is_urgent = !self.filling.is_empty();
    }

    pub fn take_due(&mut self, now: u64, essentials_only: bool) -> Vec<Envelope> {
        if std::mem::take(&mut self.is_urgent) || now.saturating_sub(self.last_sent) >= HEARTBEAT {
            self.full.push(std::mem::take(&mut self.filling));
        }
        let mut envelopes = Vec::new();
        for mut events in std::mem::take(&mut self.full) {
            metrics::counter!("runprint_agent_events_total").increment(events.count());
            self.last_sent = now;
            if essentials_only || !self.withheld.is_empty() {
                let mut kept = events.decode();
                if essentials_only {
                    self.withheld.take_from(&mut kept);
                    if kept.is_empty() {
                        continue;
                    }
                }
                events = std::mem::take(&mut self.withheld).before(kept).into();
            }
            self.sequence += 1;
            envelopes.push(self.envelope(self.sequence, &events));
        }
        envelopes
    }

    pub fn finish(mut self, ended: JobEnded, essentials_only: bool) -> Vec<Envelope> {
        self.push(Kind::JobEnded(ended));
        self.hurry();
        let mut envelopes = self.take_due(kernel::now(), essentials_only);
        if let Some(last) = envelopes.last_mut() {
            last.total = last.sequence;
        }
        envelopes
    }

    /// What [`Self::finish`] would give after a flush, without using up its number.
    pub fn preview_last(&self, ended: JobEnded) -> Envelope {
        let total = self.sequence + 1;
        let events = self
            .withheld
            .before(vec![self.event(Kind::JobEnded(ended))]);
        Envelope {
            total,
            ..self.envelope(total, &events.into())
        }
    }

    fn envelope(&self, sequence: u64, events: &Encoded) -> Envelope {
        let (compression, payload) = events.pack(self.started_at.into());
        Envelope {
            job_id: self.job.to_vec(),
            epoch: self.epoch,
            sequence,
            total: 0,
            compression: compression.into(),
            payload,
            grant: None,
        }
    }
}

fn gap(kind: GapKind, count: u64, detail: &str) -> Kind {
    metrics::counter!("runprint_agent_gaps_total", "kind" => kind.as_str_name()).increment(count);
    Kind::Gap(Gap {
        kind: kind.into(),
        count,
        detail: detail.to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use runprint_model::{batch, v1::Exit};

    use super::*;

    #[test]
    fn without_room_a_job_spools_nothing_until_it_can_say_what_it_lost() {
        let mut out = Batcher::new([1; 16].into(), 0);
        for _ in 0..3 {
            out.push(Kind::Exit(Exit::default()));
            out.counted_gap(GapKind::EventsLost, 2, "");
            out.hurry();
            assert_eq!(out.take_due(kernel::now(), true), []);
        }
        let handed_on = serde_json::to_string(&out).unwrap();
        let out: Batcher = serde_json::from_str(&handed_on).unwrap();

        let [last] = &out.finish(JobEnded::default(), true)[..] else {
            panic!("not one batch")
        };
        assert_eq!((last.sequence, last.total), (1, 1));
        let events = batch::open(last).unwrap().events.into_iter();
        let kinds: Vec<_> = events.filter_map(|event| event.kind).collect();
        let expected = [
            gap(GapKind::EventsLost, 6, ""),
            gap(GapKind::SpoolFull, 3, ""),
            Kind::JobEnded(JobEnded::default()),
        ];
        assert_eq!(kinds, expected);
    }
}
