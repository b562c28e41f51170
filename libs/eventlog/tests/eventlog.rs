//! One suite for both logs. Kafka takes seconds to start, so its cases share a broker.

use std::{collections::BTreeSet, time::Duration};

use runprint_eventlog::{Assignment, Entry, EventLog, LogRecord, Topic};
use tokio::{sync::Notify, time::timeout};

const DEADLINE: Duration = Duration::from_mins(1);

/// `open` gives a new handle on the log of that name, which starts empty.
async fn suite(open: impl AsyncFn(&str) -> EventLog, partitions: u32) {
    let cases = async {
        records_keep_their_order_within_a_key(&open("order").await, partitions).await;
        a_reader_resumes_at_an_offset(&open("resume").await, &open("resume").await).await;
        members_share_partitions_and_take_over(&open("group").await, partitions).await;
        a_watcher_is_woken_by_its_topic(&open("watch").await).await;
        assert_eq!(open("order").await.id(), open("order").await.id());
        assert_ne!(open("order").await.id(), open("group").await.id());
    };
    timeout(DEADLINE, cases).await.unwrap();
}

fn record(key: u8, value: &[u8]) -> LogRecord {
    LogRecord {
        key: vec![key],
        value: value.to_vec(),
    }
}

async fn read_to_end(log: &EventLog, topic: Topic, partition: u32, from: u64) -> Vec<Entry> {
    let end = log.end_offset(topic, partition).await.unwrap();
    let mut reader = log.read(topic, partition, from).unwrap();
    let mut entries: Vec<Entry> = Vec::new();
    while entries.last().map_or(from, |last| last.offset + 1) < end {
        entries.extend(reader.next().await.unwrap());
    }
    entries
}

fn records(entries: Vec<Entry>) -> Vec<LogRecord> {
    entries.into_iter().map(|entry| entry.record).collect()
}

async fn records_keep_their_order_within_a_key(log: &EventLog, partitions: u32) {
    assert_eq!(log.end_offset(Topic::Events, 0).await.unwrap(), 0);
    let numbered = |n: u32| record((n % 10) as u8, &n.to_be_bytes());
    let mut sent: Vec<_> = (0..2000).map(numbered).collect();
    sent.extend((0..6).map(|n| record(3, &vec![n; 901 * 1024])));
    for some in sent.chunks(700) {
        log.append(Topic::Events, some.to_vec()).await.unwrap();
    }
    let mut read = Vec::new();
    for partition in 0..partitions {
        let found = records(read_to_end(log, Topic::Events, partition, 0).await);
        assert!(!found.is_empty(), "partition {partition} is unused");
        read.extend(found);
    }
    sent.sort_by_key(|record| record.key[0]);
    read.sort_by_key(|record| record.key[0]);
    assert!(
        read == sent,
        "{} of {} records, or out of order",
        read.len(),
        sent.len()
    );
}

async fn a_reader_resumes_at_an_offset(writer: &EventLog, log: &EventLog) {
    let sent = [record(1, b"a"), record(2, b"b"), record(3, b"c")];
    writer
        .append(Topic::Landed, sent[..2].to_vec())
        .await
        .unwrap();
    writer
        .append(Topic::Events, vec![record(1, b"other topic")])
        .await
        .unwrap();
    let entries = read_to_end(log, Topic::Landed, 0, 0).await;
    let resumed = read_to_end(log, Topic::Landed, 0, entries[0].offset + 1).await;
    assert_eq!(records(resumed), sent[1..2]);

    let mut reader = log.read(Topic::Landed, 0, entries[1].offset + 1).unwrap();
    assert!(
        timeout(Duration::from_millis(100), reader.next())
            .await
            .is_err()
    );
    writer
        .append(Topic::Landed, sent[2..].to_vec())
        .await
        .unwrap();
    assert_eq!(records(reader.next().await.unwrap()), sent[2..]);
}

