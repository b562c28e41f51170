//! `runprint serve`, and each of its services as a command of its own.
//!
//! Each command checks its settings, then opens its back ends, and only then listens.

mod api;
pub mod backends;
mod commenter;
mod common;
mod health;
mod ingest;
#[cfg(feature = "kafka")]
mod kafka;
pub mod maintenance;
mod profiler;
mod supervisor;
mod web;

use std::process::ExitCode;

use anyhow::Context;
use api::ApiArgs;
use backends::{DatabaseArgs, LogArgs};
use common::Common;
use ingest::IngestArgs;
use profiler::ProfilerArgs;
use runprint_export::{Exporter, Outlet};
use runprint_model::BaseUrl;
use runprint_store::Store;
use supervisor::Supervisor;
use web::WebArgs;

use crate::{github::Account, outlets::OutletArgs, rules::RulesArgs};

/// The services that store the aliases and masks which they are started with.
const COMMENTER: &str = "commenter";
const API: &str = "api";

/// What `serve -h` shows, beside `--config`.
const FIRST_SET_UP: [&str; 11] = [
    "data-dir",
    "database",
    "kafka-brokers",
    "tls-cert-file",
    "tls-key-file",
    "ingest-listen",
    "public-url",
    "github-url",
    "github-token-file",
    "api-listen",
    "web-listen",
];
const MORE_FLAGS: &str =
    "These are the flags of a first set-up. `runprint serve --help` lists them all.";

fn short_help_for_first_set_up(flag: clap::Arg) -> clap::Arg {
    let is_first = flag.get_long().is_some_and(|it| FIRST_SET_UP.contains(&it));
    flag.hide_short_help(!is_first)
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run all the services in one process, by default with no other server
    #[command(mut_args(short_help_for_first_set_up), after_help = MORE_FLAGS, after_long_help = "")]
    Serve(Box<Serve>),
    /// Receive agents' events, and write them to the event log
    Ingest(Box<Ingest>),
    /// Build each job's profile from the event log
    Profiler(Box<Profiler>),
    /// Keep each pull request's comment current, and raise and send alerts
    Commenter(Box<Commenter>),
    /// Answer queries for profiles, and serve the report pages
    Api(Box<Api>),
}

#[derive(clap::Args)]
pub struct Serve {
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    database: DatabaseArgs,
    #[command(flatten)]
    log: LogArgs,
    #[command(flatten)]
    ingest: IngestArgs,
    #[command(flatten)]
    profiler: ProfilerArgs,
    #[command(flatten)]
    commenter: commenter::Args,
    #[command(flatten)]
    api: ApiArgs,
    #[command(flatten)]
    web: WebArgs,
    #[command(flatten)]
    outlets: OutletArgs,
    #[command(flatten)]
    rules: RulesArgs,
}

#[derive(clap::Args)]
pub struct Ingest {
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    database: DatabaseArgs,
    #[command(flatten)]
    log: LogArgs,
    #[command(flatten)]
    own: IngestArgs,
}

#[derive(clap::Args)]
pub struct Profiler {
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    database: DatabaseArgs,
    #[command(flatten)]
    log: LogArgs,
    #[command(flatten)]
    own: ProfilerArgs,
}

#[derive(clap::Args)]
pub struct Commenter {
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    database: DatabaseArgs,
    #[command(flatten)]
    log: LogArgs,
    #[command(flatten)]
    own: commenter::Args,
    #[command(flatten)]
    outlets: OutletArgs,
    #[command(flatten)]
    rules: RulesArgs,
}

#[derive(clap::Args)]
pub struct Api {
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    database: DatabaseArgs,
    #[command(flatten)]
    own: ApiArgs,
    #[command(flatten)]
    web: WebArgs,
    #[command(flatten)]
    shared: web::SharedArgs,
    #[command(flatten)]
    rules: RulesArgs,
}

pub fn run(command: Command) -> anyhow::Result<ExitCode> {
    supervisor::run(async |services| match command {
        Command::Serve(serve) => serve.start(services).await,
        Command::Ingest(ingest) => ingest.start(services).await,
        Command::Profiler(profiler) => profiler.start(services).await,
        Command::Commenter(commenter) => commenter.start(services).await,
        Command::Api(api) => api.start(services).await,
    })
}

