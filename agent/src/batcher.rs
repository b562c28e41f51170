//! Collects one job's events into numbered envelopes.

use std::{
    collections::HashSet,
    time::{Duration, SystemTime},
};

use metrics::counter;
use prost::Message;
use runprint_model::{
    JobId, batch,
    v1::{AccessKind, Batch, Envelope, Event, Gap, GapKind, JobEnded, event::Kind},
};
use serde::{Deserialize, Serialize};

use crate::kernel::{self, abi::SECOND};

const MAX_BATCH_BYTES: usize = 512 * 1024;
/// The number of `Batch.events`.
const EVENTS_FIELD: u32 = 2;
/// For this many seconds a batch may gather what a build makes without pause: processes, programs and
/// packages. A runner that vanishes takes that much with it, and one second of all else.
const ROUTINE_SECONDS: u32 = 5;
const HEARTBEAT: u64 = 10 * SECOND;

#[derive(Debug, Clone, Serialize, Deserialize)]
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
    /// While the sink has no room for the job, only its start, identity and end are kept.
    #[serde(skip)]
    pub lacks_room: bool,
    /// The gaps of that time, as (kind, detail, count). A batch for each would let a noisy job
    /// use up the room that others need to say that they ran.
    withheld: Vec<(i32, String, u64)>,
    #[serde(skip)]
    pending: Pending,
}

#[derive(Debug, Clone, Default)]
struct Pending {
    /// A `Batch` in its wire form, since a decoded event takes hundreds of bytes.
    filling: Vec<u8>,
    is_urgent: bool,
    has_news: bool,
    seconds_waited: u32,
    full: Vec<Envelope>,
    events: u64,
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
            lacks_room: false,
            withheld: Vec::new(),
            pending: Pending::default(),
        }
    }

    pub fn job_id(&self) -> JobId {
        self.job.into()
    }

    pub fn set_time(&mut self, time: u64) {
        self.time = time;
    }

    pub fn push(&mut self, kind: Kind) {
        self.pending.events += 1;
        let is_essential = matches!(
            kind,
            Kind::JobStarted(_) | Kind::JobIdentified(_) | Kind::JobEnded(_)
        );
        if self.lacks_room && !is_essential {
            return self.withhold(match kind {
                Kind::Gap(gap) => gap,
                _ => gap(GapKind::SpoolFull, 1, ""),
            });
        }
        if self.pending.filling.len() >= MAX_BATCH_BYTES {
            self.seal();
        }
        self.state_withheld();
        self.encode(kind);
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
            self.push(Kind::Gap(gap(kind, count, detail)));
        }
    }

    /// Makes what has been pushed due now.
    pub fn hurry(&mut self) {
        self.pending.is_urgent = !self.pending.filling.is_empty();
    }

    /// Call it once a second.
    pub fn tick(&mut self) {
        self.pending.seconds_waited += u32::from(!self.pending.filling.is_empty());
        if self.pending.has_news || self.pending.seconds_waited >= ROUTINE_SECONDS {
            self.hurry();
        }
    }

    pub fn take_due(&mut self) -> Vec<Envelope> {
        let is_overdue = kernel::now().saturating_sub(self.last_sent) >= HEARTBEAT;
        if self.pending.is_urgent || (is_overdue && !self.lacks_room) {
            self.seal();
        }
        counter!("runprint_agent_events_total").increment(std::mem::take(&mut self.pending.events));
        std::mem::take(&mut self.pending.full)
    }

    /// Makes the job's last batch due.
    pub fn finish(&mut self, ended: JobEnded) {
        self.push(Kind::JobEnded(ended));
        let last = self.seal();
        last.total = last.sequence;
    }

    /// The last batch if the job ended now, without using up its number.
    pub fn preview_last(&self, ended: JobEnded) -> Option<Envelope> {
        let mut copy = self.clone();
        copy.finish(ended);
        copy.pending.full.pop()
    }

    /// Details are the agent's own fixed texts, so the list stays short.
    fn withhold(&mut self, gap: Gap) {
        let mut withheld = self.withheld.iter_mut();
        match withheld.find(|(kind, detail, _)| *kind == gap.kind && *detail == gap.detail) {
            Some((.., count)) => *count += gap.count,
            None => self.withheld.push((gap.kind, gap.detail, gap.count)),
        }
    }

    fn state_withheld(&mut self) {
        for (kind, detail, count) in std::mem::take(&mut self.withheld) {
            self.encode(Kind::Gap(Gap {
                kind,
                count,
                detail,
            }));
        }
    }

    fn encode(&mut self, kind: Kind) {
        self.pending.has_news |= match &kind {
            Kind::Fork(_)
            | Kind::Exec(_)
            | Kind::Exit(_)
            | Kind::Installed(_)
            | Kind::StepNamed(_) => false,
            Kind::Accessed(access) => access.kind() != AccessKind::WrittenProgram,
            _ => true,
        };
        let event = Event {
            elapsed_ms: self.time.saturating_sub(self.started) / 1_000_000,
            kind: Some(kind),
        };
        prost::encoding::message::encode(EVENTS_FIELD, &event, &mut self.pending.filling);
    }

    fn seal(&mut self) -> &mut Envelope {
        self.state_withheld();
        let head = Batch {
            job_started_at: Some(self.started_at.into()),
            events: Vec::new(),
        };
        let events = std::mem::take(&mut self.pending.filling);
        let (compression, payload) = batch::pack_encoded([head.encode_to_vec(), events].concat());
        self.sequence += 1;
        (self.last_sent, self.pending.seconds_waited) = (kernel::now(), 0);
        (self.pending.is_urgent, self.pending.has_news) = (false, false);
        self.pending.full.push_mut(Envelope {
            job_id: self.job.to_vec(),
            epoch: self.epoch,
            sequence: self.sequence,
            total: 0,
            compression: compression.into(),
            payload,
            grant: None,
        })
    }
}

