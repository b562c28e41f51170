//! The gRPC listeners, and the rules on who may reach them.

use std::{fs, net::SocketAddr, path::PathBuf, time::Duration};

use anyhow::{Context, ensure};
use runprint_eventlog::EventLog;
use runprint_ingest::AgentToken;
use runprint_store::Store;
use tokio::net::TcpListener;
use tonic::{
    service::Routes,
    transport::{Server, server::TcpIncoming},
};

use super::Supervisor;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const KEEPALIVE_INTERVAL: Duration = Duration::from_mins(1);
const STREAMS_PER_CONNECTION: u32 = 32;

#[derive(Clone, Copy, clap::Args)]
#[command(next_help_heading = "Operation")]
pub struct Plaintext {
    /// Listen without TLS on addresses other than loopback, as behind a proxy that adds it
    #[arg(long)]
    allow_plaintext: bool,
}

impl Plaintext {
    pub fn check(self, flag: &str, address: SocketAddr) -> anyhow::Result<()> {
        ensure!(
            self.allow_plaintext || is_loopback(address),
            "{flag} {address} would be plaintext beyond this host: \
             listen on loopback, or set --allow-plaintext"
        );
        Ok(())
    }
}

fn is_loopback(address: SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}

#[derive(clap::Args)]
#[command(next_help_heading = "Ingest")]
pub struct IngestArgs {
    /// Where agents send their batches
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7410")]
    ingest_listen: SocketAddr,
    /// A file with the token that agents must send
    #[arg(long, value_name = "FILE")]
    agent_token_file: Option<PathBuf>,
    /// With no token file, take batches from anybody who can connect
    #[arg(long)]
    allow_unauthenticated_agents: bool,
}

pub struct IngestListener {
    address: SocketAddr,
    token: Option<AgentToken>,
}

impl IngestArgs {
    pub fn check(&self, plaintext: Plaintext) -> anyhow::Result<IngestListener> {
        plaintext.check("--ingest-listen", self.ingest_listen)?;
        // Loopback is no exception: a job on this host could forge its own record.
        ensure!(
            self.agent_token_file.is_some() || self.allow_unauthenticated_agents,
            "anybody could submit events: set --agent-token-file, or --allow-unauthenticated-agents"
        );
        let read = |path: &PathBuf| {
            let unusable = || format!("cannot use --agent-token-file {}", path.display());
            let text = fs::read_to_string(path).with_context(unusable)?;
            text.parse::<AgentToken>().with_context(unusable)
        };
        Ok(IngestListener {
            address: self.ingest_listen,
            token: self.agent_token_file.as_ref().map(read).transpose()?,
        })
    }
}

impl IngestListener {
    pub async fn start(self, services: &mut Supervisor, log: EventLog) -> anyhow::Result<()> {
        let routes = runprint_ingest::routes(log, self.token);
        serve_grpc(services, "ingest", self.address, routes).await
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "API")]
pub struct ApiArgs {
    /// Where the Query service listens
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7411")]
    api_listen: SocketAddr,
    /// Beyond loopback, let anybody who can connect read profiles
    #[arg(long)]
    allow_unauthenticated_readers: bool,
}

pub struct ApiListener(SocketAddr);

impl ApiArgs {
    pub fn check(&self, plaintext: Plaintext) -> anyhow::Result<ApiListener> {
        let address = self.api_listen;
        plaintext.check("--api-listen", address)?;
        ensure!(
            self.allow_unauthenticated_readers || is_loopback(address),
            "anybody who reaches --api-listen {address} could read profiles: \
             listen on loopback, or set --allow-unauthenticated-readers"
        );
        Ok(ApiListener(address))
    }
}

impl ApiListener {
    pub async fn start(self, services: &mut Supervisor, store: Store) -> anyhow::Result<()> {
        serve_grpc(services, "api", self.0, runprint_api::routes(store)).await
    }
}

pub async fn listen(service: &str, address: SocketAddr) -> anyhow::Result<TcpListener> {
    let listener = TcpListener::bind(address).await;
    let listener = listener.with_context(|| format!("{service} cannot listen on {address}"))?;
    tracing::info!(service, address = %listener.local_addr()?, "listening");
    Ok(listener)
}

async fn serve_grpc(
    services: &mut Supervisor,
    name: &'static str,
    address: SocketAddr,
    routes: Routes,
) -> anyhow::Result<()> {
    let incoming = TcpIncoming::from(listen(name, address).await?).with_nodelay(Some(true));
    let server = Server::builder()
        .timeout(REQUEST_TIMEOUT)
        .max_concurrent_streams(STREAMS_PER_CONNECTION)
        .http2_keepalive_interval(Some(KEEPALIVE_INTERVAL))
        .add_routes(routes);
    services.spawn(name, |shutdown| {
        server.serve_with_incoming_shutdown(incoming, shutdown.cancelled_owned())
    });
    Ok(())
}
