//! An ingest service that folds batches in memory, so that a guest needs no database.

use std::sync::{Arc, Mutex, MutexGuard};

use runprint_model::{
    JobId,
    v1::{
        Envelope, SubmitRequest, SubmitResponse,
        ingest_service_server::{IngestService, IngestServiceServer},
    },
};
use runprint_profiler::JobFold;
use tonic::{
    Request, Response, Status,
    transport::{Server, server::TcpIncoming},
};

pub const URL: &str = "http://127.0.0.1:7410";

#[derive(Default)]
pub struct Received {
    /// In the order in which they began.
    pub jobs: Vec<(JobId, JobFold)>,
    pub envelopes: Vec<Envelope>,
    pub is_down: bool,
}

#[derive(Clone, Default)]
pub struct Sink(Arc<Mutex<Received>>);

impl Sink {
    pub fn start(runtime: &tokio::runtime::Runtime) -> Self {
        let (sink, _context) = (Self::default(), runtime.enter());
        let address = URL
            .trim_start_matches("http://")
            .parse()
            .expect("an address");
        let incoming = TcpIncoming::bind(address)
            .expect("bind")
            .with_nodelay(Some(true));
        runtime.spawn(
            Server::builder().serve_with_incoming(IngestServiceServer::new(sink.clone()), incoming),
        );
        sink
    }

    pub fn received(&self) -> MutexGuard<'_, Received> {
        self.0.lock().expect("what was received")
    }
}

#[tonic::async_trait]
impl IngestService for Sink {
    async fn submit(
        &self,
        request: Request<SubmitRequest>,
    ) -> Result<Response<SubmitResponse>, Status> {
        let (request, mut received) = (request.into_inner(), self.received());
        if received.is_down {
            return Err(Status::unavailable("down for the test"));
        }
        for envelope in request.envelopes {
            let id = JobId::try_from(envelope.job_id.as_slice()).expect("a job id");
            let known = received.jobs.iter().rposition(|(job, _)| *job == id);
            let index = known.unwrap_or(received.jobs.len());
            if known.is_none() {
                received
                    .jobs
                    .push((id, JobFold::new(request.agent.parse().expect("a name"), id)));
            }
            received.jobs[index].1.accept(&envelope);
            received.envelopes.push(envelope);
        }
        Ok(Response::new(SubmitResponse::default()))
    }
}
