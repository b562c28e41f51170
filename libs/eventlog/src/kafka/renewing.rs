//! Moves to new clients when the credentials' files change, since librdkafka reads them once.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use async_trait::async_trait;
use metrics::counter;
use tokio::{select, sync::watch, time::sleep};

use super::Kafka;
use crate::{Assignment, Backend, Entry, LogError, LogRecord, Reader, Topic};

const CHECK_INTERVAL: Duration = Duration::from_secs(2);

type Clients = watch::Receiver<Arc<Kafka>>;

pub struct Renewing {
    id: String,
    clients: Clients,
}

impl Renewing {
    pub fn new(first: Kafka) -> Self {
        let id = first.id().to_owned();
        let (renewed, clients) = watch::channel(Arc::new(first));
        tokio::spawn(async move {
            select! {
                () = renewed.closed() => {}
                () = renew(&renewed) => {}
            }
        });
        Self { id, clients }
    }

    fn current(&self) -> Arc<Kafka> {
        Arc::clone(&self.clients.borrow())
    }
}

/// New credentials replace the old only once the brokers have taken them.
async fn renew(renewed: &watch::Sender<Arc<Kafka>>) {
    loop {
        sleep(CHECK_INTERVAL).await;
        let mut settings = renewed.borrow().settings.clone();
        let connected = match settings.credentials.read_again() {
            Ok(credentials) if credentials == settings.credentials => continue,
            Ok(credentials) => {
                settings.credentials = credentials;
                Kafka::connect(settings).await
            }
            Err(error) => Err(error.into()),
        };
        let outcome = match connected {
            Ok(kafka) => {
                renewed.send_replace(Arc::new(kafka));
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
impl Backend for Renewing {
    fn id(&self) -> &str {
        &self.id
    }

    async fn append(&self, topic: Topic, records: Vec<LogRecord>) -> Result<(), LogError> {
        self.current().append(topic, records).await
    }

    /// At a renewal the member leaves the group and joins it again.
    fn join(&self, topic: Topic, group: &str) -> Result<Assignment, LogError> {
        let (mut clients, group) = (self.clients.clone(), group.to_owned());
        let mut membership = clients.borrow_and_update().join(topic, &group)?;
        let (assign, assignment) = watch::channel(BTreeSet::new());
        tokio::spawn(async move {
            loop {
                select! {
                    () = assign.closed() => return,
                    changed = membership.changed() => if changed.is_err() { return },
                    Ok(()) = clients.changed() => match clients.borrow().join(topic, &group) {
                        Ok(renewed) => membership = renewed,
                        Err(error) => return tracing::error!(%error, "cannot join the group again"),
                    },
                }
                assign.send_replace(membership.borrow_and_update().clone());
            }
        });
        Ok(assignment)
    }

    fn read(&self, topic: Topic, partition: u32, from: u64) -> Result<Box<dyn Reader>, LogError> {
        let mut clients = self.clients.clone();
        let reader = clients.borrow_and_update().read(topic, partition, from)?;
        Ok(Box::new(RenewingReader {
            clients,
            reader,
            topic,
            partition,
            from,
        }))
    }

    async fn end_offset(&self, topic: Topic, partition: u32) -> Result<u64, LogError> {
        self.current().end_offset(topic, partition).await
    }

    async fn partitions(&self, topic: Topic) -> Result<u32, LogError> {
        self.current().partitions(topic).await
    }
}

struct RenewingReader {
    clients: Clients,
    reader: Box<dyn Reader>,
    topic: Topic,
    partition: u32,
    from: u64,
}

#[async_trait]
impl Reader for RenewingReader {
    async fn next(&mut self) -> Result<Vec<Entry>, LogError> {
        loop {
            select! {
                entries = self.reader.next() => {
                    let entries = entries?;
                    self.from = entries.last().map_or(self.from, |last| last.offset + 1);
                    return Ok(entries);
                }
                Ok(()) = self.clients.changed() => {}
            }
            let clients = Arc::clone(&self.clients.borrow());
            self.reader = clients.read(self.topic, self.partition, self.from)?;
        }
    }
}
