//! The log in Apache Kafka.

mod consumer;
mod credentials;
mod logging;
mod renewing;

use std::{
    io,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use async_trait::async_trait;
use futures::future::try_join_all;
use rdkafka::{
    ClientConfig,
    admin::{AdminClient, AdminOptions, NewTopic, TopicReplication},
    error::{KafkaError, RDKafkaErrorCode},
    producer::{FutureProducer, FutureRecord, Producer},
};

use crate::{Assignment, Backend, LogError, LogRecord, Reader, Topic};
pub use credentials::{KafkaCredentials, KafkaSecurity, Sasl};
use logging::Logging;
pub use renewing::Renewing;

/// Of the topics that are created here.
const RETENTION: Duration = Duration::from_hours(7 * 24);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const PRODUCER: [(&str, &str); 6] = [
    ("acks", "all"),
    ("enable.idempotence", "true"),
    ("message.timeout.ms", "15000"),
    ("linger.ms", "2"),
    ("queue.buffering.max.kbytes", "131072"),
    // As Kafka's own clients partition. Another would spread open jobs over two partitions.
    ("partitioner", "murmur2_random"),
];

#[derive(Debug, Clone)]
pub struct KafkaSettings {
    /// `host:port`, separated by commas.
    pub brokers: String,
    /// The topics are `PREFIX.events`, `.landed` and `.dead-letters`, and groups are `PREFIX.NAME`.
    pub prefix: String,
    /// Of the events topic, if it has to be created.
    pub partitions: u16,
    /// Of topics that have to be created. Without it, one on each broker that is up, to three.
    pub replicas: Option<u16>,
    pub credentials: KafkaCredentials,
}

impl KafkaSettings {
    fn topic(&self, topic: Topic) -> String {
        format!("{}.{}", self.prefix, topic.name())
    }

    fn client(&self, properties: &[(&str, &str)]) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.brokers);
        config.set("client.id", "runprint");
        config.set("reconnect.backoff.max.ms", "2000");
        // Added partitions are written to and shared out this soon. What a client knows must
        // still outlast an outage of the brokers, and by default it lasts three such intervals.
        config.set("topic.metadata.refresh.interval.ms", "5000");
        config.set("metadata.max.age.ms", "900000");
        self.credentials.apply(&mut config);
        for (name, value) in properties {
            config.set(*name, *value);
        }
        config
    }
}

pub struct Kafka {
    id: String,
    settings: KafkaSettings,
    producer: Mutex<FutureProducer<Logging>>,
    /// It only asks where partitions end.
    inquirer: Mutex<FutureProducer<Logging>>,
}

impl Kafka {
    pub async fn connect(settings: KafkaSettings) -> Result<Self, LogError> {
        let producer: FutureProducer<_> =
            settings.client(&PRODUCER).create_with_context(Logging)?;
        let client = producer.clone();
        let metadata = blocking(move || client.client().fetch_metadata(None, REQUEST_TIMEOUT));
        let (brokers, existing): (usize, Vec<String>) = {
            let metadata = metadata.await??;
            let names = metadata
                .topics()
                .iter()
                .map(|topic| topic.name().to_owned());
            (metadata.brokers().len(), names.collect())
        };
        let topics = [
            (Topic::Events, settings.partitions),
            (Topic::Landed, 1),
            (Topic::DeadLetters, 1),
        ];
        for (topic, partitions) in topics {
            // An operator who makes the topics need not grant the right to create them.
            if !existing.contains(&settings.topic(topic)) {
                create_topic(&settings, topic, partitions, brokers).await?;
            }
        }
        let client = producer.clone();
        let cluster = blocking(move || client.client().fetch_cluster_id(REQUEST_TIMEOUT)).await?;
        let cluster = cluster.ok_or_else(|| io::Error::other("Kafka gave no cluster id"))?;
        Ok(Self {
            id: format!("kafka/{cluster}/{}", settings.prefix),
            inquirer: Mutex::new(settings.client(&[]).create_with_context(Logging)?),
            settings,
            producer: producer.into(),
        })
    }

