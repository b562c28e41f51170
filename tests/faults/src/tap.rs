//! Stands between the agents and ingest, and writes down what ingest acknowledged.

use std::{
    collections::BTreeMap,
    net::Ipv4Addr,
    sync::{Arc, Mutex},
};

use runprint_model::{
    AgentName, JobId,
    v1::{
        Envelope, Profile, SubmitRequest, SubmitResponse,
        ingest_service_client::IngestServiceClient,
        ingest_service_server::{IngestService, IngestServiceServer},
    },
};
use runprint_profiler::JobFold;
use tokio::runtime::{self, Runtime};
use tonic::{
    Request, Response, Status,
    transport::{Channel, Server, server::TcpIncoming},
};

use crate::lock::lock;

/// An address that nothing else uses, so that it alone can be cut off.
pub const ADDRESS: &str = "198.51.100.9";
pub const PORT: u16 = 7410;
pub const INGEST: &str = "127.0.0.1:7420";

/// A job's batches, by epoch and sequence.
pub type Batches = BTreeMap<(u64, u64), Envelope>;

#[derive(Debug, Clone, Default)]
pub struct Ledger {
    pub acknowledged: BTreeMap<(AgentName, JobId), Batches>,
    /// The log may hold any of these, acknowledged or not.
    pub offered: BTreeMap<(AgentName, JobId), Batches>,
    /// Batches that were offered more than once.
    pub resent: usize,
}

/// True if the batch is new.
pub fn enter(
    jobs: &mut BTreeMap<(AgentName, JobId), Batches>,
    agent: &AgentName,
    batch: &Envelope,
) -> bool {
    let job = batch.job_id.as_slice().try_into().expect("a job id");
    let batches = jobs.entry((agent.clone(), job)).or_default();
    let place = (batch.epoch, batch.sequence);
    batches.insert(place, batch.clone()).is_none()
}

/// Dropping it breaks every connection, as the end of ingest itself would.
pub struct Tap {
    _runtime: Runtime,
}

impl Tap {
    pub fn start(ledger: Arc<Mutex<Ledger>>) -> Self {
        let mut builder = runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).enable_all().build();
        let runtime = runtime.expect("start a runtime");
        runtime.block_on(async {
            let ingest = Channel::from_shared(format!("http://{INGEST}")).expect("a URL");
            let ingest = IngestServiceClient::new(ingest.connect_lazy());
            let incoming = TcpIncoming::bind((Ipv4Addr::UNSPECIFIED, PORT).into()).expect("bind");
            let service = IngestServiceServer::new(Forwarder { ingest, ledger });
            let incoming = incoming.with_nodelay(Some(true));
            tokio::spawn(Server::builder().serve_with_incoming(service, incoming));
        });
        Self { _runtime: runtime }
    }
}

struct Forwarder {
    ingest: IngestServiceClient<Channel>,
    ledger: Arc<Mutex<Ledger>>,
}

#[tonic::async_trait]
impl IngestService for Forwarder {
    async fn submit(
        &self,
        request: Request<SubmitRequest>,
    ) -> Result<Response<SubmitResponse>, Status> {
        let batches = request.get_ref().envelopes.clone();
        let agent = request.get_ref().agent.parse().expect("an agent's name");
        for batch in &batches {
            let mut ledger = lock(&self.ledger);
            ledger.resent += usize::from(!enter(&mut ledger.offered, &agent, batch));
        }
        let response = self.ingest.clone().submit(request).await?;
        // A rejected batch counts too: the agent drops it, and no profile may lack one.
        for batch in &batches {
            enter(&mut lock(&self.ledger).acknowledged, &agent, batch);
        }
        Ok(response)
    }
}

/// The profile that these batches make when nothing comes between them.
pub fn fold((agent, job): &(AgentName, JobId), batches: &Batches) -> Profile {
    let mut fold = JobFold::new(agent.clone(), *job);
    for batch in batches.values() {
        fold.accept(batch);
    }
    fold.profile()
}
