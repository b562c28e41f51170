//! `runprint serve`, and each of its services as a command of its own.
//!
//! Each command checks its settings, then opens its back ends, and only then listens.

mod backends;
mod commenter;
mod listeners;
mod supervisor;
mod telemetry;

use std::{process::ExitCode, time::Duration};

use anyhow::Context;
use runprint_eventlog::EventLog;
use runprint_profiler::service as profiler;
use runprint_store::Store;

use crate::github::Account;
use backends::{DataDir, DatabaseArgs, LogArgs};
use listeners::{ApiArgs, IngestArgs, Plaintext};
use supervisor::Supervisor;
use telemetry::Telemetry;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run all the services in one process, by default on SQLite and the embedded log
    Serve(Box<Serve>),
    /// Take agents' batches into the event log
    Ingest(Ingest),
    /// Fold the event log into profiles
    Profiler(Profiler),
    /// Keep each pull request's comment current
    Commenter(Box<Commenter>),
    /// Answer queries for profiles
    Api(Api),
}

/// What every service takes.
#[derive(clap::Args)]
struct Common {
    #[command(flatten)]
    data_dir: DataDir,
    #[command(flatten)]
    plaintext: Plaintext,
    #[command(flatten)]
    telemetry: Telemetry,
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
}

#[derive(clap::Args)]
pub struct Ingest {
    #[command(flatten)]
    common: Common,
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
}

#[derive(clap::Args)]
pub struct Api {
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    database: DatabaseArgs,
    #[command(flatten)]
    own: ApiArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Profiler")]
struct ProfilerArgs {
    /// Seal a job as incomplete after this long without a batch. Agents send one every 10s
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = positive_duration)]
    silence_deadline: Duration,
    /// How often open jobs are checkpointed
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = positive_duration)]
    checkpoint_interval: Duration,
}

impl ProfilerArgs {
    fn start(&self, services: &mut Supervisor, log: EventLog, store: Store) {
        let settings = profiler::Settings {
            silence_deadline: self.silence_deadline,
            checkpoint_interval: self.checkpoint_interval,
        };
        services.spawn("profiler", |shutdown| {
            profiler::run(log, store, settings, shutdown)
        });
    }
}

fn positive_duration(text: &str) -> anyhow::Result<Duration> {
    let duration = humantime::parse_duration(text)?;
    anyhow::ensure!(!duration.is_zero(), "it must be longer than zero");
    Ok(duration)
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

impl Common {
    async fn start(&self, services: &mut Supervisor) -> anyhow::Result<()> {
        self.telemetry.start(services, self.plaintext).await
    }
}

impl Serve {
    async fn start(mut self, services: &mut Supervisor) -> anyhow::Result<()> {
        let common = &mut self.common;
        common.data_dir.set_default();
        let ingest = self.ingest.check(common.plaintext)?;
        let api = self.api.check(common.plaintext)?;
        let commenter = self.commenter.check(common.plaintext)?;
        let database = self.database.check(&common.data_dir)?;
        let log = self.log.check(&common.data_dir)?;
        common.start(services).await?;
        let (store, log) = (database.open().await?, log.open().await?);
        ingest.start(services, log.clone()).await?;
        api.start(services, store.clone()).await?;
        if let Some(commenter) = commenter {
            commenter
                .start(services, log.clone(), store.clone())
                .await?;
        } else {
            tracing::warn!("no comment will be posted: {}", Account::LACKING);
        }
        self.profiler.start(services, log, store);
        Ok(())
    }
}

impl Ingest {
    async fn start(self, services: &mut Supervisor) -> anyhow::Result<()> {
        let ingest = self.own.check(self.common.plaintext)?;
        let log = self.log.check(&self.common.data_dir)?;
        self.common.start(services).await?;
        ingest.start(services, log.open().await?).await
    }
}

impl Profiler {
    async fn start(self, services: &mut Supervisor) -> anyhow::Result<()> {
        let database = self.database.check(&self.common.data_dir)?;
        let log = self.log.check(&self.common.data_dir)?;
        self.common.start(services).await?;
        self.own
            .start(services, log.open().await?, database.open().await?);
        Ok(())
    }
}

impl Commenter {
    async fn start(self, services: &mut Supervisor) -> anyhow::Result<()> {
        let commenter = self.own.check(self.common.plaintext)?;
        let commenter = commenter.context(Account::LACKING)?;
        let database = self.database.check(&self.common.data_dir)?;
        let log = self.log.check(&self.common.data_dir)?;
        self.common.start(services).await?;
        let (store, log) = (database.open().await?, log.open().await?);
        commenter.start(services, log, store).await
    }
}

impl Api {
    async fn start(self, services: &mut Supervisor) -> anyhow::Result<()> {
        let api = self.own.check(self.common.plaintext)?;
        let database = self.database.check(&self.common.data_dir)?;
        self.common.start(services).await?;
        api.start(services, database.open().await?).await
    }
}
