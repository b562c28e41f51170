//! An ingest service that folds batches in memory, so that a guest needs no database.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, MutexGuard},
};

use runprint_model::{
    AgentName, JobId,
    v1::{
        Envelope, Profile, Rules, SubmitRequest, SubmitResponse,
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
    /// The job, epoch and sequence of every batch so far.
    seen: HashSet<(JobId, u64, u64)>,
}

impl Received {
    fn accept(&mut self, agent: &AgentName, envelope: Envelope) {
        let id = JobId::try_from(envelope.job_id.as_slice()).expect("a job id");
        let is_new = self.seen.insert((id, envelope.epoch, envelope.sequence));
        let index = match self.jobs.iter().rposition(|(job, _)| *job == id) {
            Some(index) => index,
            // An agent that is stopped before the answer sends a taken job's last batch again.
            None if !is_new => return,
            None => {
                self.jobs.push((id, JobFold::new(agent.clone(), id)));
                self.jobs.len() - 1
            }
        };
        self.jobs[index].1.accept(&envelope);
        self.envelopes.push(envelope);
    }

    /// Takes the oldest job whose end has arrived.
    pub fn take_ended(&mut self) -> Option<Profile> {
        let has_ended = |id: &JobId| {
            let mut newest_first = self.envelopes.iter().rev();
            newest_first.any(|envelope| envelope.total != 0 && envelope.job_id == id.as_bytes())
        };
        let index = self.jobs.iter().position(|(id, _)| has_ended(id))?;
        Some(self.jobs.remove(index).1.profile())
    }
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
        let agent = request.agent.parse().expect("a name");
        for envelope in request.envelopes {
            received.accept(&agent, envelope);
        }
        Ok(Response::new(SubmitResponse {
            rules: Some(Rules::default()),
            ..SubmitResponse::default()
        }))
    }
}

#[cfg(test)]
mod tests {
    use runprint_model::{batch, v1::Batch};

    use super::*;

    #[test]
    fn a_taken_job_comes_back_for_a_new_batch_and_not_for_one_sent_again() {
        let agent = "runner".parse().unwrap();
        let (compression, payload) = batch::pack(&Batch::default());
        let last = Envelope {
            job_id: JobId::derive(&agent, "boot", 1, 1).as_bytes().to_vec(),
            epoch: 1,
            sequence: 1,
            total: 1,
            compression: compression.into(),
            payload,
            grant: None,
        };
        let mut received = Received::default();
        received.accept(&agent, last.clone());
        assert!(received.take_ended().is_some());
        received.envelopes.clear();

        received.accept(&agent, last.clone());
        assert!(received.take_ended().is_none());
        assert_eq!(received.envelopes, []);

        received.accept(&agent, Envelope { epoch: 2, ..last });
        assert!(received.take_ended().is_some());
    }
}