    /// An idempotent producer that can no longer vouch for its sequence refuses all further
    /// records, so it is replaced. What it did not deliver was never acknowledged.
    fn producer(&self) -> Result<FutureProducer<Logging>, LogError> {
        let mut producer = self.producer.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((code, reason)) = producer.client().fatal_error() {
            tracing::warn!(%code, reason, "replacing the Kafka producer");
            *producer = (self.settings.client(&PRODUCER)).create_with_context(Logging)?;
        }
        Ok(producer.clone())
    }
}

/// With three brokers or more, an acknowledged record survives the loss of one.
async fn create_topic(
    settings: &KafkaSettings,
    topic: Topic,
    partitions: u16,
    brokers: usize,
) -> Result<(), LogError> {
    let live = u16::try_from(brokers).unwrap_or(u16::MAX);
    let replicas = settings.replicas.unwrap_or(live.clamp(1, 3));
    let in_sync = if replicas > 1 { "2" } else { "1" };
    let (name, retention) = (settings.topic(topic), RETENTION.as_millis().to_string());
    let topic = NewTopic::new(
        &name,
        partitions.into(),
        TopicReplication::Fixed(replicas.into()),
    )
    .set("min.insync.replicas", in_sync)
    .set("retention.ms", &retention);
    let options = AdminOptions::new()
        .request_timeout(Some(REQUEST_TIMEOUT * 2))
        .operation_timeout(Some(REQUEST_TIMEOUT));
    let admin: AdminClient<_> = settings.client(&[]).create_with_context(Logging)?;
    match admin.create_topics([&topic], &options).await?.pop() {
        None | Some(Ok(_) | Err((_, RDKafkaErrorCode::TopicAlreadyExists))) => Ok(()),
        Some(Err((_, code))) => Err(KafkaError::AdminOp(code).into()),
    }
}

#[async_trait]
impl Backend for Kafka {
    fn id(&self) -> &str {
        &self.id
    }

    async fn append(&self, topic: Topic, records: Vec<LogRecord>) -> Result<(), LogError> {
        let (name, producer) = (self.settings.topic(topic), self.producer()?);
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
        consumer::join(&self.settings, topic, group)
    }

    fn read(&self, topic: Topic, partition: u32, from: u64) -> Result<Box<dyn Reader>, LogError> {
        Ok(Box::new(consumer::read(
            &self.settings,
            topic,
            partition,
            from,
        )?))
    }

    async fn end_offset(&self, topic: Topic, partition: u32) -> Result<u64, LogError> {
        let inquirer = || self.inquirer.lock().unwrap_or_else(PoisonError::into_inner);
        let (client, name) = (inquirer().clone(), self.settings.topic(topic));
        let partition = partition.cast_signed();
        let ask = move || {
            client
                .client()
                .fetch_watermarks(&name, partition, REQUEST_TIMEOUT)
        };
        let answer = blocking(ask).await?;
        if answer.is_err() {
            // A client that once saw the partition without a leader goes on failing for minutes
            // after it has one again, so the next question is put by a new one.
            let new = self.settings.client(&[]).create_with_context(Logging)?;
            let old = std::mem::replace(&mut *inquirer(), new);
            tokio::task::spawn_blocking(move || drop(old));
        }
        let (oldest, end) = answer?;
        Ok(if oldest < end { end.cast_unsigned() } else { 0 })
    }

    async fn partitions(&self, topic: Topic) -> Result<u32, LogError> {
        let (producer, name) = (self.producer()?, self.settings.topic(topic));
        let ask = move || (producer.client()).fetch_metadata(Some(&name), REQUEST_TIMEOUT);
        let metadata = blocking(ask).await??;
        let count = metadata.topics().first().map(|it| it.partitions().len());
        let count = count.and_then(|count| u32::try_from(count).ok());
        let unknown = KafkaError::MetadataFetch(RDKafkaErrorCode::UnknownTopicOrPartition);
        Ok(count.filter(|count| *count > 0).ok_or(unknown)?)
    }
}

async fn blocking<T: Send + 'static>(call: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
    tokio::task::spawn_blocking(call)
        .await
        .map_err(io::Error::other)
}
