//! Jobs of any length, made of the batches that the agent recorded from real work.

use std::time::Duration;

use runprint_model::{
    JobId, batch,
    v1::{Batch, Envelope, Event, JobEnded, event::Kind},
};

use crate::{
    host::Host,
    workloads::{BUILD, NPM},
};

pub const MINUTE: Duration = Duration::from_mins(1);
/// How often the agent sends a job that only starts and ends processes.
const ROUTINE_MS: u64 = 5000;
/// The Worker's number in every recording.
const ROOT: u32 = 1;

/// An npm install, and then the cargo build again and again as further steps.
pub struct Replay {
    pub events: usize,
    /// How far into the job each batch was made.
    pub times: Vec<Duration>,
    /// The batch with the job's identity, which differs from job to job.
    first: Batch,
    rest: Vec<Envelope>,
}

impl Replay {
    /// The job ends with the step in which it has lasted that long.
    pub fn new(host: &Host, least: Duration) -> Self {
        let (mut batches, build) = (host.recording(&NPM), host.recording(&BUILD));
        let mut next = Numbers::default();
        next.advance(&batches);
        let mut building = Vec::new();
        while Duration::from_millis(next.elapsed_ms) < least {
            let mut step = build.clone();
            for batch in &mut step {
                batch.events.retain_mut(|event| next.renumber(event));
            }
            next.advance(&step);
            building.extend(step.into_iter().flat_map(|batch| batch.events));
        }
        // Each recording has extra batches for its own start and end, which one long job has not.
        let period = |event: &Event| event.elapsed_ms / ROUTINE_MS;
        let job_started_at = batches[0].job_started_at;
        batches.extend(
            building
                .chunk_by(|a, b| period(a) >= period(b))
                .map(|events| Batch {
                    job_started_at,
                    events: events.to_vec(),
                }),
        );
        let mut ended = JobEnded::default();
        for batch in &mut batches {
            batch.events.retain(|event| match event.kind {
                Some(Kind::JobEnded(first)) => {
                    ended = first;
                    false
                }
                _ => true,
            });
        }
        batches.last_mut().expect("a batch").events.push(Event {
            elapsed_ms: next.elapsed_ms,
            kind: Some(Kind::JobEnded(ended)),
        });
        let total = batches.len() as u64;
        let rest = (2..).zip(&batches[1..]);
        let made = |batch: &Batch| batch.events.last().map_or(0, |last| last.elapsed_ms);
        Self {
            times: batches
                .iter()
                .map(made)
                .map(Duration::from_millis)
                .collect(),
            events: batches.iter().map(|batch| batch.events.len()).sum(),
            rest: rest
                .map(|(sequence, batch)| envelope(batch, sequence, total))
                .collect(),
            first: batches.swap_remove(0),
        }
    }

    pub fn length(&self) -> Duration {
        self.times[self.times.len() - 1]
    }

    pub fn batches(&self) -> usize {
        self.rest.len() + 1
    }

    /// The batch at `index` of the job with this id.
    pub fn envelope(&self, job: JobId, index: usize) -> Envelope {
        let envelope = if let Some(index) = index.checked_sub(1) {
            self.rest[index].clone()
        } else {
            let mut first = self.first.clone();
            for event in &mut first.events {
                if let Some(Kind::JobIdentified(identified)) = &mut event.kind
                    && let Some(run) = &mut identified.run
                {
                    run.run_id =
                        u64::from_le_bytes(*job.as_bytes().first_chunk().expect("an id")) >> 16;
                }
            }
            envelope(&first, 1, self.batches() as u64)
        };
        Envelope {
            job_id: job.as_bytes().to_vec(),
            ..envelope
        }
    }

    pub fn envelopes(&self, job: JobId) -> Vec<Envelope> {
        (0..self.batches())
            .map(|index| self.envelope(job, index))
            .collect()
    }
}

pub fn new_job() -> JobId {
    uuid::Uuid::new_v4().into_bytes().into()
}

pub fn envelope(batch: &Batch, sequence: u64, total: u64) -> Envelope {
    let (compression, payload) = batch::pack(batch);
    Envelope {
        epoch: 1,
        sequence,
        total: if sequence == total { total } else { 0 },
        compression: compression.into(),
        payload,
        ..Envelope::default()
    }
}

/// What the steps so far have used up.
#[derive(Default)]
struct Numbers {
    process: u32,
    step: u32,
    elapsed_ms: u64,
}

impl Numbers {
    fn advance(&mut self, batches: &[Batch]) {
        for event in batches.iter().flat_map(|batch| &batch.events) {
            self.elapsed_ms = self.elapsed_ms.max(event.elapsed_ms);
            if let Some(Kind::Fork(fork)) = &event.kind {
                self.process = self.process.max(fork.process);
                self.step = self.step.max(fork.step);
            }
        }
    }

    /// Makes the event one of a later step. False for what a job has only once.
    fn renumber(&self, event: &mut Event) -> bool {
        let shift = |process: &mut u32| {
            if *process != ROOT {
                *process += self.process - ROOT;
            }
        };
        event.elapsed_ms += self.elapsed_ms;
        match &mut event.kind {
            Some(Kind::Fork(fork)) => {
                shift(&mut fork.process);
                shift(&mut fork.parent);
                fork.pid += self.process;
                if fork.step != 0 {
                    fork.step += self.step;
                }
            }
            Some(Kind::Exec(exec)) => shift(&mut exec.process),
            Some(Kind::Exit(exit)) if exit.process != ROOT => shift(&mut exit.process),
            Some(Kind::Connect(connect)) => shift(&mut connect.process),
            Some(Kind::Claim(claim)) => shift(&mut claim.process),
            Some(Kind::Lookup(lookup)) => shift(&mut lookup.process),
            Some(Kind::StepNamed(named)) => {
                named.step += self.step;
                named.number += self.step;
            }
            _ => return false,
        }
        true
    }
}
