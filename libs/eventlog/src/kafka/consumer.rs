//! Reading from Kafka.
//!
//! The group's consumer only learns which partitions are this member's. Each partition is
//! read by a consumer of its own, from an offset that the caller has stored, so that a
//! rebalance never waits for a database and a slow partition holds up no other.

use std::collections::BTreeSet;

use async_trait::async_trait;
use futures::FutureExt;
use rdkafka::{
    ClientContext, Message, Offset, TopicPartitionList,
    config::RDKafkaLogLevel,
    consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance, StreamConsumer},
    error::{KafkaError, RDKafkaErrorCode},
    message::BorrowedMessage,
};
use tokio::{runtime::Handle, sync::watch};

use super::{
    clients::{CurrentClients, blocking},
    logging::{Logging, report},
};
use crate::log::{Assignment, Entry, LogError, LogRecord, READ_BYTES, READ_RECORDS, Reader, Topic};

const MEMBER: [(&str, &str); 5] = [
    ("enable.auto.commit", "false"),
    ("auto.offset.reset", "latest"),
    ("partition.assignment.strategy", "cooperative-sticky"),
    ("session.timeout.ms", "10000"),
    ("heartbeat.interval.ms", "1000"),
];
const READER: [(&str, &str); 4] = [
    ("enable.auto.commit", "false"),
    ("auto.offset.reset", "earliest"),
    ("queued.max.messages.kbytes", "8192"),
    ("fetch.queue.backoff.ms", "10"),
];
/// Agents' batches are small and many. Left to answer each at once, the broker spends more on
/// fetches than on records.
const GATHERING: [(&str, &str); 2] = [("fetch.min.bytes", "32768"), ("fetch.wait.max.ms", "100")];

struct Member(watch::Sender<BTreeSet<u32>>);

impl ClientContext for Member {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        Logging.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        Logging.error(error, reason);
    }
}

impl ConsumerContext for Member {
    fn post_rebalance(&self, consumer: &BaseConsumer<Self>, _: &Rebalance<'_>) {
        let assigned = consumer.assignment().unwrap_or_default();
        if let Err(error) = consumer.pause(&assigned) {
            tracing::debug!(%error, "the group's consumer fetches records that it does not need");
        }
        let partitions = assigned.elements();
        let numbers = partitions
            .iter()
            .map(|held| held.partition().cast_unsigned());
        self.0.send_replace(numbers.collect());
    }
}

/// With new credentials the member leaves the group and joins it again.
pub fn join(
    mut clients: CurrentClients,
    topic: Topic,
    group: &str,
) -> Result<Assignment, LogError> {
    let (assign, assignment) = watch::channel(BTreeSet::new());
    let (member, group) = (assign.clone(), group.to_owned());
    let subscribe = move |clients: &mut CurrentClients| -> Result<_, LogError> {
        let settings = &clients.borrow_and_update().settings;
        let mut config = settings.client(&MEMBER);
        config.set("group.id", format!("{}.{group}", settings.prefix));
        let consumer: StreamConsumer<_> = config.create_with_context(Member(member.clone()))?;
        consumer.subscribe(&[&settings.topic(topic)])?;
        Ok(consumer)
    };
    let mut consumer = subscribe(&mut clients)?;
    tokio::spawn(async move {
        loop {
            tokio::select! {
                () = assign.closed() => break,
                Ok(()) = clients.changed() => {
                    // First, or its giving up its partitions could be the last word.
                    let _ = blocking(move || drop(consumer)).await;
                    consumer = match subscribe(&mut clients) {
                        Ok(renewed) => renewed,
                        Err(error) => return tracing::error!(%error, "cannot join the group again"),
                    };
                }
                polled = consumer.recv().map(Result::err) => match polled {
                    None => {}
                    Some(error @ KafkaError::MessageConsumptionFatal(_)) => {
                        break tracing::error!(%error, "Kafka has ended the group membership");
                    }
                    Some(error) => report(&error.to_string()),
                },
            }
        }
        close(consumer);
    });
    Ok(assignment)
}

pub struct PartitionReader {
    /// It is held until the reader is dropped.
    consumer: Option<StreamConsumer<Logging>>,
    clients: CurrentClients,
    topic: Topic,
    partition: u32,
    from: u64,
}

pub fn read(
    mut clients: CurrentClients,
    topic: Topic,
    partition: u32,
    from: u64,
) -> Result<PartitionReader, LogError> {
    let settings = clients.borrow_and_update().settings.clone();
    let mut config = settings.client(&READER);
    if topic == Topic::Events {
        for (name, value) in GATHERING {
            config.set(name, value);
        }
    }
    // The client wants a group's name even though it joins none.
    config.set("group.id", format!("{}.reader", settings.prefix));
    let consumer: StreamConsumer<_> = config.create_with_context(Logging)?;
    let offset = match from {
        0 => Offset::Beginning,
        from => Offset::Offset(from.cast_signed()),
    };
    let mut start = TopicPartitionList::new();
    start.add_partition_offset(&settings.topic(topic), partition.cast_signed(), offset)?;
    consumer.assign(&start)?;
    Ok(PartitionReader {
        consumer: Some(consumer),
        clients,
        topic,
        partition,
        from,
    })
}

#[async_trait]
impl Reader for PartitionReader {
    async fn next(&mut self) -> Result<Vec<Entry>, LogError> {
        loop {
            let consumer = self.consumer.as_ref().ok_or(KafkaError::Canceled)?;
            tokio::select! {
                entries = receive(consumer) => {
                    let entries = entries?;
                    self.from = entries.last().map_or(self.from, |last| last.offset + 1);
                    return Ok(entries);
                }
                Ok(()) = self.clients.changed() => {}
            }
            *self = read(self.clients.clone(), self.topic, self.partition, self.from)?;
        }
    }
}

async fn receive(consumer: &StreamConsumer<Logging>) -> Result<Vec<Entry>, LogError> {
    let first = loop {
        match consumer.recv().await {
            // The client reconnects by itself, and the broker may not even be this partition's.
            Err(KafkaError::MessageConsumption(
                cause @ (RDKafkaErrorCode::BrokerTransportFailure
                | RDKafkaErrorCode::AllBrokersDown
                | RDKafkaErrorCode::Resolve),
            )) => tracing::debug!(%cause, "waiting for a Kafka broker"),
            received => break entry(&received?),
        }
    };
    let mut bytes = first.record.value.len();
    let mut entries = vec![first];
    // An error here loses no record, and one that lasts is reported again.
    while bytes < READ_BYTES
        && entries.len() < READ_RECORDS
        && let Some(Ok(message)) = consumer.recv().now_or_never()
    {
        bytes += message.payload_len();
        entries.push(entry(&message));
    }
    Ok(entries)
}

impl Drop for PartitionReader {
    fn drop(&mut self) {
        close(self.consumer.take());
    }
}

fn entry(message: &BorrowedMessage<'_>) -> Entry {
    Entry {
        offset: message.offset().cast_unsigned(),
        record: LogRecord {
            key: message.key().unwrap_or_default().to_vec(),
            value: message.payload().unwrap_or_default().to_vec(),
        },
    }
}

/// Dropping a consumer blocks until it has taken its leave of the broker.
fn close(consumer: impl Send + 'static) {
    if let Ok(runtime) = Handle::try_current() {
        runtime.spawn_blocking(move || drop(consumer));
    }
}
