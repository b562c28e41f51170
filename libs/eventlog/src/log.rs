//! What either kind of log can do.

use std::{collections::BTreeSet, io, time::Duration};

use async_trait::async_trait;
use tokio::sync::watch;

/// One read ends at this many records, or at the first past this many bytes.
pub const READ_RECORDS: usize = 512;
pub const READ_BYTES: usize = 4 << 20;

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
    pub(crate) fn name(self) -> &'static str {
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
pub trait Log: Send + Sync {
    /// Tells this log from any other, in which its offsets would mean nothing.
    fn id(&self) -> &str;

    /// Succeeds only when all the records are durable. After an error, any may be in the log.
    async fn append(&self, topic: Topic, records: Vec<LogRecord>) -> Result<(), LogError>;

    /// Shares the topic's partitions with the group's other members. A member may learn late
    /// that it has lost one, so what it writes needs a fence of its own.
    fn join(&self, topic: Topic, group: &str) -> Result<Assignment, LogError>;

    /// Reads from that offset on or, if it has expired, from the oldest record.
    fn read(&self, topic: Topic, partition: u32, from: u64) -> Result<Box<dyn Reader>, LogError>;

    /// The offset after the partition's newest record, or 0 if it holds none.
    async fn end_offset(&self, topic: Topic, partition: u32) -> Result<u64, LogError>;

    /// The offset after the newest record that has expired, or 0 if none has.
    async fn expired_offset(&self, topic: Topic, partition: u32) -> Result<u64, LogError>;

    /// Succeeds if, as far as can be told without one, a batch would be stored now.
    async fn probe(&self) -> Result<(), LogError> {
        self.end_offset(Topic::Events, 0).await.map(drop)
    }

    /// Leaves the embedded log whole in its one file.
    async fn close(&self) -> Result<(), LogError> {
        Ok(())
    }

    /// How many the topic has now.
    async fn partitions(&self, _topic: Topic) -> Result<u32, LogError> {
        Ok(1)
    }

    /// Deletes some of the embedded log's records that are older than `age`, but no event from
    /// the offset `needed_from` on. Returns how many: 0 when none is left, and always on Kafka,
    /// whose brokers see to it.
    async fn expire(&self, _age: Duration, _needed_from: u64) -> Result<u64, LogError> {
        Ok(0)
    }
}
