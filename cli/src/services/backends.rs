//! The settings that choose the store and the event log.

use std::{
    fs::{self, DirBuilder, File, Permissions},
    io::ErrorKind,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, bail};
use runprint_eventlog::EventLog;
use runprint_store::{DatabaseUrl, Store};

use super::Supervisor;

const DEFAULT_DATA_DIR: &str = "runprint-data";

/// Only `serve` has a default. A lone service on a folder of its own would seem to work,
/// while no other saw what it wrote.
#[derive(clap::Args)]
#[command(next_help_heading = "Storage")]
pub struct DataDir {
    /// The folder for the SQLite database and the built-in event log [default for serve: runprint-data]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
}

impl DataDir {
    pub fn is_set(&self) -> bool {
        self.data_dir.is_some()
    }

    pub fn set_default(&mut self) {
        self.data_dir.get_or_insert_with(|| DEFAULT_DATA_DIR.into());
    }

    fn file(&self, name: &str, alternative: &str) -> anyhow::Result<PathBuf> {
        let folder = self.data_dir.as_ref();
        let folder = folder.with_context(|| format!("set {alternative} or --data-dir"))?;
        Ok(folder.join(name))
    }
}

/// Makes a SQLite file if it is missing, and leaves it to its owner alone. SQLite gives the files
/// that it makes beside it the same mode.
fn make_private(file: &Path) -> anyhow::Result<()> {
    make_folder_for(file)?;
    // Never an existing one: closing any descriptor of a file drops the process's locks on it.
    let mut options = File::options();
    match options.write(true).create_new(true).mode(0o600).open(file) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
        made => drop(made.with_context(|| format!("cannot create {}", file.display()))?),
    }
    for suffix in ["", "-wal", "-shm"] {
        let mut path = file.as_os_str().to_owned();
        path.push(suffix);
        if fs::metadata(&path).is_ok_and(|it| it.permissions().mode() & 0o077 != 0) {
            let set = fs::set_permissions(&path, Permissions::from_mode(0o600));
            set.with_context(|| format!("others can read {}", path.display()))?;
        }
    }
    Ok(())
}

pub fn make_folder_for(file: &Path) -> anyhow::Result<()> {
    let folder = file.parent().unwrap_or(file);
    let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    made.with_context(|| format!("cannot create {}", folder.display()))
}

#[derive(clap::Args)]
#[command(next_help_heading = "Storage")]
pub struct DatabaseArgs {
    // Text, since clap's errors would quote a password.
    #[arg(long, value_name = "URL")]
    #[arg(
        help = "postgres://USER:PASSWORD@HOST/DATABASE or sqlite:PATH, in place of the data folder's"
    )]
    database: Option<String>,
}

#[derive(Clone)]
pub enum Database {
    Named(DatabaseUrl),
    InDataDir(PathBuf),
}

impl DatabaseArgs {
    pub fn is_set(&self) -> bool {
        self.database.is_some()
    }

    pub fn check(&self, data_dir: &DataDir, allow_plaintext: bool) -> anyhow::Result<Database> {
        let Some(url) = &self.database else {
            return Ok(Database::InDataDir(
                data_dir.file("store.db", "--database")?,
            ));
        };
        let url: DatabaseUrl = url.parse().context("invalid --database")?;
        if let Some(host) = url.plaintext_host()
            && !(allow_plaintext || runprint_net::is_loopback(&host))
        {
            bail!(
                "PostgreSQL at {host} could be reached in plaintext: \
                 add ?sslmode=verify-full to --database, or set --allow-plaintext"
            );
        }
        Ok(Database::Named(url))
    }
}

impl Database {
    /// False only for a file that opening would create.
    pub fn may_exist(&self) -> bool {
        match self {
            Self::Named(_) => true,
            Self::InDataDir(file) => file.try_exists().unwrap_or(true),
        }
    }

    pub fn url(self) -> DatabaseUrl {
        match self {
            Self::Named(url) => url,
            Self::InDataDir(file) => DatabaseUrl::sqlite(&file),
        }
    }

