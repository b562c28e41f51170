//! The durable log between the services: a SQLite table, or Apache Kafka.
//!
//! It keeps no reader's position. A reader says where to start, so that it can store its
//! offset together with what it made of the records.

mod embedded;
#[cfg(feature = "kafka")]
mod kafka;

use std::{collections::BTreeSet, convert::Infallible, io, path::Path, sync::Arc, time::Duration};

use async_trait::async_trait;
use tokio::sync::watch;

#[cfg(feature = "kafka")]
pub use kafka::{KafkaCredentials, KafkaSecurity, KafkaSettings, Sasl};

/// One read ends at this many records, or at the first past this many bytes.
const READ_RECORDS: usize = 512;
const READ_BYTES: usize = 4 << 20;
const RETRY_PAUSE: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    /// Agents' batches, keyed by job.
    Events,
    /// Says that the store's outbox has news. Only its first partition is used.
    Landed,
    /// Copies of the events topic's records that could not be used. Only its first partition is used.
    DeadLetters,
}

impl Topic {
    fn name(self) -> &'static str {
        match self {
            Self::Events => "events",
            Self::Landed => "landed",
            Self::DeadLetters => "dead-letters",
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct LogRecord {
    /// Records with one key are in one partition, until partitions are added.
    pub key: Vec<u8>,
    pub value: Vec<u8>,
}

/// A record in its partition. Offsets rise, though not always by one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub offset: u64,
    pub record: LogRecord,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LogError {
    #[error("embedded log: {0}")]
    Embedded(#[from] sqlx::Error),
    #[error("event log: {0}")]
    Io(#[from] io::Error),
    #[cfg(feature = "kafka")]
    #[error("Kafka: {0}")]
    Kafka(#[from] rdkafka::error::KafkaError),
}

/// The partitions that a member of a group is to read. Dropping it leaves the group.
pub type Assignment = watch::Receiver<BTreeSet<u32>>;

#[async_trait]
pub trait Reader: Send {
    /// Waits for at least one record. If the wait is cancelled, none is lost.
    async fn next(&mut self) -> Result<Vec<Entry>, LogError>;
}

#[async_trait]
trait Backend: Send + Sync {
    fn id(&self) -> &str;
    async fn append(&self, topic: Topic, records: Vec<LogRecord>) -> Result<(), LogError>;
    fn join(&self, topic: Topic, group: &str) -> Result<Assignment, LogError>;
    fn read(&self, topic: Topic, partition: u32, from: u64) -> Result<Box<dyn Reader>, LogError>;
    async fn end_offset(&self, topic: Topic, partition: u32) -> Result<u64, LogError>;
    async fn partitions(&self, _topic: Topic) -> Result<u32, LogError> {
        Ok(1)
    }
    async fn expire(&self, _age: Duration, _needed_from: u64) -> Result<u64, LogError> {
        Ok(0)
    }
}

/// A handle that is cheap to clone. Use it inside a Tokio runtime.
#[derive(Clone)]
pub struct EventLog(Arc<dyn Backend>);

impl EventLog {
    /// A log with one partition, in a file that processes of one host may share.
    pub async fn embedded(path: &Path) -> Result<Self, LogError> {
        Ok(Self(Arc::new(embedded::Embedded::open(path).await?)))
    }

    /// Creates the topics that are missing.
    #[cfg(feature = "kafka")]
    pub async fn kafka(settings: KafkaSettings) -> Result<Self, LogError> {
        let can_change = settings.credentials.come_from_files();
        let kafka = kafka::Kafka::connect(settings).await?;
        if can_change {
            return Ok(Self(Arc::new(kafka::Renewing::new(kafka))));
        }
        Ok(Self(Arc::new(kafka)))
    }

    /// Tells this log from any other, in which its offsets would mean nothing.
    pub fn id(&self) -> &str {
        self.0.id()
    }

    /// Succeeds only when all the records are durable. After an error, any may be in the log.
    pub async fn append(&self, topic: Topic, records: Vec<LogRecord>) -> Result<(), LogError> {
        self.0.append(topic, records).await
    }

    /// Shares the topic's partitions with the group's other members. A member may learn late
    /// that it has lost one, so what it writes needs a fence of its own.
    pub fn join(&self, topic: Topic, group: &str) -> Result<Assignment, LogError> {
        self.0.join(topic, group)
    }

    /// Reads from that offset on or, if it has expired, from the oldest record.
    pub fn read(
        &self,
        topic: Topic,
        partition: u32,
        from: u64,
    ) -> Result<Box<dyn Reader>, LogError> {
        self.0.read(topic, partition, from)
    }

    /// The offset after the partition's newest record, or 0 if it holds none.
    pub async fn end_offset(&self, topic: Topic, partition: u32) -> Result<u64, LogError> {
        self.0.end_offset(topic, partition).await
    }

    /// How many the topic has now.
    pub async fn partitions(&self, topic: Topic) -> Result<u32, LogError> {
        self.0.partitions(topic).await
    }

    /// Deletes some of the embedded log's records that are older than `age`, but no event from
    /// the offset `needed_from` on. Returns how many: 0 when none is left, and always on Kafka,
    /// whose brokers see to it.
    pub async fn expire(&self, age: Duration, needed_from: u64) -> Result<u64, LogError> {
        self.0.expire(age, needed_from).await
    }

    /// Calls `wake` after every new record of the first partition, and whenever one may have
    /// been missed: at the start, and after a fault.
    pub async fn watch(&self, topic: Topic, wake: impl Fn()) -> Infallible {
        loop {
            let Err(error) = self.tail(topic, &wake).await;
            tracing::warn!(topic = topic.name(), %error, "cannot watch the log; trying again");
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    async fn tail(&self, topic: Topic, wake: &impl Fn()) -> Result<Infallible, LogError> {
        let mut reader = self.read(topic, 0, self.end_offset(topic, 0).await?)?;
        loop {
            wake();
            reader.next().await?;
        }
    }
}
