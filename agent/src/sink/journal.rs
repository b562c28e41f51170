//! Keeps each open job's batches, so that the job can ask for its own record so far. It folds
//! and renders them in its own time and memory.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
};

use anyhow::Context;
use prost::Message;
use runprint_model::{
    AgentName, JobId, ProfileId,
    v1::{Envelope, Grant, Profile, SubmitRequest, SubmitResponse},
};
use tokio::sync::watch;

use super::{destination::Sink, local::LocalProfile};

/// Past this, the record so far says that batches are missing. The profile has them all.
const MAX_JOURNAL_BYTES: u64 = 8 << 20;

/// Protobuf messages merge when joined, so a journal is one `SubmitRequest` that grows.
pub struct Journals {
    pub directory: PathBuf,
    pub agent: AgentName,
    pub answer: watch::Receiver<Option<SubmitResponse>>,
}

impl Journals {
    /// Removes the journals of jobs that are no longer open.
    pub fn keep_only(&self, open_jobs: impl Iterator<Item = JobId>) -> io::Result<()> {
        let wanted: HashSet<_> = open_jobs.map(|job| self.path(job)).collect();
        fs::create_dir_all(&self.directory)?;
        for entry in fs::read_dir(&self.directory)? {
            let path = entry?.path();
            if !wanted.contains(&path) {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }

    fn path(&self, job: JobId) -> PathBuf {
        self.directory.join(job.to_string())
    }

    pub fn append(&self, envelope: &Envelope) -> io::Result<()> {
        let path =
            self.path(JobId::try_from(envelope.job_id.as_slice()).map_err(io::Error::other)?);
        let mut file = File::options().create(true).append(true).open(&path)?;
        if envelope.total != 0 {
            return fs::remove_file(path);
        }
        if file.metadata()?.len() >= MAX_JOURNAL_BYTES {
            return Ok(());
        }
        file.write_all(&entry(String::new(), vec![envelope.clone()]))
    }

    /// The job's journal, ended by `last`, for [`profile_in`].
    pub fn reply(&self, job: JobId, mut last: Envelope) -> Vec<u8> {
        last.grant = self.answer.borrow().as_ref().map(|answer| Grant {
            token_name: answer.token_name.clone(),
            ..Grant::default()
        });
        let mut reply = fs::read(self.path(job)).unwrap_or_default();
        reply.extend(entry(self.agent.to_string(), vec![last]));
        reply
    }
}

pub fn entry(agent: String, envelopes: Vec<Envelope>) -> Vec<u8> {
    SubmitRequest { agent, envelopes }.encode_to_vec()
}

pub fn profile_in(reply: &[u8]) -> anyhow::Result<Profile> {
    let SubmitRequest { agent, envelopes } = SubmitRequest::decode(reply)?;
    let last = envelopes
        .last()
        .context("the agent is not recording this job")?;
    let (agent, job) = (agent.parse()?, JobId::try_from(last.job_id.as_slice())?);
    // No id is better than a wrong one, while ingest has not named the token.
    let grant = last.grant.as_ref();
    let id = grant.map(|grant| ProfileId::derive(&agent, job.under_token(&grant.token_name)));
    let mut local = LocalProfile::new(agent);
    for envelope in &envelopes {
        local.accept(envelope);
    }
    Ok(Profile {
        id: id.map(|id| id.to_string()).unwrap_or_default(),
        // The job is not over, so nothing has outlived it yet.
        survivors: Vec::new(),
        ..local.profile().context("the agent sent no batch")?
    })
}
