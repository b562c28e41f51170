//! Everything that the fake knows.

use std::collections::BTreeMap;

use axum::body::Bytes;
use jiff::Timestamp;
use ring::digest;

use crate::{api::Served, auth::Accounts, faults::Faults, schemas::Schemas, webhooks::Outbox};

pub(crate) struct State {
    clock: Box<dyn Fn() -> Timestamp + Send>,
    last_id: u64,
    pub url: String,
    pub enterprise: bool,
    pub terse: bool,
    pub schemas: Option<&'static Schemas>,
    pub accounts: Accounts,
    pub people: crate::people::People,
    pub faults: Faults,
    pub outbox: Outbox,
    pub served: Vec<Served>,
    pub violations: Vec<String>,
    pub histories: crate::history::Histories,
    pub repos: BTreeMap<u64, Repo>,
    pub pulls: BTreeMap<u64, Pull>,
    pub runs: BTreeMap<u64, Run>,
    pub jobs: BTreeMap<u64, Job>,
    pub artifacts: BTreeMap<u64, Artifact>,
    pub comments: BTreeMap<u64, Comment>,
    pub check_runs: BTreeMap<u64, CheckRun>,
}

#[derive(Default)]
pub(crate) struct Repo {
    pub name: String,
    pub former_names: Vec<String>,
    pub fork: bool,
    pub branches: BTreeMap<String, String>,
    /// By branch and path.
    pub files: BTreeMap<(String, String), String>,
}

impl Repo {
    pub fn owner(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }
}

#[derive(Clone)]
pub(crate) struct Pull {
    pub id: u64,
    pub repo: u64,
    pub number: u64,
    pub head_repo: u64,
    pub head_ref: String,
    pub head_sha: String,
    pub base_sha: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub closed_at: Option<Timestamp>,
    pub merged_at: Option<Timestamp>,
}

#[derive(Clone)]
pub(crate) struct Run {
    pub repo: u64,
    pub head_repo: u64,
    pub workflow: String,
    pub event: &'static str,
    pub head_branch: String,
    /// Which only the runner is told.
    pub is_tag: bool,
    pub head_sha: String,
    /// The pull request that started it and its head then, which only the runner is told.
    pub trigger: Option<(u64, String)>,
    pub attempt: u32,
    pub status: &'static str,
    pub conclusion: Option<&'static str>,
    pub created_at: Timestamp,
    pub started_at: Timestamp,
}

impl Run {
    pub fn path(&self) -> String {
        let file = self.workflow.to_lowercase().replace(' ', "-");
        format!(".github/workflows/{file}.yml")
    }
}

#[derive(Clone)]
pub(crate) struct Job {
    pub run: u64,
    pub attempt: u32,
    pub key: String,
    pub matrix: Vec<(String, String)>,
    pub name: String,
    pub labels: Vec<String>,
    pub runner: Option<String>,
    pub status: &'static str,
    pub conclusion: Option<&'static str>,
    pub steps: Vec<String>,
    pub copied: bool,
    pub created_at: Timestamp,
    pub started_at: Timestamp,
    pub completed_at: Option<Timestamp>,
}

#[derive(Debug, Clone)]
pub struct Comment {
    pub id: u64,
    pub author: String,
    pub body: String,
    /// Every body that it has had, the present one last.
    pub history: Vec<String>,
    pub(crate) pull: u64,
    pub(crate) created_at: Timestamp,
}

#[derive(Debug, Clone, Default)]
pub struct CheckRun {
    pub id: u64,
    pub name: String,
    pub head_sha: String,
    pub status: String,
    pub conclusion: Option<String>,
    pub title: String,
    pub summary: String,
    pub details_url: String,
    pub author: &'static str,
}

impl State {
    pub fn new(clock: Box<dyn Fn() -> Timestamp + Send>) -> Self {
        Self {
            clock,
            // Past 32 bits, as GitHub's are.
            last_id: 30_000_000_000,
            url: "https://github.test".to_owned(),
            enterprise: false,
            terse: false,
            schemas: None,
            accounts: Accounts::default(),
            people: crate::people::People::default(),
            faults: Faults::default(),
            outbox: Outbox::default(),
            served: Vec::new(),
            violations: Vec::new(),
            histories: crate::history::Histories::new(),
            repos: BTreeMap::new(),
            pulls: BTreeMap::new(),
            runs: BTreeMap::new(),
            jobs: BTreeMap::new(),
            artifacts: BTreeMap::new(),
            comments: BTreeMap::new(),
            check_runs: BTreeMap::new(),
        }
    }

    pub fn now(&self) -> Timestamp {
        (self.clock)()
    }

    pub fn api_url(&self) -> String {
        let prefix = if self.enterprise { "/api/v3" } else { "" };
        format!("{}{prefix}", self.url)
    }

    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn next_sha(&mut self) -> String {
        let hash = digest::digest(&digest::SHA256, &self.next_id().to_be_bytes());
        hex::encode(&hash.as_ref()[..20])
    }

    pub fn add_comment(&mut self, pull: u64, author: &str, body: &str) -> u64 {
        let id = self.next_id();
        let comment = Comment {
            id,
            author: author.to_owned(),
            body: body.to_owned(),
            history: vec![body.to_owned()],
            pull,
            created_at: self.now(),
        };
        self.comments.insert(id, comment);
        self.announce_comment(id, "created", author);
        id
    }

    pub fn edit_comment(&mut self, id: u64, editor: &str, body: &str) {
        let comment = self.comments.get_mut(&id).expect("the comment exists");
        body.clone_into(&mut comment.body);
        comment.history.push(body.to_owned());
        self.announce_comment(id, "edited", editor);
    }

    pub fn delete_comment(&mut self, id: u64, editor: &str) {
        self.announce_comment(id, "deleted", editor);
        self.comments.remove(&id);
    }
}

pub(crate) struct Artifact {
    pub run: u64,
    pub name: String,
    pub zip: Bytes,
    pub created_at: Timestamp,
    pub has_expired: bool,
}
