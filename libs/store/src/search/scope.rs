//! What a list or a search is about, and what it answers with.

use runprint_model::search::Criteria;

use super::cursor::Cursor;
use crate::RepoId;

/// Which jobs a query is about.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    pub repositories: Repositories,
    /// Only jobs whose identity GitHub has confirmed.
    pub confirmed_only: bool,
    /// Only jobs that ended at or after this time.
    pub since_ms: Option<i64>,
    /// Only jobs that began before this time.
    pub until_ms: Option<i64>,
}

#[derive(Debug, Clone, Default)]
pub enum Repositories {
    #[default]
    All,
    /// By the name that each job ran under, in any letter case.
    Named(Vec<String>),
    /// No imported profile is in these.
    Ids(Vec<RepoId>),
}

/// Conditions on what a job's agent reported. Names match in any letter case.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    /// A commit id, or its beginning.
    pub commit: Option<String>,
    pub pull_request: Option<u64>,
    pub run_id: Option<u64>,
    /// Its display name, or its file's name or path.
    pub workflow: Option<String>,
    /// Its YAML key or display name.
    pub job: Option<String>,
    pub matching: Option<Criteria>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// `None` on the last page. It tells nothing that the last item does not.
    pub next: Option<Cursor>,
}
