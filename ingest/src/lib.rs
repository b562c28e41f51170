//! Authenticates agents, enforces limits, and appends to the event log.
//! It stores nothing of its own and expands no payload.

mod door;
mod envelopes;
mod rate;
mod room;
mod token;

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Instant,
};

use metrics::{counter, histogram};
use runprint_eventlog::{EventLog, LogRecord, Topic};
use runprint_model::{
    AgentName, grant,
    v1::{
        SubmitRequest, SubmitResponse,
        ingest_service_server::{IngestService, IngestServiceServer},
    },
};
use tonic::{Request, Response, Status, service::Routes};

pub use rate::Rates;
use rate::{Limiter, TooFast};
pub use runprint_store::tokens::InvalidSecret as InvalidToken;
use token::Holder;
pub use token::{AgentToken, Agents};

pub const MAX_REQUEST_BYTES: usize = 8 << 20;
pub const MAX_REQUEST_ENVELOPES: usize = 1024;
/// Of all requests that are being read or wait for the log. One token gets at most half.
const MAX_PENDING_BYTES: usize = 128 << 20;

/// The `IngestService`, at the default rates. With no token, anybody may submit.
pub fn routes(log: EventLog, token: Option<AgentToken>) -> Routes {
    let agents = token.map_or(Agents::Anybody, |token| Agents::Holders {
        file: Some(token),
        stored: None,
    });
    routes_for(log, agents, Rates::default())
}

/// The `IngestService`.
pub fn routes_for(log: EventLog, agents: Agents, rates: Rates) -> Routes {
    let limiter = Mutex::new(Limiter::new(rates));
    let service = IngestServiceServer::new(Ingest { log, limiter });
    Routes::new(door::Door {
        agents: Arc::new(agents),
        room: room::Room::new(MAX_PENDING_BYTES),
        service: service.max_decoding_message_size(MAX_REQUEST_BYTES),
    })
}

struct Ingest {
    log: EventLog,
    limiter: Mutex<Limiter>,
}

#[tonic::async_trait]
impl IngestService for Ingest {
    async fn submit(
        &self,
        request: Request<SubmitRequest>,
    ) -> Result<Response<SubmitResponse>, Status> {
        let (_, mut extensions, request) = request.into_parts();
        let holder: Holder = extensions.remove().expect("the door names the holder");
        let agent = check(&holder, &request)?;
        self.charge(&holder, &agent, &request)?;
        let count = request.envelopes.len();
        let (records, rejections) = envelopes::sort_out(&holder, &agent, request.envelopes);
        self.append(&agent, records).await?;
        counter!("runprint_ingest_envelopes_total").increment((count - rejections.len()) as u64);
        if let Some(first) = rejections.first() {
            let (token, count) = (holder.name(), rejections.len());
            tracing::warn!(token, %agent, count, first.reason, "rejected envelopes");
        }
        Ok(Response::new(SubmitResponse {
            rejections,
            token_name: holder.0.map(|token| token.name.clone()).unwrap_or_default(),
        }))
    }
}

impl Ingest {
    fn charge(
        &self,
        holder: &Holder,
        agent: &AgentName,
        request: &SubmitRequest,
    ) -> Result<(), Status> {
        let bytes: u64 = request.envelopes.iter().map(envelopes::cost).sum();
        let bytes = bytes.max(envelopes::LEAST_COST);
        let mut limiter = self.limiter.lock().unwrap_or_else(PoisonError::into_inner);
        let charged = limiter.charge(holder.name(), agent, bytes, Instant::now());
        charged.map_err(|TooFast { who, wait }| {
            let wait_ms = u64::try_from(wait.as_millis() + 1).unwrap_or(u64::MAX);
            let message = format!("this {who} is over its rate; try again in {wait_ms} ms");
            let mut status = Status::resource_exhausted(message);
            let metadata = status.metadata_mut();
            metadata.insert("grpc-retry-pushback-ms", wait_ms.into());
            refuse("rate", status)
        })
    }

    async fn append(&self, agent: &AgentName, records: Vec<LogRecord>) -> Result<(), Status> {
        if records.is_empty() {
            return Ok(());
        }
        let started = Instant::now();
        let appended = self.log.append(Topic::Events, records).await;
        appended.map_err(|error| {
            tracing::error!(%agent, %error, "cannot append to the event log");
            let status = Status::unavailable("the event log is unavailable");
            refuse("log_unavailable", status)
        })?;
        histogram!("runprint_ingest_append_seconds").record(started.elapsed());
        Ok(())
    }
}

fn check(holder: &Holder, request: &SubmitRequest) -> Result<AgentName, Status> {
    let invalid = |message: String| refuse("invalid", Status::invalid_argument(message));
    let agent = request.agent.parse::<AgentName>();
    let agent = agent.map_err(|error| invalid(error.to_string()))?;
    if request.envelopes.len() > MAX_REQUEST_ENVELOPES {
        return Err(invalid(format!(
            "a request holds at most {MAX_REQUEST_ENVELOPES} envelopes"
        )));
    }
    if let Some(token) = &holder.0
        && !grant::covers(&token.scope.agents, agent.as_str())
    {
        let message = format!("the token {} does not cover the agent {agent}", token.name);
        return Err(refuse("forbidden", Status::permission_denied(message)));
    }
    Ok(agent)
}

fn refuse(reason: &'static str, status: Status) -> Status {
    counter!("runprint_ingest_refused_requests_total", "reason" => reason).increment(1);
    status
}
