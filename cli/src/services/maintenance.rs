//! Commands that work on the store and the event log, and then exit.

use std::{fmt::Write, path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{Context, anyhow, bail};
use base64::{Engine, prelude::BASE64_STANDARD};
use runprint_model::{ProfileId, text, time, v1::DeadLetter};
use runprint_profiler::service::read_dead_letters;
use runprint_store::DatabaseUrl;
use serde_json::{Value, json};
use tokio::signal::unix::{SignalKind, signal};

use super::backends::{DataDir, DatabaseArgs, Log, LogArgs, make_folder_for};
use crate::files;

const READ_DEADLINE: Duration = Duration::from_mins(2);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Bring the store's schema up to date, create the topics that are missing, and exit
    Migrate(Box<Migrate>),
    /// Copy the store to a new file, even while it is in use
    Backup(Backup),
    /// Check a backup and put it in the store's place, keeping tokens, revocations and purges
    Restore(Backup),
    /// List the records that the profiler could not use
    DeadLetters(Box<DeadLetters>),
}

#[derive(clap::Args)]
struct Place {
    #[command(flatten)]
    data_dir: DataDir,
    /// Allow plaintext to Kafka or PostgreSQL on another host
    #[arg(long)]
    allow_plaintext: bool,
}

#[derive(clap::Args)]
pub struct Migrate {
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    database: DatabaseArgs,
    #[command(flatten)]
    log: LogArgs,
}

#[derive(clap::Args)]
pub struct Backup {
    /// The backup
    file: PathBuf,
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    database: DatabaseArgs,
}

#[derive(clap::Args)]
pub struct DeadLetters {
    /// Only those that are a gap of this profile
    #[arg(long, value_name = "ID")]
    profile: Option<ProfileId>,
    /// How many of the newest to list
    #[arg(long, value_name = "N", default_value_t = 100)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// Print JSON, with each record's value in base64
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    log: LogArgs,
}

pub fn run(command: Command) -> anyhow::Result<ExitCode> {
    let work = async {
        match command {
            Command::Migrate(migrate) => migrate.run().await,
            Command::Backup(backup) => backup.make().await,
            Command::Restore(backup) => backup.restore().await,
            Command::DeadLetters(letters) => letters.run().await,
        }
    };
    // Work that is dropped takes its unfinished files with it.
    let report = tokio::runtime::Runtime::new()?.block_on(async {
        let (mut term, mut int) = (
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
        );
        tokio::select! {
            report = Box::pin(work) => report,
            _ = term.recv() => bail!("stopped before the end"),
            _ = int.recv() => bail!("interrupted before the end"),
        }
    })?;
    files::print(&report)?;
    Ok(ExitCode::SUCCESS)
}

impl Migrate {
    async fn run(self) -> anyhow::Result<String> {
        let (data_dir, plaintext) = (&self.place.data_dir, self.place.allow_plaintext);
        let database = self.database.check(data_dir, plaintext)?;
        let has_log = self.log.is_kafka() || data_dir.is_set();
        let log = has_log.then(|| self.log.check(data_dir, plaintext));
        let log = log.transpose()?;
        let store = database.open().await?;
        let version = store.schema_version().await?;
        store.close().await?;
        let mut report = format!("the schema is at version {version}\n");
        match log {
            Some(log) => writeln!(report, "the log {} has its topics", log.open().await?.id())?,
            None => eprintln!("no topic was created: --kafka-brokers is not set"),
        }
        Ok(report)
    }
}

impl Backup {
    fn store(&mut self) -> anyhow::Result<DatabaseUrl> {
        let place = &mut self.place;
        place.data_dir.set_default();
        Ok(self
            .database
            .check(&place.data_dir, place.allow_plaintext)?
            .url())
    }

    async fn make(mut self) -> anyhow::Result<String> {
        let (url, name) = (self.store()?, files::name(&self.file));
        let copied = runprint_store::back_up(&url, &self.file).await;
        copied.map_err(|error| anyhow!("no backup of {url} in {name}: {error}"))?;
        Ok(format!("copied {url} to {name}\n"))
    }

    async fn restore(mut self) -> anyhow::Result<String> {
        let (url, name) = (self.store()?, files::name(&self.file));
        url.file().map(make_folder_for).transpose()?;
        let restored = runprint_store::restore(&url, &self.file).await;
        restored.map_err(|error| anyhow!("cannot restore {url} from {name}: {error}"))?;
        Ok(format!(
            "restored {url} from {name}; start the services, which rebuild later profiles from the event log\n"
        ))
    }
}

impl DeadLetters {
    async fn run(mut self) -> anyhow::Result<String> {
        let place = &mut self.place;
        place.data_dir.set_default();
        let log = self.log.check(&place.data_dir, place.allow_plaintext)?;
        // A new and empty log would say that all is well.
        if let Log::Embedded(file) = &log
            && !file.exists()
        {
            let name = files::name(file);
            anyhow::bail!("there is no event log at {name}: set --data-dir or --kafka-brokers");
        }
        let (log, profile) = (log.open().await?, self.profile.map(|id| id.to_string()));
        let wanted = |it: &DeadLetter| profile.as_ref().is_none_or(|id| *id == it.profile_id);
        let value_bytes = if self.json { usize::MAX } else { 0 };
        let letters = read_dead_letters(&log, self.limit as usize, value_bytes, wanted);
        let letters = tokio::time::timeout(READ_DEADLINE, letters).await;
        let letters = letters.context("the event log does not answer")??;
        if self.json {
            let letters: Value = letters.iter().map(as_json).collect();
            return Ok(format!("{letters:#}\n"));
        }
        if letters.is_empty() {
            eprintln!("no dead letters");
        }
        Ok(letters.iter().map(as_line).collect())
    }
}

fn set_aside_at(letter: &DeadLetter) -> String {
    let instant = letter.set_aside_at.and_then(time::to_instant);
    instant.map(|at| format!("{at:.0}")).unwrap_or_default()
}

fn as_json(letter: &DeadLetter) -> Value {
    json!({
        "set_aside_at": set_aside_at(letter),
        "partition": letter.partition,
        "offset": letter.offset,
        "profile_id": Some(&letter.profile_id).filter(|id| !id.is_empty()),
        "part": letter.part,
        "detail": letter.detail,
        "key": text::from_job(&letter.key),
        "value": BASE64_STANDARD.encode(&letter.value),
        "value_bytes": letter.value_bytes,
    })
}

fn as_line(letter: &DeadLetter) -> String {
    let job = match letter.profile_id.as_str() {
        "" => "no job",
        id => id,
    };
    let line = format!(
        "{}  {}:{}  {job}  {}  {} bytes  {}: {}",
        set_aside_at(letter),
        letter.partition,
        letter.offset,
        text::from_job(&letter.key),
        letter.value_bytes,
        letter.part,
        letter.detail,
    );
    text::visible(&line) + "\n"
}
