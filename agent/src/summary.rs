//! Lets a job read its own record so far, for its step summary.
//!
//! The agent keeps each open job's batches in a journal and hands them to the hook, which
//! folds and renders them in the job's own time and memory.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Read, Write},
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, ensure};
use prost::Message;
use runprint_model::{
    JobId, ProfileId,
    v1::{Envelope, Grant, SubmitRequest},
};
use runprint_profiler::JobFold;
use runprint_review::Masks;
use tokio::sync::watch;

/// Past this, the summary says that batches are missing. The profile has them all.
const MAX_JOURNAL_BYTES: u64 = 8 << 20;

/// Protobuf messages merge when joined, so a journal is one `SubmitRequest` that grows.
pub struct Journals {
    directory: PathBuf,
    token_name: watch::Receiver<Option<String>>,
}

impl Journals {
    /// Removes the journals of jobs that are no longer open.
    pub fn open(
        directory: &Path,
        open_jobs: impl Iterator<Item = JobId>,
        token_name: watch::Receiver<Option<String>>,
    ) -> io::Result<Self> {
        let journals = Self {
            directory: directory.to_owned(),
            token_name,
        };
        let wanted: HashSet<_> = open_jobs.map(|job| journals.path(job)).collect();
        fs::create_dir_all(directory)?;
        for entry in fs::read_dir(directory)? {
            let path = entry?.path();
            if !wanted.contains(&path) {
                fs::remove_file(path)?;
            }
        }
        Ok(journals)
    }

    fn path(&self, job: JobId) -> PathBuf {
        self.directory.join(job.to_string())
    }

    pub fn append(&self, envelope: Envelope) -> io::Result<()> {
        let path =
            self.path(JobId::try_from(envelope.job_id.as_slice()).map_err(io::Error::other)?);
        let mut file = File::options().create(true).append(true).open(&path)?;
        if envelope.total != 0 {
            return fs::remove_file(path);
        }
        if file.metadata()?.len() >= MAX_JOURNAL_BYTES {
            return Ok(());
        }
        file.write_all(
            &SubmitRequest {
                agent: String::new(),
                envelopes: vec![envelope],
            }
            .encode_to_vec(),
        )
    }

    pub fn reply(&self, agent: String, job: JobId, mut last: Envelope) -> Vec<u8> {
        last.grant = self.token_name.borrow().clone().map(|token_name| Grant {
            token_name,
            ..Grant::default()
        });
        let mut reply = fs::read(self.path(job)).unwrap_or_default();
        reply.extend(
            SubmitRequest {
                agent,
                envelopes: vec![last],
            }
            .encode_to_vec(),
        );
        reply
    }
}

/// Asks the agent for the calling job's record, and renders it.
pub fn fetch(socket: &Path, timeout: Duration, masks: &Masks) -> anyhow::Result<String> {
    let mut stream = UnixStream::connect(socket)
        .with_context(|| format!("no agent answers at {}", socket.display()))?;
    stream.set_read_timeout(Some(timeout))?;
    let mut reply = Vec::new();
    stream
        .read_to_end(&mut reply)
        .context("the agent did not answer in time")?;
    ensure!(!reply.is_empty(), "the agent is not recording this job");
    let record = SubmitRequest::decode(reply.as_slice())?;
    let job = record
        .envelopes
        .first()
        .context("the agent sent no batch")?
        .job_id
        .as_slice();
    let job = JobId::try_from(job)?;
    let mut fold = JobFold::new(record.agent.parse()?, job);
    for envelope in &record.envelopes {
        fold.accept(envelope);
    }
    let mut profile = fold.profile();
    // No id is better than a wrong one, while ingest has not named the token.
    let grant = record.envelopes.last().and_then(|last| last.grant.as_ref());
    let id = grant.map(|grant| ProfileId::derive(fold.agent(), job.under_token(&grant.token_name)));
    profile.id = id.map(|id| id.to_string()).unwrap_or_default();
    // The job is not over, so nothing has outlived it yet.
    profile.survivors.clear();
    Ok(runprint_review::execution_summary(&masks.apply(&profile)))
}
