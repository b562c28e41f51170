//! The Kafka clients of one set of credentials, and the topics that they need.

use std::{
    io,
    ops::Range,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use rdkafka::{
    ClientConfig,
    admin::{AdminClient, AdminOptions, NewTopic, TopicReplication},
    error::{KafkaError, RDKafkaErrorCode},
    metadata::Metadata,
    producer::{FutureProducer, Producer},
};
use tokio::sync::watch;

use super::{credentials::KafkaCredentials, logging::Logging};
use crate::log::{LogError, Topic};

/// Of the topics that are created here.
const RETENTION: Duration = Duration::from_hours(7 * 24);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const PRODUCER: [(&str, &str); 6] = [
    ("acks", "all"),
    ("enable.idempotence", "true"),
    ("message.timeout.ms", "15000"),
    // No job waits for an acknowledgement, and a broker pays for each request, not each record.
    ("linger.ms", "25"),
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
    pub(super) fn topic(&self, topic: Topic) -> String {
        format!("{}.{}", self.prefix, topic.name())
    }

    pub(super) fn client(&self, properties: &[(&str, &str)]) -> ClientConfig {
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

/// They are replaced when the credentials' files change, since librdkafka reads those once.
pub type CurrentClients = watch::Receiver<Arc<Clients>>;

pub struct Clients {
    pub settings: KafkaSettings,
    pub cluster: String,
    producer: Mutex<FutureProducer<Logging>>,
    /// It only asks where partitions end.
    inquirer: Mutex<FutureProducer<Logging>>,
}

impl Clients {
    pub async fn connect(settings: KafkaSettings) -> Result<Self, LogError> {
        let producer = settings.client(&PRODUCER).create_with_context(Logging)?;
        let (brokers, existing): (usize, Vec<String>) = {
            let metadata = metadata(&producer, None).await?;
            let names = metadata.topics().iter().map(|it| it.name().to_owned());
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
            inquirer: Mutex::new(settings.client(&[]).create_with_context(Logging)?),
            settings,
            cluster,
            producer: producer.into(),
        })
    }

    /// An idempotent producer that can no longer vouch for its sequence refuses all further
    /// records, so it is replaced. What it did not deliver was never acknowledged.
    pub fn producer(&self) -> Result<FutureProducer<Logging>, LogError> {
        let mut producer = self.producer.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((code, reason)) = producer.client().fatal_error() {
            tracing::warn!(%code, reason, "replacing the Kafka producer");
            *producer = (self.settings.client(&PRODUCER)).create_with_context(Logging)?;
        }
        Ok(producer.clone())
    }

    /// The offsets of the records that the partition holds.
    pub async fn offsets(&self, topic: Topic, partition: u32) -> Result<Range<u64>, LogError> {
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
        Ok(oldest.cast_unsigned()..end.cast_unsigned())
    }

    pub async fn partitions(&self, topic: Topic) -> Result<u32, LogError> {
        let metadata = metadata(&self.producer()?, Some(self.settings.topic(topic))).await?;
        let count = metadata.topics().first().map(|it| it.partitions().len());
        let count = count.and_then(|count| u32::try_from(count).ok());
        let unknown = KafkaError::MetadataFetch(RDKafkaErrorCode::UnknownTopicOrPartition);
        Ok(count.filter(|count| *count > 0).ok_or(unknown)?)
    }
}

/// Of one topic, or of all.
async fn metadata(
    of: &FutureProducer<Logging>,
    topic: Option<String>,
) -> Result<Metadata, LogError> {
    let of = of.clone();
    let ask = move || (of.client()).fetch_metadata(topic.as_deref(), REQUEST_TIMEOUT);
    Ok(blocking(ask).await??)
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

pub async fn blocking<T: Send + 'static>(
    call: impl FnOnce() -> T + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(call)
        .await
        .map_err(io::Error::other)
}
