//! A fold as bytes, so that another profiler can go on where this one stopped.

use prost::Message;
use runprint_model::{
    InvalidId, batch,
    v1::{Envelope, Gap},
};

use super::{
    epoch::Epoch,
    job::JobFold,
    observation::{Lifecycle, Observation},
    processes::SavedPage,
    traffic::SavedTraffic,
    tree::{Placement, ProcessTree},
};

/// Raised only for a change that an older reader would misread. Every version from 2,
/// the first that was released, must stay readable.
const VERSION: u32 = 4;

#[derive(Debug, thiserror::Error)]
pub enum RestoreError {
    #[error("the checkpoint cannot be decoded: {0}")]
    Decode(#[from] prost::DecodeError),
    #[error("the checkpoint has version {0}, and this release reads up to {VERSION}")]
    Newer(u32),
    #[error("the checkpoint names no valid job: {0}")]
    Id(#[from] InvalidId),
    #[error("the checkpoint's process tree is not a tree")]
    Tree,
    #[error("the checkpoint cannot be expanded: {0}")]
    Expand(#[from] std::io::Error),
    /// No fault: it is a [`JobFold::completion_mark`].
    #[error("the job's profile is complete")]
    Complete,
}

/// What every version shares, to be read before the rest.
#[derive(Clone, Message)]
struct Header {
    #[prost(uint32, tag = "1")]
    version: u32,
    /// From version 4 on: a `Checkpoint`, in zstd. Empty once the job's profile is complete.
    #[prost(bytes = "vec", optional, tag = "6")]
    packed: Option<Vec<u8>>,
}

fn wrapped(packed: Vec<u8>) -> Vec<u8> {
    let (version, packed) = (VERSION, Some(packed));
    Header { version, packed }.encode_to_vec()
}

#[derive(Clone, Message)]
struct Checkpoint {
    #[prost(string, tag = "2")]
    agent: String,
    #[prost(bytes = "vec", tag = "3")]
    job: Vec<u8>,
    #[prost(message, repeated, tag = "4")]
    epochs: Vec<SavedEpoch>,
    #[prost(message, repeated, tag = "5")]
    gaps: Vec<Gap>,
}

#[derive(Clone, Message)]
struct SavedEpoch {
    #[prost(uint64, tag = "1")]
    number: u64,
    #[prost(uint64, tag = "2")]
    applied: u64,
    #[prost(uint64, tag = "3")]
    total: u64,
    #[prost(message, repeated, tag = "4")]
    waiting: Vec<Envelope>,
    #[prost(message, required, tag = "5")]
    lifecycle: Lifecycle,
    #[prost(bytes = "vec", repeated, tag = "6")]
    texts: Vec<Vec<u8>>,
    #[prost(message, repeated, tag = "7")]
    nodes: Vec<Placement>,
    #[prost(message, required, tag = "9")]
    traffic: SavedTraffic,
    #[prost(message, repeated, tag = "10")]
    gaps: Vec<Gap>,
    #[prost(message, repeated, tag = "11")]
    process_pages: Vec<SavedPage>,
}

impl JobFold {
    pub fn checkpoint(&self) -> Vec<u8> {
        let checkpoint = Checkpoint {
            agent: self.agent.to_string(),
            job: self.job.as_bytes().to_vec(),
            epochs: self.epochs.iter().map(save).collect(),
            gaps: self.gaps.to_vec(),
        };
        wrapped(batch::compress(&checkpoint.encode_to_vec()))
    }

    /// What is kept of a job whose profile is complete. Any batch that comes for it is a repeat.
    pub fn completion_mark() -> Vec<u8> {
        wrapped(Vec::new())
    }

    pub fn restore(checkpoint: &[u8]) -> Result<Self, RestoreError> {
        let Header { version, packed } = Header::decode(checkpoint)?;
        if version > VERSION {
            return Err(RestoreError::Newer(version));
        }
        let saved = match packed.as_deref() {
            None => Checkpoint::decode(checkpoint)?,
            Some([]) => return Err(RestoreError::Complete),
            Some(packed) => Checkpoint::decode(&*zstd::decode_all(packed)?)?,
        };
        Ok(Self {
            agent: saved.agent.parse()?,
            job: saved.job.as_slice().try_into()?,
            epochs: saved
                .epochs
                .into_iter()
                .map(load)
                .collect::<Result<_, _>>()?,
            gaps: saved.gaps.into(),
        })
    }
}

fn save((&number, epoch): (&u64, &Epoch)) -> SavedEpoch {
    let (nodes, process_pages) = epoch.seen.tree.to_parts();
    SavedEpoch {
        number,
        applied: epoch.applied,
        total: epoch.total,
        waiting: epoch.waiting.values().cloned().collect(),
        lifecycle: epoch.seen.lifecycle.clone(),
        texts: epoch.seen.texts.to_vec(),
        nodes,
        process_pages,
        traffic: (&epoch.seen.traffic).into(),
        gaps: epoch.seen.gaps.to_vec(),
    }
}

fn load(saved: SavedEpoch) -> Result<(u64, Epoch), RestoreError> {
    let waiting = saved.waiting.into_iter();
    let waiting = waiting.filter(|held| held.sequence > saved.applied);
    let epoch = Epoch {
        applied: saved.applied,
        total: saved.total,
        waiting: waiting.map(|held| (held.sequence, held)).collect(),
        seen: Observation {
            lifecycle: saved.lifecycle,
            texts: saved.texts.into(),
            tree: ProcessTree::from_parts(saved.nodes, &saved.process_pages)
                .ok_or(RestoreError::Tree)?,
            traffic: saved.traffic.into(),
            gaps: saved.gaps.into(),
        },
    };
    Ok((saved.number, epoch))
}
