//! Turns a request's envelopes into the log's records.

use std::time::SystemTime;

use metrics::counter;
use prost::Message;
use runprint_eventlog::LogRecord;
use runprint_model::{
    AgentName, JobId,
    batch::{self, MAX_BATCH_BYTES, MAX_PAYLOAD_BYTES},
    record_key,
    v1::{Batch, Envelope, Event, EventRecord, Gap, GapKind, Rejection, event::Kind},
};

use crate::token::Holder;

/// What an envelope costs of a rate, at least.
pub const LEAST_COST: u64 = 1024;

/// Why an envelope can never be taken.
#[derive(Debug, thiserror::Error)]
enum Defect {
    #[error("the job id is not 16 bytes")]
    JobId,
    #[error("the sequence must be at least 1, and equal the total on the last batch")]
    Sequence,
    #[error("the payload is larger than {MAX_PAYLOAD_BYTES} bytes")]
    Size,
    #[error("the payload expands past {MAX_BATCH_BYTES} bytes")]
    ExpandedSize,
}

impl Defect {
    fn label(&self) -> &'static str {
        match self {
            Self::JobId => "job_id",
            Self::Sequence => "sequence",
            Self::Size => "size",
            Self::ExpandedSize => "expanded_size",
        }
    }
}

fn job_of(envelope: &Envelope) -> Result<JobId, Defect> {
    if envelope.sequence == 0 || ![0, envelope.sequence].contains(&envelope.total) {
        return Err(Defect::Sequence);
    }
    JobId::try_from(envelope.job_id.as_slice()).map_err(|_| Defect::JobId)
}

fn excess(envelope: &Envelope) -> Option<Defect> {
    if envelope.payload.len() > MAX_PAYLOAD_BYTES {
        return Some(Defect::Size);
    }
    (batch::expanded_size(envelope) > MAX_BATCH_BYTES).then_some(Defect::ExpandedSize)
}

pub fn cost(envelope: &Envelope) -> u64 {
    let expanded = match excess(envelope) {
        Some(_) => 0,
        None => batch::expanded_size(envelope),
    };
    (expanded.max(envelope.payload.len()) as u64).max(LEAST_COST)
}

/// Stands in for a payload that is too large, so that its job says so and need not wait for it.
fn declare_gap(envelope: &mut Envelope) {
    let gap = Gap {
        kind: GapKind::LimitReached.into(),
        count: 1,
        detail: "size of a batch".to_owned(),
    };
    let (compression, payload) = batch::pack(&Batch {
        job_started_at: None,
        events: vec![Event {
            elapsed_ms: 0,
            kind: Some(Kind::Gap(gap)),
        }],
    });
    envelope.set_compression(compression);
    envelope.payload = payload;
}

pub fn sort_out(
    holder: &Holder,
    agent: &AgentName,
    envelopes: Vec<Envelope>,
) -> (Vec<LogRecord>, Vec<Rejection>) {
    let received_at = Some(SystemTime::now().into());
    let (mut records, mut rejections) = (Vec::new(), Vec::new());
    for (index, mut envelope) in (0..).zip(envelopes) {
        let mut reject = |defect: Defect| {
            counter!("runprint_ingest_rejected_envelopes_total", "reason" => defect.label())
                .increment(1);
            let reason = defect.to_string();
            rejections.push(Rejection { index, reason });
        };
        let Ok(job) = job_of(&envelope).map_err(&mut reject) else {
            continue;
        };
        if let Some(defect) = excess(&envelope) {
            reject(defect);
            declare_gap(&mut envelope);
        }
        let job = job.under_token(holder.name());
        envelope.job_id = job.as_bytes().to_vec();
        envelope.grant.clone_from(&holder.grant);
        let record = EventRecord {
            agent: agent.to_string(),
            received_at,
            envelope: Some(envelope),
        };
        records.push(LogRecord {
            key: record_key::encode(agent, job),
            value: record.encode_to_vec(),
        });
    }
    (records, rejections)
}
