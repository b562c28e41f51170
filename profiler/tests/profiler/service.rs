//! The service on the embedded log and SQLite.

use std::time::Duration;

use prost::Message;
use runprint_eventlog::{EventLog, Record, Topic};
use runprint_model::{
    ProfileId, record_key,
    v1::{Envelope, EventRecord, Profile},
};
use runprint_profiler::service::{self, ProfilerError, Settings};
use runprint_store::{DatabaseUrl, Job, JobUpdate, Store};
use tempfile::TempDir;
use tokio::{
    task::JoinHandle,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::events::*;

const NEVER: Duration = Duration::from_hours(1);
const BRIEF: Duration = Duration::from_millis(200);

struct Pipeline {
    log: EventLog,
    store: Store,
    _folder: TempDir,
}

struct Profiler {
    shutdown: CancellationToken,
    task: JoinHandle<Result<(), ProfilerError>>,
}

impl Profiler {
    async fn stop(self) {
        self.shutdown.cancel();
        self.task.await.unwrap().unwrap();
    }

    async fn crash(self) {
        self.task.abort();
        assert!(self.task.await.unwrap_err().is_cancelled());
    }
}

fn id(job: u8) -> ProfileId {
    ProfileId::derive(&agent(), [job; 16].into())
}

fn record(job: u8, envelope: &Envelope) -> Record {
    let record = EventRecord {
        agent: agent().to_string(),
        received_at: None,
        envelope: Some(Envelope {
            job_id: vec![job; 16],
            ..envelope.clone()
        }),
    };
    Record {
        key: record_key::encode(&agent(), [job; 16].into()),
        value: record.encode_to_vec(),
    }
}

/// The third holds the identity, and the fourth a connection.
fn batches() -> Vec<Envelope> {
    envelopes(
        &job([identified(5), fork(3, SHELL), reach(3, "a.test"), exit(3)]),
        2,
    )
}

impl Pipeline {
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let database = DatabaseUrl::sqlite(&folder.path().join("store"));
        Self {
            log: EventLog::embedded(&folder.path().join("log"))
                .await
                .unwrap(),
            store: Store::open(&database).await.unwrap(),
            _folder: folder,
        }
    }

    fn start(&self, silence_deadline: Duration) -> Profiler {
        let settings = Settings {
            silence_deadline,
            checkpoint_interval: NEVER,
        };
        let shutdown = CancellationToken::new();
        let run = service::run(
            self.log.clone(),
            self.store.clone(),
            settings,
            shutdown.clone(),
        );
        let task = tokio::spawn(run);
        Profiler { shutdown, task }
    }

    async fn append(&self, records: impl IntoIterator<Item = Record>) {
        let records = records.into_iter().collect();
        self.log.append(Topic::Events, records).await.unwrap();
    }

    async fn send(&self, job: u8, batches: &[Envelope]) {
        self.append(batches.iter().map(|batch| record(job, batch)))
            .await;
    }

    /// Waits until the job has at least that revision, and demands that it has no later one.
    async fn job(&self, job: u8, revision: u32) -> Job {
        let poll = async {
            loop {
                match self.store.job(id(job)).await.unwrap() {
                    Some(found) if found.revision >= revision => return found,
                    _ => sleep(Duration::from_millis(10)).await,
                }
            }
        };
        let found = timeout(Duration::from_secs(30), poll).await.unwrap();
        assert_eq!(found.revision, revision);
        found
    }

    async fn profile(&self, job: u8, revision: u32) -> Profile {
        self.job(job, revision).await;
        self.store.profile(id(job)).await.unwrap().unwrap()
    }

    /// Returns once all that was sent is folded and committed.
    async fn drain(&self) {
        self.send(200, &batches()).await;
        self.job(200, 1).await;
    }
}

#[tokio::test]
async fn a_job_is_announced_when_identified_and_again_when_sealed() {
    let pipeline = Pipeline::new().await;
    let profiler = pipeline.start(NEVER);
    let mut landed = pipeline.log.read(Topic::Landed, 0, 0).unwrap();
    for (revision, sent) in [(0, &batches()[..3]), (1, &batches()[3..])] {
        pipeline.send(7, sent).await;
        assert_eq!(pipeline.job(7, revision).await.run.run_id, 5);
        let woken = landed.next().await.unwrap();
        assert_eq!(woken[0].record.key, id(7).to_string().as_bytes());
        assert_eq!(
            pipeline.store.outbox(9).await.unwrap().len(),
            revision as usize + 1
        );
    }
    assert_eq!(pipeline.profile(7, 1).await, fold(&batches()).profile());

    pipeline.send(7, &batches()).await;
    pipeline.drain().await;
    assert!(pipeline.job(7, 1).await.complete);
    profiler.stop().await;
}

