//! Ingest's flags, for `runprint ingest` and `runprint serve`.

use std::{
    future::ready,
    net::SocketAddr,
    num::NonZeroU64,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, ensure};
use runprint_eventlog::EventLog;
use runprint_ingest::{AgentToken, Agents, Oidc, OidcSettings, Rates};
use runprint_model::v1::ingest_service_server::SERVICE_NAME;
use runprint_net::{Listener, Listeners};
use runprint_store::{Store, tokens::Keyring};
use url::Url;

use super::{Supervisor, backends::Database};
use crate::files;

const MIB: NonZeroU64 = NonZeroU64::new(1 << 20).unwrap();
const REOPEN_PAUSE: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[command(next_help_heading = "Ingest")]
pub struct IngestArgs {
    /// The address to which agents send their events
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7410")]
    ingest_listen: SocketAddr,
    /// A file with a token for all repositories, beside those of `runprint token create`
    #[arg(long, value_name = "FILE")]
    agent_token_file: Option<PathBuf>,
    /// Take records from Runprint's action in the repositories of this user or organisation
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    oidc_owner_id: Vec<u64>,
    /// Take records from Runprint's action in the repository with this id
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    oidc_repository_id: Vec<u64>,
    /// Ingest's URL, exactly as those workflows give it to the action
    #[arg(long, value_name = "URL")]
    oidc_audience: Option<String>,
    /// Who signs the OIDC tokens of the action's jobs
    #[arg(
        long,
        value_name = "URL",
        default_value = "https://token.actions.githubusercontent.com"
    )]
    oidc_issuer: Url,
    /// With no token file, check no token, and take events from anybody who can connect
    #[arg(long)]
    allow_unauthenticated_agents: bool,
    /// How long agents' tokens that were valid stay so while the database is unavailable
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = humantime::parse_duration)]
    token_outage_grace: Duration,
    /// How much all agents with one token may send a second, uncompressed
    #[arg(long, value_name = "MIB", default_value_t = in_mib(Rates::default().token))]
    token_rate_mib: NonZeroU64,
    /// How much one agent may send a second, uncompressed
    #[arg(long, value_name = "MIB", default_value_t = in_mib(Rates::default().agent))]
    agent_rate_mib: NonZeroU64,
}

fn in_mib(bytes: NonZeroU64) -> NonZeroU64 {
    bytes.div_ceil(MIB)
}

pub struct IngestListener {
    listener: Listener,
    file: Option<AgentToken>,
    oidc: Option<Box<Oidc>>,
    is_open_to_all: bool,
    outage_grace: Duration,
    rates: Rates,
}

impl IngestArgs {
    pub fn check(&self, listeners: &Listeners) -> anyhow::Result<IngestListener> {
        let listener = listeners.grpc("--ingest-listen", self.ingest_listen)?;
        let file = self.agent_token_file.as_deref().map(read).transpose()?;
        Ok(IngestListener {
            listener,
            is_open_to_all: file.is_none() && self.allow_unauthenticated_agents,
            file,
            oidc: self.oidc()?.map(Box::new),
            outage_grace: self.token_outage_grace,
            rates: Rates {
                token: self.token_rate_mib.saturating_mul(MIB),
                agent: self.agent_rate_mib.saturating_mul(MIB),
            },
        })
    }

    fn oidc(&self) -> anyhow::Result<Option<Oidc>> {
        let has_ids = !self.oidc_owner_id.is_empty() || !self.oidc_repository_id.is_empty();
        ensure!(
            has_ids == self.oidc_audience.is_some(),
            "--oidc-audience goes with --oidc-owner-id or --oidc-repository-id"
        );
        let issuer = &self.oidc_issuer;
        ensure!(
            issuer.scheme() == "https" || issuer.host_str().is_some_and(runprint_net::is_loopback),
            "--oidc-issuer must be an https URL"
        );
        let settings = self.oidc_audience.as_ref().map(|audience| OidcSettings {
            issuer: issuer.as_str().trim_end_matches('/').to_owned(),
            audience: audience.trim().trim_end_matches('/').to_owned(),
            owner_ids: self.oidc_owner_id.clone(),
            repository_ids: self.oidc_repository_id.clone(),
        });
        Ok(settings.map(Oidc::new).transpose()?)
    }
}

fn read(path: &Path) -> anyhow::Result<AgentToken> {
    let unusable = || format!("cannot use --agent-token-file {}", path.display());
    let text = files::read_text(path).with_context(unusable)?;
    text.parse().with_context(unusable)
}

impl IngestListener {
    /// Fails unless there can be a token. Loopback is no exception: a job on this host could
    /// forge its own record.
    pub fn check_tokens(&self, has_store: bool) -> anyhow::Result<()> {
        ensure!(
            has_store || self.file.is_some() || self.oidc.is_some() || self.is_open_to_all,
            "no agent could submit events: run `runprint token create` and set its --database or \
             --data-dir, or set --agent-token-file, or --allow-unauthenticated-agents"
        );
        Ok(())
    }

    pub async fn start_with_store(
        self,
        services: &mut Supervisor,
        log: EventLog,
        store: Store,
    ) -> anyhow::Result<()> {
        if self.file.is_none()
            && self.oidc.is_none()
            && !self.is_open_to_all
            && !store.has_agent_token().await?
        {
            tracing::warn!("no agent can submit until `runprint token create --role agent` is run");
        }
        let stored = Keyring::new(ready(store), self.outage_grace);
        self.start(services, log, Some(stored)).await
    }

    /// Readiness never depends on the database, since the log takes batches without it.
    pub async fn start_alone(
        self,
        services: &mut Supervisor,
        log: EventLog,
        database: Option<Database>,
    ) -> anyhow::Result<()> {
        match database {
            Some(database) if self.file.is_some() || self.is_open_to_all => {
                let stored = Keyring::new(open_at_last(database), self.outage_grace);
                self.start(services, log, Some(stored)).await
            }
            Some(database) => {
                let store = database.open().await?;
                self.start_with_store(services, log, store).await
            }
            None => {
                tracing::warn!(
                    "without --database the masks are unknown, so public jobs get no step summary"
                );
                self.start(services, log, None).await
            }
        }
    }

    async fn start(
        self,
        services: &mut Supervisor,
        log: EventLog,
        stored: Option<Keyring>,
    ) -> anyhow::Result<()> {
        let agents = if self.is_open_to_all {
            Agents::Anybody
        } else {
            let file = self.file;
            Agents::Holders {
                file,
                stored: stored.clone(),
                oidc: self.oidc,
            }
        };
        let routes = runprint_ingest::routes(log, agents, self.rates, stored);
        let routes = services.with_health(routes, SERVICE_NAME);
        services.serve_grpc("ingest", self.listener, routes).await
    }
}

async fn open_at_last(database: Database) -> Store {
    loop {
        match database.clone().open().await {
            Ok(store) => return store,
            Err(error) => tracing::warn!("no stored token or mask is known: {error:#}"),
        }
        tokio::time::sleep(REOPEN_PAUSE).await;
    }
}
