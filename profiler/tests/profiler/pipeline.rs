//! Runs the service on the embedded log and SQLite.

use std::time::Duration;

use prost::Message;
use runprint_eventlog::{EventLog, LogRecord, Topic};
use runprint_model::{
    ProfileId, record_key,
    v1::{Envelope, EventRecord, Profile},
};
use runprint_profiler::service::{self, ProfilerError, Settings};
use runprint_store::{Commit, DatabaseUrl, JobUpdate, ReportedJob, SavedJob, Store};
use tempfile::TempDir;
use tokio::{
    task::JoinHandle,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::events::*;

pub const NEVER: Duration = Duration::from_hours(1);
pub const BRIEF: Duration = Duration::from_millis(200);
/// A profiler that does nothing unprompted.
pub const PATIENT: Settings = Settings {
    silence_deadline: NEVER,
    checkpoint_interval: NEVER,
    memory_bytes: usize::MAX,
    retention: None,
    event_retention: NEVER,
};

pub struct Pipeline {
    pub log: EventLog,
    pub store: Store,
    pub folder: TempDir,
}

pub struct Profiler {
    shutdown: CancellationToken,
    task: JoinHandle<Result<(), ProfilerError>>,
}

impl Profiler {
    pub async fn stop(self) {
        self.shutdown.cancel();
        self.task.await.unwrap().unwrap();
    }

    pub async fn crash(self) {
        self.task.abort();
        assert!(self.task.await.unwrap_err().is_cancelled());
    }
}

pub fn id(job: u8) -> ProfileId {
    ProfileId::derive(&agent(), [job; 16].into())
}

pub fn record(job: u8, envelope: &Envelope) -> LogRecord {
    let record = EventRecord {
        agent: agent().to_string(),
        received_at: None,
        envelope: Some(Envelope {
            job_id: vec![job; 16],
            ..envelope.clone()
        }),
    };
    LogRecord {
        key: record_key::encode(&agent(), [job; 16].into()),
        value: record.encode_to_vec(),
    }
}

/// The third holds the identity, and the fourth a connection.
pub fn batches() -> Vec<Envelope> {
    envelopes(
        &job([identified(5), fork(3, SHELL), reach(3, "a.test"), exit(3)]),
        2,
    )
}

impl Pipeline {
    pub async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let database = DatabaseUrl::sqlite(&folder.path().join("store"));
        Self {
            log: EventLog::embedded(&folder.path().join("log"))
                .await
                .unwrap(),
            store: Store::open(&database).await.unwrap(),
            folder,
        }
    }

    pub fn start(&self, silence_deadline: Duration) -> Profiler {
        self.start_with(Settings {
            silence_deadline,
            ..PATIENT
        })
    }

    pub fn start_with(&self, settings: Settings) -> Profiler {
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

    pub async fn append(&self, records: impl IntoIterator<Item = LogRecord>) {
        let records = records.into_iter().collect();
        self.log.append(Topic::Events, records).await.unwrap();
    }

    pub async fn send(&self, job: u8, batches: &[Envelope]) {
        self.append(batches.iter().map(|batch| record(job, batch)))
            .await;
    }

    /// Waits until the job has at least that revision, and demands that it has no later one.
    pub async fn job(&self, job: u8, revision: u32) -> ReportedJob {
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

    pub async fn profile(&self, job: u8, revision: u32) -> Profile {
        self.job(job, revision).await;
        self.store.profile(id(job)).await.unwrap().unwrap()
    }

    /// As the one partition of another log would find it, so that no profiler is fenced.
    pub async fn saved(&self, job: u8) -> SavedJob {
        let lease = self.store.claim_partition("onlooker", 0).await.unwrap();
        self.store.saved_job(&lease, id(job)).await.unwrap()
    }

    /// Saves these jobs, and sets the offset back to the log's start.
    pub async fn rewind(&self, jobs: Vec<JobUpdate>) {
        let mut lease = self.store.claim_partition(self.log.id(), 0).await.unwrap();
        let commit = Commit {
            jobs,
            ..Commit::default()
        };
        self.store
            .commit_partition(&mut lease, &commit)
            .await
            .unwrap();
    }

    /// Returns once all that was sent is folded and committed.
    pub async fn drain(&self) {
        self.send(200, &batches()).await;
        self.job(200, 1).await;
    }
}

pub async fn until(mut holds: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !holds().await {
            sleep(Duration::from_millis(10)).await;
        }
    };
    timeout(Duration::from_mins(1), poll).await.unwrap();
}