async fn members_share_partitions_and_take_over(log: &EventLog, partitions: u32) {
    let all: BTreeSet<u32> = (0..partitions).collect();
    let held = |member: &Assignment| member.borrow().clone();
    let mut first = log.join(Topic::Events, "readers").unwrap();
    first.wait_for(|held| *held == all).await.unwrap();
    let mut stranger = log.join(Topic::Events, "others").unwrap();
    stranger.wait_for(|held| *held == all).await.unwrap();

    let mut second = log.join(Topic::Events, "readers").unwrap();
    tokio::time::sleep(Duration::from_millis(300)).await;
    let half = all.len() / 2;
    // Each member hears of its share by itself, so either may be the later.
    while held(&second).len() != half || &held(&first) ^ &held(&second) != all {
        tokio::select! {
            changed = first.changed() => changed.unwrap(),
            changed = second.changed() => changed.unwrap(),
        }
    }

    drop(first);
    second.wait_for(|held| *held == all).await.unwrap();
}

async fn a_watcher_is_woken_by_its_topic(log: &EventLog) {
    let woken = Notify::new();
    let steps = async {
        woken.notified().await;
        log.append(Topic::Events, vec![record(1, b"")])
            .await
            .unwrap();
        assert!(
            timeout(Duration::from_millis(300), woken.notified())
                .await
                .is_err()
        );
        log.append(Topic::Landed, vec![record(1, b"")])
            .await
            .unwrap();
        woken.notified().await;
    };
    tokio::select! {
        never = log.watch(Topic::Landed, || woken.notify_one()) => match never {},
        () = steps => {}
    }
}

#[tokio::test]
async fn embedded() {
    let folder = tempfile::tempdir().unwrap();
    let open = async |name: &str| EventLog::embedded(&folder.path().join(name)).await.unwrap();
    suite(open, 1).await;
}

#[tokio::test]
async fn old_records_expire_once_read_and_their_offsets_are_not_used_again() {
    let folder = tempfile::tempdir().unwrap();
    let log = EventLog::embedded(&folder.path().join("log"))
        .await
        .unwrap();
    let append = async |topic| log.append(topic, vec![record(1, b"")]).await.unwrap();
    let offsets = async || -> Vec<_> {
        let entries = read_to_end(&log, Topic::Events, 0, 0).await;
        entries.iter().map(|entry| entry.offset).collect()
    };
    for topic in [Topic::Events, Topic::Events, Topic::DeadLetters] {
        append(topic).await;
    }
    assert_eq!(log.expire(Duration::from_hours(1), 9).await.unwrap(), 0);
    assert_eq!(log.expire(Duration::ZERO, 2).await.unwrap(), 2);
    assert_eq!(offsets().await, [2]);
    assert_eq!(log.expire(Duration::ZERO, 3).await.unwrap(), 1);
    append(Topic::Events).await;
    assert_eq!(offsets().await, [4]);
}

#[tokio::test]
async fn several_services_create_an_embedded_log_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("log");
    let logs = futures::future::try_join_all((0..6).map(|_| EventLog::embedded(&path)));
    let ids: BTreeSet<_> = logs
        .await
        .unwrap()
        .iter()
        .map(|log| log.id().to_owned())
        .collect();
    assert_eq!(ids.len(), 1);
}

#[cfg(feature = "kafka")]
#[tokio::test]
async fn kafka() {
    runprint_rig::net::isolate();
    let mut broker = runprint_rig::kafka::Kafka::start();
    let brokers = broker.brokers();
    let open = async |name: &str| {
        let settings = runprint_eventlog::KafkaSettings {
            credentials: runprint_eventlog::KafkaCredentials::default(),
            brokers: brokers.clone(),
            prefix: name.to_owned(),
            partitions: 2,
            replicas: None,
        };
        EventLog::kafka(settings).await.unwrap()
    };
    suite(open, 2).await;

    // With no broker there is no acknowledgement, and one that was given survives SIGKILL.
    let log = open("crash").await;
    let sent = [record(1, b"before"), record(1, b"during")];
    log.append(Topic::Landed, sent[..1].to_vec()).await.unwrap();
    broker.kill();
    let mut during = Box::pin(log.append(Topic::Landed, sent[1..].to_vec()));
    assert!(
        timeout(Duration::from_millis(300), &mut during)
            .await
            .is_err()
    );
    assert!(log.end_offset(Topic::Events, 0).await.is_err());
    broker.restart();
    if during.await.is_err() {
        log.append(Topic::Landed, sent[1..].to_vec()).await.unwrap();
    }
    let mut read = records(read_to_end(&log, Topic::Landed, 0, 0).await);
    read.dedup();
    assert_eq!(read, sent);
}
