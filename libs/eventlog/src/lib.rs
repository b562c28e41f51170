//! The durable log between the services: a SQLite table, or Apache Kafka.
//!
//! It keeps no reader's position. A reader says where to start, so that it can store its
//! offset together with what it made of the records.

mod embedded;
#[cfg(feature = "kafka")]
mod kafka;
mod log;

use std::{convert::Infallible, ops::Deref, path::Path, sync::Arc, time::Duration};

#[cfg(feature = "kafka")]
pub use kafka::{KafkaCredentials, KafkaSecurity, KafkaSettings, Sasl};
pub use log::{Assignment, Entry, Log, LogError, LogRecord, Reader, Topic};

const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// A handle that is cheap to clone. Use it inside a Tokio runtime.
#[derive(Clone)]
pub struct EventLog(Arc<dyn Log>);

impl Deref for EventLog {
    type Target = dyn Log;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl EventLog {
    /// A log with one partition, in a file that processes of one host may share.
    pub async fn embedded(path: &Path) -> Result<Self, LogError> {
        Ok(Self(Arc::new(embedded::Embedded::open(path).await?)))
    }

    /// Creates the topics that are missing.
    #[cfg(feature = "kafka")]
    pub async fn kafka(settings: KafkaSettings) -> Result<Self, LogError> {
        Ok(Self(Arc::new(kafka::Kafka::connect(settings).await?)))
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
