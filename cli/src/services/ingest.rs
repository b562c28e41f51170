//! Ingest's flags, for `runprint ingest` and `runprint serve`.

use std::{fs, net::SocketAddr, path::PathBuf};

use anyhow::{Context, ensure};
use runprint_eventlog::EventLog;
use runprint_ingest::AgentToken;
use runprint_net::{Listener, Listeners};

use super::Supervisor;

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
    listener: Listener,
    token: Option<AgentToken>,
}

impl IngestArgs {
    pub fn check(&self, listeners: &Listeners) -> anyhow::Result<IngestListener> {
        let listener = listeners.grpc("--ingest-listen", self.ingest_listen)?;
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
            listener,
            token: self.agent_token_file.as_ref().map(read).transpose()?,
        })
    }
}

impl IngestListener {
    pub async fn start(self, services: &mut Supervisor, log: EventLog) -> anyhow::Result<()> {
        let routes = runprint_ingest::routes(log, self.token);
        services.serve_grpc("ingest", self.listener, routes).await
    }
}