    /// Opens it until the services stop, and makes the process's readiness depend on it.
    pub async fn open_for(self, services: &mut Supervisor) -> anyhow::Result<Store> {
        let store = self.open().await?;
        let (probed, closed) = (store.clone(), store.clone());
        services.close_at_end(async move { Ok(closed.close().await?) });
        services.health().depend_on("store", move || {
            let store = probed.clone();
            async move { store.ping().await }
        });
        Ok(store)
    }

    pub async fn open(self) -> anyhow::Result<Store> {
        let url = self.url();
        url.file().map(make_private).transpose()?;
        let store = Store::open(&url).await;
        store.map_err(|error| anyhow!("cannot open {url}: {error}"))
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Storage")]
pub struct LogArgs {
    /// Use Kafka in place of the built-in event log
    #[arg(
        long = "kafka-brokers",
        value_name = "HOST:PORT",
        value_delimiter = ','
    )]
    brokers: Vec<String>,
    /// The prefix of the names of the topics and the consumer group
    #[arg(long = "kafka-prefix", value_name = "NAME", default_value = "runprint", value_parser = topic_prefix)]
    prefix: String,
    /// How many partitions the events topic gets, if it has to be created. At most that many profilers share the work
    #[arg(long = "kafka-partitions", value_name = "N", default_value_t = 12)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    partitions: u16,
    /// How many replicas each topic gets, if it has to be created [default: one on each broker that is up, to three]
    #[arg(long = "kafka-replicas", value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=9))]
    replicas: Option<u16>,
    #[cfg(feature = "kafka")]
    #[command(flatten)]
    security: super::kafka::KafkaSecurityArgs,
}

fn topic_prefix(text: &str) -> Result<String, &'static str> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    let valid = (1..=200).contains(&text.len()) && text.bytes().all(allowed);
    valid
        .then(|| text.to_owned())
        .ok_or("expected 1 to 200 letters, digits, '.', '_' or '-'")
}

pub enum Log {
    Embedded(PathBuf),
    #[cfg(feature = "kafka")]
    Kafka(Box<runprint_eventlog::KafkaSettings>),
}

impl LogArgs {
    pub fn is_kafka(&self) -> bool {
        !self.brokers.is_empty()
    }

    #[cfg_attr(
        not(feature = "kafka"),
        expect(unused_variables, reason = "it is for Kafka")
    )]
    pub fn check(&self, data_dir: &DataDir, allow_plaintext: bool) -> anyhow::Result<Log> {
        if !self.is_kafka() {
            return Ok(Log::Embedded(
                data_dir.file("events.db", "--kafka-brokers")?,
            ));
        }
        #[cfg(not(feature = "kafka"))]
        bail!("--kafka-brokers needs a runprint built with its `kafka` feature");
        #[cfg(feature = "kafka")]
        Ok(Log::Kafka(Box::new(runprint_eventlog::KafkaSettings {
            brokers: self.brokers.join(","),
            prefix: self.prefix.clone(),
            partitions: self.partitions,
            replicas: self.replicas,
            credentials: self
                .security
                .check(&self.brokers, allow_plaintext)?
                .read()?,
        })))
    }
}

impl Log {
    /// Opens it until the services stop, and makes the process's readiness depend on it.
    pub async fn open_for(self, services: &mut Supervisor) -> anyhow::Result<EventLog> {
        let log = self.open().await?;
        let (probed, closed) = (log.clone(), log.clone());
        services.close_at_end(async move { Ok(closed.close().await?) });
        services.health().depend_on("log", move || {
            let log = probed.clone();
            async move { log.would_store().await }
        });
        Ok(log)
    }

    pub async fn open(self) -> anyhow::Result<EventLog> {
        let (place, log) = match self {
            Self::Embedded(file) => {
                make_private(&file)?;
                (file.display().to_string(), EventLog::embedded(&file).await)
            }
            #[cfg(feature = "kafka")]
            Self::Kafka(settings) => (settings.brokers.clone(), EventLog::kafka(*settings).await),
        };
        log.map_err(|error| anyhow!("cannot open the event log at {place}: {error}"))
    }
}
