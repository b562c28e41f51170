//! The durable log between the services: a SQLite table, or Apache Kafka.
//!
//! It keeps no reader's position. A reader says where to start, so that it can store its
//! offset together with what it made of the records.

mod embedded;
#[cfg(feature = "kafka")]
mod kafka;
mod log;

use std::{
    convert::Infallible,
    io,
    ops::Deref,
    path::Path,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

#[cfg(feature = "kafka")]
pub use kafka::{KafkaCredentials, KafkaSecurity, KafkaSettings, Sasl, TokenEndpoint};
pub use log::{Assignment, Entry, Log, LogError, LogRecord, Reader, Topic};

/// A process that is not ready gets no batch with which to prove itself, so a refusal runs out.
const REFUSAL_LIFE: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// A handle that is cheap to clone. Use it inside a Tokio runtime.
#[derive(Clone)]
pub struct EventLog {
    log: Arc<dyn Log>,
    /// When and why the latest append of events failed, if it did.
    refusal: Arc<Mutex<Option<(Instant, String)>>>,
}

impl Deref for EventLog {
    type Target = dyn Log;

    fn deref(&self) -> &Self::Target {
        &*self.log
    }
}

impl EventLog {
    fn new(log: impl Log + 'static) -> Self {
        let (log, refusal) = (Arc::new(log), Arc::default());
        Self { log, refusal }
    }

    /// A log with one partition, in a file that processes of one host may share.
    pub async fn embedded(path: &Path) -> Result<Self, LogError> {
        Ok(Self::new(embedded::Embedded::open(path).await?))
    }

    /// Creates the topics that are missing.
    #[cfg(feature = "kafka")]
    pub async fn kafka(settings: KafkaSettings) -> Result<Self, LogError> {
        Ok(Self::new(kafka::Kafka::connect(settings).await?))
    }

    /// As [`Log::append`], and [`Self::would_store`] follows its outcome.
    pub async fn append_events(&self, records: Vec<LogRecord>) -> Result<(), LogError> {
        let outcome = self.append(Topic::Events, records).await;
        let refusal = outcome
            .as_ref()
            .err()
            .map(|it| (Instant::now(), it.to_string()));
        *self.refusal.lock().unwrap_or_else(PoisonError::into_inner) = refusal;
        outcome
    }

    /// Succeeds if a batch would be stored now.
    pub async fn would_store(&self) -> Result<(), LogError> {
        let refusal = self
            .refusal
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone();
        match refusal.filter(|(at, _)| at.elapsed() < REFUSAL_LIFE) {
            Some((_, cause)) => {
                Err(io::Error::other(format!("a batch was refused: {cause}")).into())
            }
            None => self.probe().await,
        }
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
