//! The parts of GitHub's objects that Runprint reads. Statuses, conclusions and events
//! stay text, since GitHub adds values without notice.

use jiff::Timestamp;
use runprint_model::CommitSha;
use serde::{Deserialize, Deserializer, Serialize};

use crate::names::RepoName;

fn null_as_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Id {
    pub id: u64,
}

#[derive(Debug, Clone, Deserialize)]
#[non_exhaustive]
pub struct User {
    pub id: u64,
    pub login: String,
    #[serde(rename = "type", default)]
    kind: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Repo {
    pub id: u64,
    pub full_name: RepoName,
    /// Internal repositories too.
    #[serde(default)]
    pub private: bool,
}

#[derive(Debug, Clone, Deserialize)]
#[non_exhaustive]
pub struct PullRequest {
    pub number: u64,
    state: String,
    pub head: Branch,
    pub base: Branch,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub merged_at: Option<Timestamp>,
}

/// One side of a pull request.
#[derive(Debug, Clone, Deserialize)]
#[non_exhaustive]
pub struct Branch {
    #[serde(rename = "ref")]
    pub name: String,
    pub sha: CommitSha,
    /// `None` for a fork that was deleted.
    pub repo: Option<Repo>,
}

impl Branch {
    pub fn repo_id(&self) -> Option<u64> {
        self.repo.as_ref().map(|repo| repo.id)
    }
}

impl PullRequest {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    pub fn is_from_fork(&self) -> bool {
        self.head.repo_id() != self.base.repo_id()
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Run {
    pub id: u64,
    #[serde(default, deserialize_with = "null_as_default")]
    pub name: String,
    pub path: String,
    pub event: String,
    #[serde(default, deserialize_with = "null_as_default")]
    status: String,
    conclusion: Option<String>,
    pub head_sha: CommitSha,
    #[serde(default, deserialize_with = "null_as_default")]
    pub head_branch: String,
    pub repository: Repo,
    /// `None` for a fork that was deleted.
    pub head_repository: Option<Repo>,
    #[serde(rename = "run_attempt", default = "first")]
    pub attempt: u32,
    /// When the first attempt was made.
    pub created_at: Timestamp,
}

fn first() -> u32 {
    1
}

impl Run {
    /// GitHub calls a fork's run completed while it waits for a maintainer.
    pub fn needs_approval(&self) -> bool {
        self.status == "action_required" || self.conclusion.as_deref() == Some("action_required")
    }

    pub fn is_completed(&self) -> bool {
        self.status == "completed" && !self.needs_approval()
    }

    pub fn workflow_path(&self) -> &str {
        self.path.split('@').next().unwrap_or_default()
    }

    pub fn head_repository_id(&self) -> Option<u64> {
        self.head_repository.as_ref().map(|repo| repo.id)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WorkflowJob {
    pub id: u64,
    #[serde(rename = "run_attempt", default = "first")]
    pub attempt: u32,
    pub name: String,
    status: String,
    conclusion: Option<String>,
    #[serde(default, deserialize_with = "null_as_default")]
    pub labels: Vec<String>,
    /// Empty until a runner takes the job.
    #[serde(default, deserialize_with = "null_as_default")]
    pub runner_name: String,
    /// Filled in even before the job starts.
    pub started_at: Option<Timestamp>,
    pub completed_at: Option<Timestamp>,
    #[serde(default, deserialize_with = "null_as_default")]
    pub steps: Vec<Step>,
}

impl WorkflowJob {
    pub fn is_completed(&self) -> bool {
        self.status == "completed"
    }

    pub fn was_cancelled(&self) -> bool {
        matches!(self.conclusion.as_deref(), Some("cancelled" | "timed_out"))
    }

    /// Skipped, or cancelled before any runner took it.
    pub fn never_ran(&self) -> bool {
        let idle = self.runner_name.is_empty() && self.steps.is_empty();
        self.is_completed() && (idle || self.conclusion.as_deref() == Some("skipped"))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    pub name: String,
    conclusion: Option<String>,
}

impl Step {
    pub fn was_skipped(&self) -> bool {
        self.conclusion.as_deref() == Some("skipped")
    }
}

#[derive(Debug, Clone, Deserialize)]
#[non_exhaustive]
pub struct Comment {
    pub id: u64,
    #[serde(default, deserialize_with = "null_as_default")]
    pub body: String,
    user: Option<User>,
    performed_via_github_app: Option<Id>,
}

/// Whose comments are Runprint's own.
#[derive(Debug, Clone)]
pub enum Author {
    App(u64),
    User(User),
    Workflow,
}

impl Author {
    pub fn wrote(&self, comment: &Comment) -> bool {
        let (user, app) = (comment.user.as_ref(), &comment.performed_via_github_app);
        match self {
            // A person who signed in through the App also writes "via" it.
            Self::App(id) => {
                app.as_ref().is_some_and(|app| app.id == *id)
                    && user.is_some_and(|user| user.kind == "Bot")
            }
            Self::Workflow => {
                user.is_some_and(|it| it.login == "github-actions[bot]" && it.kind == "Bot")
            }
            Self::User(own) => user.is_some_and(|user| user.id == own.id),
        }
    }
}
