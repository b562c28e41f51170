//! Checks a decoded request, and appends its batches to the log.

use std::{
    sync::{Mutex, PoisonError},
    time::Instant,
};

use metrics::{counter, histogram};
use runprint_eventlog::{EventLog, LogRecord};
use runprint_model::{
    AgentName, grant,
    v1::{SubmitRequest, SubmitResponse, ingest_service_server::IngestService},
};
use runprint_store::tokens::Keyring;
use tonic::{Request, Response, Status};

use crate::{
    envelopes,
    rate::{Limiter, TooFast},
    refusal::refuse,
    token::Holder,
};

const MAX_REQUEST_ENVELOPES: usize = 1024;

pub struct Ingest {
    pub log: EventLog,
    pub limiter: Mutex<Limiter>,
    pub stored: Option<Keyring>,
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
            token_name: holder.grant.map(|it| it.token_name).unwrap_or_default(),
            rules: self.stored.as_ref().and_then(Keyring::rules),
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
        let appended = self.log.append_events(records).await;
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
    if !grant::covers(&holder.agents, agent.as_str()) {
        let message = format!(
            "the token {} does not cover the agent {agent}",
            holder.name()
        );
        return Err(refuse("forbidden", Status::permission_denied(message)));
    }
    Ok(agent)
}