fn gap(kind: GapKind, count: u64, detail: &str) -> Gap {
    counter!("runprint_agent_gaps_total", "kind" => kind.as_str_name()).increment(count);
    Gap {
        kind: kind.into(),
        count,
        detail: detail.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use runprint_model::v1::{Connect, Exit};

    use super::*;

    #[test]
    fn a_connection_waits_for_one_second_and_a_process_for_five() {
        let mut out = Batcher::new([1; 16].into(), 0);
        let mut seconds_until_sent = |kind: Kind| {
            (1..=9).find(|_| {
                out.push(kind.clone());
                out.tick();
                !out.take_due().is_empty()
            })
        };
        for _ in 0..2 {
            assert_eq!(seconds_until_sent(Kind::Exit(Exit::default())), Some(5));
            assert_eq!(
                seconds_until_sent(Kind::Connect(Connect::default())),
                Some(1)
            );
        }
    }

    #[test]
    fn without_room_a_job_spools_nothing_until_it_can_say_what_it_lost() {
        let mut out = Batcher::new([1; 16].into(), 0);
        out.lacks_room = true;
        for _ in 0..3 {
            out.push(Kind::Exit(Exit::default()));
            out.counted_gap(GapKind::EventsLost, 2, "");
            out.hurry();
            assert_eq!(out.take_due(), []);
        }
        let handed_on = serde_json::to_string(&out).unwrap();
        let mut out: Batcher = serde_json::from_str(&handed_on).unwrap();

        out.finish(JobEnded::default());
        let [last] = &out.take_due()[..] else {
            panic!("not one batch")
        };
        assert_eq!((last.sequence, last.total), (1, 1));
        let events = batch::open(last).unwrap().events.into_iter();
        let kinds: Vec<_> = events.filter_map(|event| event.kind).collect();
        let expected = [
            Kind::Gap(gap(GapKind::SpoolFull, 3, "")),
            Kind::Gap(gap(GapKind::EventsLost, 6, "")),
            Kind::JobEnded(JobEnded::default()),
        ];
        assert_eq!(kinds, expected);
    }
}
