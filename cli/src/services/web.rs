//! The pages' flags, for `runprint api` and `runprint serve`.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
};

use anyhow::{Context, bail, ensure};
use humantime::Duration;
use runprint_api::web::{Settings, Site};
use runprint_github::{Client, OAuthClient};
use runprint_model::BaseUrl;
use runprint_net::{Listener, Listeners};
use runprint_store::Store;

use super::Supervisor;
use crate::{files, github::Account};

const DEFAULT_PORT: u16 = 7412;
const MAX_ACCESS_CACHE_SECONDS: u64 = 3600;

#[derive(clap::Args)]
#[command(next_help_heading = "Pages")]
pub struct WebArgs {
    /// The address of the report pages [default: 127.0.0.1:7412, if that is free]
    #[arg(long, value_name = "ADDRESS")]
    web_listen: Option<SocketAddr>,
    /// The GitHub App's client id, for signing in with GitHub
    #[arg(long, value_name = "ID")]
    github_client_id: Option<String>,
    /// A file with the GitHub App's client secret
    #[arg(long, value_name = "FILE")]
    github_client_secret_file: Option<PathBuf>,
    /// How long to remember who may read a repository before asking GitHub again, up to 1h
    #[arg(long, value_name = "TIME", default_value_t = Settings::default().access_cache.into())]
    access_cache: Duration,
    /// Ask for a sign-in on the report pages of public repositories too
    #[arg(long)]
    private_reports: bool,
}

/// For `api`, the flags that `serve` has through its commenter.
#[derive(clap::Args)]
#[command(next_help_heading = "Pages")]
pub struct SharedArgs {
    /// Where browsers reach the report pages. Signing in with GitHub needs it
    #[arg(long, value_name = "URL")]
    public_url: Option<BaseUrl>,
    #[command(flatten)]
    account: Account,
}

/// The settings that the pages have in common with the commenter.
pub struct Shared {
    public_url: Option<BaseUrl>,
    github: Option<Client>,
}

impl Shared {
    pub fn new(url: Option<&BaseUrl>, account: &Account) -> anyhow::Result<Self> {
        Ok(Self {
            public_url: url.cloned(),
            github: account.client()?,
        })
    }
}

impl SharedArgs {
    pub fn check(&self) -> anyhow::Result<Shared> {
        Shared::new(self.public_url.as_ref(), &self.account)
    }
}

pub struct Pages {
    listener: Listener,
    is_optional: bool,
    settings: Settings,
}

impl WebArgs {
    pub fn check(&self, listeners: &Listeners, shared: Shared) -> anyhow::Result<Pages> {
        let default = SocketAddr::from((Ipv4Addr::LOCALHOST, DEFAULT_PORT));
        let listener = listeners.http("--web-listen", self.web_listen.unwrap_or(default))?;
        ensure!(
            self.access_cache.as_secs() <= MAX_ACCESS_CACHE_SECONDS,
            "--access-cache must be at most 1h"
        );
        let oauth = match (&self.github_client_id, &self.github_client_secret_file) {
            (None, None) => None,
            (Some(id), Some(path)) => {
                ensure!(
                    shared.github.is_some(),
                    "--github-client-id: {}",
                    Account::LACKING
                );
                let unusable =
                    || format!("cannot use --github-client-secret-file {}", path.display());
                let secret = files::read_text(path).with_context(unusable)?;
                Some(OAuthClient::new(id, &secret).with_context(unusable)?)
            }
            _ => bail!("--github-client-id and --github-client-secret-file go together"),
        };
        Ok(Pages {
            is_optional: self.web_listen.is_none(),
            settings: Settings {
                public_url: shared.public_url,
                tls: listener.is_tls(),
                github: shared.github,
                oauth,
                access_cache: *self.access_cache,
                private_reports: self.private_reports,
            },
            listener,
        })
    }
}

impl Pages {
    /// What the pages share with the walkthroughs' gRPC service.
    pub fn site(&mut self, store: Store) -> Site {
        let settings = std::mem::take(&mut self.settings);
        if settings.github.is_none() {
            tracing::info!("without GitHub, only reader tokens open the pages");
        } else if settings.oauth.is_none() || settings.public_url.is_none() {
            tracing::info!("signing in with GitHub needs --public-url and --github-client-id");
        }
        Site::new(store, settings)
    }

    /// After the other listeners, one of which may have been given the default port.
    pub async fn start(self, services: &mut Supervisor, site: &Site) -> anyhow::Result<()> {
        let router = site.router(runprint_api::walkthrough::pages());
        let is_taken = |error: &anyhow::Error| {
            error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::AddrInUse)
        };
        match services.serve_http("pages", self.listener, router).await {
            Err(error) if self.is_optional && is_taken(&error) => {
                tracing::warn!("no page is served; set --web-listen: {error:#}");
                Ok(())
            }
            started => started,
        }
    }
}