#[tokio::test]
async fn a_crash_after_any_batch_changes_nothing() {
    let pipeline = Pipeline::new().await;
    for batch in batches() {
        let profiler = pipeline.start(NEVER);
        pipeline.send(7, &[batch]).await;
        sleep(Duration::from_millis(50)).await;
        profiler.crash().await;
    }
    let profiler = pipeline.start(NEVER);
    assert_eq!(pipeline.profile(7, 1).await, fold(&batches()).profile());
    assert_eq!(pipeline.store.outbox(9).await.unwrap().len(), 2);
    profiler.stop().await;
}

#[tokio::test]
async fn a_successor_seals_a_silent_job_and_late_batches_complete_it() {
    let pipeline = Pipeline::new().await;
    let profiler = pipeline.start(NEVER);
    pipeline.send(7, &batches()[..4]).await;
    pipeline.job(7, 0).await;
    profiler.stop().await;

    let profiler = pipeline.start(BRIEF);
    let partial = pipeline.profile(7, 1).await;
    assert_eq!(gaps(&partial), ["EndNotSeen 1"]);
    assert_eq!(lines(&partial), ["Worker *bash -> a.test [443]"]);
    pipeline.send(7, &batches()[4..]).await;
    assert_eq!(gaps(&pipeline.profile(7, 2).await), [""; 0]);
    profiler.stop().await;
}

#[tokio::test]
async fn a_job_whose_batches_stand_behind_a_backlog_is_not_silent() {
    let pipeline = Pipeline::new().await;
    let backlog = std::iter::repeat_n(record(8, &batches()[0]), 20_000);
    pipeline.send(7, &batches()[..3]).await;
    pipeline.append(backlog).await;
    pipeline.send(7, &batches()[3..]).await;
    let profiler = pipeline.start(Duration::from_millis(1));
    assert!(pipeline.job(7, 1).await.complete);
    assert!(!pipeline.job(8, 1).await.complete);
    profiler.stop().await;
}

#[tokio::test]
async fn a_fenced_profiler_resumes_from_the_store() {
    let pipeline = Pipeline::new().await;
    let profiler = pipeline.start(NEVER);
    pipeline.send(7, &batches()[..3]).await;
    pipeline.job(7, 0).await;
    let rival = pipeline
        .store
        .claim_partition(pipeline.log.id(), 0)
        .await
        .unwrap();
    pipeline.send(7, &batches()[3..]).await;
    assert_eq!(pipeline.profile(7, 1).await, fold(&batches()).profile());
    assert!(
        pipeline
            .store
            .commit_partition(&rival, 0, vec![])
            .await
            .is_err()
    );
    profiler.stop().await;
}

#[tokio::test]
async fn what_cannot_be_decoded_is_its_own_jobs_gap_and_no_others() {
    let pipeline = Pipeline::new().await;
    let damaged = JobUpdate {
        id: id(3),
        agent: agent(),
        checkpoint: vec![0xff; 3],
        identified: None,
        sealed: None,
    };
    let lease = pipeline
        .store
        .claim_partition(pipeline.log.id(), 0)
        .await
        .unwrap();
    pipeline
        .store
        .commit_partition(&lease, 0, vec![damaged])
        .await
        .unwrap();

    let junk = |key: Vec<u8>| Record {
        key,
        value: vec![0xff; 9],
    };
    pipeline
        .append([junk(b"no job".into()), junk(record(1, &batches()[0]).key)])
        .await;
    pipeline.send(1, &batches()).await;
    let mut spoiled = batches();
    spoiled[2].payload = vec![0xff; 9];
    pipeline.send(2, &spoiled).await;
    pipeline.send(3, &batches()[2..]).await;
    pipeline.send(7, &batches()).await;

    let profiler = pipeline.start(BRIEF);
    for (job, expected) in [
        (1, "UndecodableBatch 1 a record with no valid envelope"),
        (2, "UndecodableBatch 1"),
        (3, "BatchesMissing 2"),
    ] {
        assert_eq!(gaps(&pipeline.profile(job, 1).await), [expected]);
    }
    assert_eq!(pipeline.profile(7, 1).await, fold(&batches()).profile());
    profiler.stop().await;
}