/// Before whatever raises alerts or seals profiles, so that a new outlet misses none.
async fn export(
    services: &mut Supervisor,
    store: &Store,
    outlets: Vec<Outlet>,
    pages: Option<BaseUrl>,
) -> anyhow::Result<()> {
    if !outlets.is_empty() {
        let exporter = Exporter::open(store.clone(), outlets, pages).await?;
        services.spawn("exporter", |shutdown| async move {
            shutdown.run_until_cancelled(exporter.run()).await;
            anyhow::Ok(())
        });
    }
    Ok(())
}

impl Serve {
    async fn start(mut self, services: &mut Supervisor) -> anyhow::Result<()> {
        let common = &mut self.common;
        let is_chosen = common.data_dir.is_set();
        common.data_dir.set_default();
        let listeners = common.listeners()?;
        let ingest = self.ingest.check(&listeners)?;
        let api = self.api.check(&listeners)?;
        let mut pages = self.web.check(&listeners, self.commenter.shared()?)?;
        let (outlets, public_url) = (common.outlets(&self.outlets)?, self.commenter.public_url());
        let commenter = self.commenter.check(&listeners)?;
        let rules = self.rules.check()?;
        let database = common.database(&self.database)?;
        let log = common.log(&self.log)?;
        ingest.check_tokens(is_chosen || database.may_exist())?;
        common.start(services).await?;
        let (store, log) = (
            database.open_for(services).await?,
            log.open_for(services).await?,
        );
        store.put_rules(&[COMMENTER, API], &rules).await?;
        export(services, &store, outlets, public_url).await?;
        ingest
            .start_with_store(services, log.clone(), store.clone())
            .await?;
        let site = pages.site(store.clone());
        api.start(services, &site).await?;
        if let Some(commenter) = commenter {
            commenter
                .start(services, log.clone(), store.clone())
                .await?;
        } else {
            tracing::warn!("no comment will be posted: {}", Account::LACKING);
        }
        pages.start(services, &site).await?;
        self.profiler.start(services, log, store);
        Ok(())
    }
}

impl Ingest {
    async fn start(self, services: &mut Supervisor) -> anyhow::Result<()> {
        let ingest = self.own.check(&self.common.listeners()?)?;
        let log = self.common.log(&self.log)?;
        let has_store = self.database.is_set() || self.common.data_dir.is_set();
        ingest.check_tokens(has_store)?;
        let database = has_store.then(|| self.common.database(&self.database));
        let database = database.transpose()?;
        self.common.start(services).await?;
        let log = log.open_for(services).await?;
        ingest.start_alone(services, log, database).await
    }
}

impl Profiler {
    async fn start(self, services: &mut Supervisor) -> anyhow::Result<()> {
        let database = self.common.database(&self.database)?;
        let log = self.common.log(&self.log)?;
        self.common.start(services).await?;
        let (store, log) = (
            database.open_for(services).await?,
            log.open_for(services).await?,
        );
        self.own.start(services, log, store);
        Ok(())
    }
}

impl Commenter {
    async fn start(self, services: &mut Supervisor) -> anyhow::Result<()> {
        let (outlets, public_url) = (self.common.outlets(&self.outlets)?, self.own.public_url());
        let commenter = self.own.check(&self.common.listeners()?)?;
        let commenter = commenter.context(Account::LACKING)?;
        let rules = self.rules.check()?;
        let database = self.common.database(&self.database)?;
        let log = self.common.log(&self.log)?;
        self.common.start(services).await?;
        let (store, log) = (
            database.open_for(services).await?,
            log.open_for(services).await?,
        );
        store.put_rules(&[COMMENTER], &rules).await?;
        export(services, &store, outlets, public_url).await?;
        commenter.start(services, log, store).await
    }
}

impl Api {
    async fn start(self, services: &mut Supervisor) -> anyhow::Result<()> {
        let listeners = self.common.listeners()?;
        let api = self.own.check(&listeners)?;
        let mut pages = self.web.check(&listeners, self.shared.check()?)?;
        let rules = self.rules.check()?;
        let database = self.common.database(&self.database)?;
        self.common.start(services).await?;
        let store = database.open_for(services).await?;
        store.put_rules(&[API], &rules).await?;
        let site = pages.site(store.clone());
        api.start(services, &site).await?;
        pages.start(services, &site).await
    }
}
