//! The log in Apache Kafka.

mod clients;
mod consumer;
mod credentials;
mod logging;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
pub use clients::KafkaSettings;
use clients::{Clients, CurrentClients};
pub use credentials::{KafkaCredentials, KafkaSecurity, Sasl, TokenEndpoint};
use futures::future::try_join_all;
use metrics::counter;
use rdkafka::{error::KafkaError, producer::FutureRecord};
use tokio::{sync::watch, time::timeout};

use crate::log::{Assignment, Log, LogError, LogRecord, Reader, Topic};

const CREDENTIALS_INTERVAL: Duration = Duration::from_secs(2);

pub struct Kafka {
    id: String,
    clients: CurrentClients,
}

impl Kafka {
    pub async fn connect(settings: KafkaSettings) -> Result<Self, LogError> {
        let first = Clients::connect(settings).await?;
        let id = format!("kafka/{}/{}", first.cluster, first.settings.prefix);
        let (renewed, clients) = watch::channel(Arc::new(first));
        tokio::spawn(renew(renewed));
        Ok(Self { id, clients })
    }

    fn current(&self) -> Arc<Clients> {
        Arc::clone(&self.clients.borrow())
    }
}

/// New credentials replace the old only once the brokers have taken them.
async fn renew(renewed: watch::Sender<Arc<Clients>>) {
    while timeout(CREDENTIALS_INTERVAL, renewed.closed())
        .await
        .is_err()
    {
        let mut settings = renewed.borrow().settings.clone();
        let connected = match settings.credentials.read_again() {
            Ok(credentials) if credentials == settings.credentials => continue,
            Ok(credentials) => {
                settings.credentials = credentials;
                Clients::connect(settings).await
            }
            Err(error) => Err(error.into()),
        };
        let outcome = match connected {
            Ok(clients) => {
                renewed.send_replace(Arc::new(clients));
                tracing::info!("reloaded the credentials for Kafka");
                "ok"
            }
            Err(error) => {
                tracing::error!(%error, "the new credentials for Kafka do not work, so the old stay in use");
                "failed"
            }
        };
        counter!("runprint_credential_reloads_total", "outcome" => outcome).increment(1);
    }
}

#[async_trait]
impl Log for Kafka {
    fn id(&self) -> &str {
        &self.id
    }

    async fn append(&self, topic: Topic, records: Vec<LogRecord>) -> Result<(), LogError> {
        let clients = self.current();
        let (name, producer) = (clients.settings.topic(topic), clients.producer()?);
        let mut deliveries = Vec::with_capacity(records.len());
        for record in &records {
            let mut message = FutureRecord::to(&name)
                .key(&record.key)
                .payload(&record.value);
            message.partition = (topic != Topic::Events).then_some(0);
            // A full queue fails at once: the sender holds the records, and tries again.
            deliveries.push(producer.send_result(message).map_err(|(error, _)| error)?);
        }
        let outcomes = try_join_all(deliveries)
            .await
            .map_err(|_| KafkaError::Canceled)?;
        for outcome in outcomes {
            outcome.map_err(|(error, _)| error)?;
        }
        Ok(())
    }

    fn join(&self, topic: Topic, group: &str) -> Result<Assignment, LogError> {
        consumer::join(self.clients.clone(), topic, group)
    }

    fn read(&self, topic: Topic, partition: u32, from: u64) -> Result<Box<dyn Reader>, LogError> {
        let reader = consumer::read(self.clients.clone(), topic, partition, from)?;
        Ok(Box::new(reader))
    }

    async fn end_offset(&self, topic: Topic, partition: u32) -> Result<u64, LogError> {
        let held = self.current().offsets(topic, partition).await?;
        Ok(if held.is_empty() { 0 } else { held.end })
    }

    async fn expired_offset(&self, topic: Topic, partition: u32) -> Result<u64, LogError> {
        Ok(self.current().offsets(topic, partition).await?.start)
    }

    async fn partitions(&self, topic: Topic) -> Result<u32, LogError> {
        self.current().partitions(topic).await
    }
}
