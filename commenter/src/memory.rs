//! What the commenter keeps about a pull request between two looks.
//!
//! It is stored as JSON. Fields may be added with a default; none may change its meaning.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use runprint_github::{Run, WorkflowJob};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Memory {
    pub head: HeadMemory,
    /// The pull request has had work since Runprint came to its repository.
    pub is_followed: bool,
    pub comment: CommentMemory,
    pub check: Option<CheckMemory>,
    pub threads_check: Option<CheckMemory>,
    /// How many of the requests to write the check runs again have been taken up.
    pub rechecks: i64,
}

/// Forgotten when the head moves.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct HeadMemory {
    /// A digest of the set of runs.
    pub runs: String,
    pub runs_changed_at: Timestamp,
    /// The workflow of every run that was ever seen, by the run's id.
    pub seen_runs: BTreeMap<u64, String>,
    /// GitHub's last word on each completed run of a final review. GitHub deletes runs when their
    /// retention ends, and that changes nothing of what they did.
    pub finished_runs: BTreeMap<u64, (Run, Vec<WorkflowJob>)>,
    /// The ids of the jobs from which a record is expected. None is ever taken back, so that
    /// a record that is withdrawn shows as missing.
    pub expected: BTreeSet<u64>,
    /// By job id, when it was first seen completed without the record that it should have.
    pub unrecorded_since: BTreeMap<u64, Timestamp>,
    /// A digest of the stored review.
    pub review: String,
    pub review_changed_at: Timestamp,
    pub has_recorded_body: bool,
    pub base_has_expired: bool,
    pub is_on_base_branch: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct CommentMemory {
    pub id: Option<u64>,
    /// A comment was sent, and it is not known whether GitHub made it.
    pub posted_at: Option<Timestamp>,
    /// A second one was sent after that, so the first may yet turn up beside it.
    pub doubled_at: Option<Timestamp>,
    pub written: Written,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Written {
    /// The head and the review's state. A change of these is never held back.
    pub phase: String,
    /// Digests of what the body was made from, of the body, and of what GitHub made of it.
    pub source: String,
    pub sent: String,
    pub stored: String,
    pub explainer_open: bool,
    pub at: Timestamp,
    /// Since the phase began.
    pub edits: u32,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct CheckMemory {
    pub id: u64,
    pub head: String,
    pub is_concluded: bool,
    pub has_passed: bool,
    /// Digests of what the verdict was made from, and of the verdict.
    pub source: String,
    pub sent: String,
}

pub(crate) fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(bytes)[..16])
}
