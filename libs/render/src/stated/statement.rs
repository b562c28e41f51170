//! What a comment states.

use runprint_model::{CommitSha, destination::Tag, saved, v1::JobState};

use crate::comment::MARKER;

/// GitHub's limit on a comment's body.
pub const MAX_BYTES: usize = 256 * 1024;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    #[error(transparent)]
    Decode(#[from] saved::DecodeError),
    #[error("it is longer than {MAX_BYTES} bytes, which no comment is")]
    TooLong,
    #[error("it does not start with the marker {}", MARKER)]
    Unmarked,
    #[error("line {line}: {cause}")]
    Invalid { line: usize, cause: String },
}

/// How a leaf compares with the baseline.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Mark {
    /// On both sides, or not compared.
    Plain,
    Added,
    Removed,
}

/// What a comment states. Names are as it shows them: cut, and with unsafe characters
/// spelled out.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StatedComment {
    /// Otherwise it has the contract's layout.
    pub is_lineage: bool,
    /// From the third marker, which only a pending comment may lack.
    pub commit: Option<CommitSha>,
    /// The seven digits that the comment shows.
    pub short_commit: String,
    pub pending: bool,
    /// The third marker or one of the notices says that the record may lack something.
    pub incomplete: bool,
    /// Stated by every comment that is not pending.
    pub recorded_jobs: Option<usize>,
    /// The metadata line's counts.
    pub totals: Option<Counts>,
    pub comparison: Option<Comparison>,
    pub brand: Option<String>,
    /// `YYYY-MM-DD HH:MM:SS UTC`.
    pub recorded_at: Option<String>,
    /// The recorded jobs that are shown.
    pub jobs: Vec<StatedJob>,
    pub notices: Vec<Notice>,
    /// Unchanged jobs that are only counted.
    pub hidden_unchanged: HiddenJobs,
    /// Other jobs for which there was no room.
    pub hidden_others: HiddenJobs,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    pub chains: usize,
    pub destinations: usize,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Delta {
    pub added: usize,
    pub removed: usize,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Comparison {
    pub changed: bool,
    /// Seven digits.
    pub since: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StatedJob {
    pub workflow: String,
    pub job: String,
    pub run_url: Option<String>,
    pub delta: Option<Delta>,
    /// How many of its additions a cut may hide.
    pub hidden_additions: usize,
    /// The row says `no change`.
    pub unchanged: bool,
    /// The steps that the sentence names, each with the number of destinations it reached.
    pub steps: Vec<(String, usize)>,
    /// The sentence's `and K more`.
    pub more_steps: usize,
    /// The row's counts of the workload.
    pub counts: Option<Counts>,
    /// The lineage layout's count of processes.
    pub processes: Option<usize>,
    /// The seven digits of the commit that the fence compares with.
    pub baseline: Option<String>,
    /// The workload; in the lineage layout, every chain.
    pub tree: Tree,
    pub substrate: Tree,
    pub permalink: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tree {
    pub leaves: Vec<Leaf>,
    /// How many more the `rendered X of Y` line admits to.
    pub cut: usize,
}

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Leaf {
    pub path: Vec<String>,
    /// In lower case and no longer defanged.
    pub destination: String,
    pub tag: Option<Tag>,
    pub mark: Mark,
    /// The leaf's process is bold. A fence has no bold.
    pub bold: bool,
    /// The lineage layout's labels on the leaf's process.
    pub steps: Vec<String>,
    /// The lineage layout's secondary names.
    pub also_recorded: Vec<String>,
}

/// A line about a job, or a head, that the record does not cover in full.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Notice {
    pub workflow: String,
    /// Empty when no job ran.
    pub job: String,
    /// The line's words, such as `no longer run.`
    pub text: String,
    /// Set for a job with no record.
    pub state: Option<JobState>,
    /// Whether it makes the record incomplete.
    pub incomplete: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HiddenJobs {
    pub jobs: usize,
    pub recorded: usize,
    pub chains: usize,
    pub delta: Delta,
}

impl Tree {
    /// The leaves of the head's record.
    pub fn present(&self) -> impl Iterator<Item = &Leaf> + Clone {
        self.leaves.iter().filter(|leaf| leaf.mark != Mark::Removed)
    }

    pub fn marked(&self, mark: Mark) -> usize {
        self.leaves.iter().filter(|leaf| leaf.mark == mark).count()
    }
}
