//! Authenticates agents, enforces limits, and appends to the event log.
//! It keeps no state and opens no payload.

mod token;

use std::time::{Instant, SystemTime};

use metrics::{counter, histogram};
use prost::Message;
use runprint_eventlog::{EventLog, Record, Topic};
use runprint_model::{
    AgentName, JobId,
    batch::MAX_PAYLOAD_BYTES,
    record_key,
    v1::{
        Envelope, EventRecord, Rejection, SubmitRequest, SubmitResponse,
        ingest_service_server::{IngestService, IngestServiceServer},
    },
};
use tokio::sync::Semaphore;
use tonic::{
    Request, Response, Status,
    service::{Routes, interceptor::InterceptedService},
};

pub use token::{AgentToken, InvalidToken};

pub const MAX_REQUEST_BYTES: usize = 8 << 20;
pub const MAX_REQUEST_ENVELOPES: usize = 1024;
/// Of all requests that wait for the log. Past it, agents are told to come back.
const MAX_PENDING_BYTES: usize = 128 << 20;

/// The `IngestService`. With no token, anybody may submit.
pub fn routes(log: EventLog, token: Option<AgentToken>) -> Routes {
    let ingest = Ingest {
        log,
        room: Semaphore::new(MAX_PENDING_BYTES),
    };
    let service = IngestServiceServer::new(ingest).max_decoding_message_size(MAX_REQUEST_BYTES);
    // An interceptor runs before the body is read, so a stranger costs nothing.
    Routes::new(InterceptedService::new(
        service,
        move |request: Request<()>| match &token {
            Some(token) if !token.is_in(request.metadata()) => Err(refuse(
                "unauthenticated",
                Status::unauthenticated("the agent token is missing or wrong"),
            )),
            _ => Ok(request),
        },
    ))
}

struct Ingest {
    log: EventLog,
    room: Semaphore,
}

#[tonic::async_trait]
impl IngestService for Ingest {
    async fn submit(
        &self,
        request: Request<SubmitRequest>,
    ) -> Result<Response<SubmitResponse>, Status> {
        let request = request.into_inner();
        let invalid = |message: String| refuse("invalid", Status::invalid_argument(message));
        let agent = request.agent.parse::<AgentName>();
        let agent = agent.map_err(|error| invalid(error.to_string()))?;
        if request.envelopes.len() > MAX_REQUEST_ENVELOPES {
            return Err(invalid(format!(
                "a request holds at most {MAX_REQUEST_ENVELOPES} envelopes"
            )));
        }
        let bytes = u32::try_from(request.encoded_len()).unwrap_or(u32::MAX);
        let _room = self.room.try_acquire_many(bytes).map_err(|_| {
            refuse(
                "overloaded",
                Status::unavailable("the event log is behind; try again"),
            )
        })?;

        let (records, rejections) = sort_out(&agent, request.envelopes);
        let (accepted, started) = (records.len() as u64, Instant::now());
        if accepted > 0 {
            self.log
                .append(Topic::Events, records)
                .await
                .map_err(|error| {
                    tracing::error!(%agent, %error, "cannot append to the event log");
                    refuse(
                        "log_unavailable",
                        Status::unavailable("the event log is unavailable"),
                    )
                })?;
            histogram!("runprint_ingest_append_seconds").record(started.elapsed());
        }
        counter!("runprint_ingest_envelopes_total").increment(accepted);
        if let Some(first) = rejections.first() {
            tracing::warn!(%agent, count = rejections.len(), first.reason, "rejected envelopes");
        }
        Ok(Response::new(SubmitResponse { rejections }))
    }
}

fn refuse(reason: &'static str, status: Status) -> Status {
    counter!("runprint_ingest_refused_requests_total", "reason" => reason).increment(1);
    status
}

/// Why an envelope can never be taken.
#[derive(Debug, thiserror::Error)]
enum Defect {
    #[error("the job id is not 16 bytes")]
    JobId,
    #[error("the sequence must be at least 1, and equal the total on the last batch")]
    Sequence,
    #[error("the payload is larger than {MAX_PAYLOAD_BYTES} bytes")]
    Size,
}

impl Defect {
    fn label(&self) -> &'static str {
        match self {
            Self::JobId => "job_id",
            Self::Sequence => "sequence",
            Self::Size => "size",
        }
    }
}

fn check(envelope: &Envelope) -> Result<JobId, Defect> {
    if envelope.sequence == 0 || ![0, envelope.sequence].contains(&envelope.total) {
        return Err(Defect::Sequence);
    }
    if envelope.payload.len() > MAX_PAYLOAD_BYTES {
        return Err(Defect::Size);
    }
    JobId::try_from(envelope.job_id.as_slice()).map_err(|_| Defect::JobId)
}

fn sort_out(agent: &AgentName, envelopes: Vec<Envelope>) -> (Vec<Record>, Vec<Rejection>) {
    let received_at = Some(SystemTime::now().into());
    let (mut records, mut rejections) = (Vec::new(), Vec::new());
    for (index, envelope) in (0..).zip(envelopes) {
        match check(&envelope) {
            Ok(job) => {
                let record = EventRecord {
                    agent: agent.to_string(),
                    received_at,
                    envelope: Some(envelope),
                };
                records.push(Record {
                    key: record_key::encode(agent, job),
                    value: record.encode_to_vec(),
                });
            }
            Err(defect) => {
                counter!("runprint_ingest_rejected_envelopes_total", "reason" => defect.label())
                    .increment(1);
                let reason = defect.to_string();
                rejections.push(Rejection { index, reason });
            }
        }
    }
    (records, rejections)
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn submit(ingest: &Ingest) -> Result<SubmitResponse, tonic::Code> {
        let envelope = Envelope {
            job_id: vec![7; 16],
            sequence: 1,
            payload: vec![0; 600],
            ..Envelope::default()
        };
        let request = Request::new(SubmitRequest {
            agent: "vm-1".into(),
            envelopes: vec![envelope],
        });
        let response = ingest.submit(request).await;
        response
            .map(Response::into_inner)
            .map_err(|status| status.code())
    }

    #[tokio::test]
    async fn a_request_past_the_room_is_refused_until_there_is_room_again() {
        let folder = tempfile::tempdir().unwrap();
        let ingest = Ingest {
            log: EventLog::embedded(&folder.path().join("log"))
                .await
                .unwrap(),
            room: Semaphore::new(1000),
        };
        let (first, second) = tokio::join!(submit(&ingest), submit(&ingest));
        assert_eq!(first, Ok(SubmitResponse::default()));
        assert_eq!(second, Err(tonic::Code::Unavailable));
        assert_eq!(submit(&ingest).await, Ok(SubmitResponse::default()));
    }
}
