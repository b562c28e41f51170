//! Repositories whose commits, diffs and files come from git itself.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use axum::{body::Bytes, http::Request};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    FakeGitHub, PullRequest, Repository,
    api::{Call, Reply, header},
    auth::Caller,
    repository::MAIN,
    routes::{Access, Route, find_pull},
    state::{Pull, State},
};

const PERSONAL: &str = "github_pat_";
const CONTENT_LIMIT: usize = 1 << 20;

/// A clone that stands for both the developer's and GitHub's.
#[derive(Clone)]
pub struct History {
    repository: Repository,
    folder: Arc<TempDir>,
}

pub(crate) type Histories = HashMap<u64, Served>;

pub(crate) struct Served {
    folder: Arc<TempDir>,
    most_files: usize,
    most_patch_lines: usize,
}

fn git(folder: &Path, arguments: &[&str]) -> Result<Vec<u8>, String> {
    let output = Command::new("git")
        .args([
            "-c",
            "user.name=Developer",
            "-c",
            "user.email=developer@example.org",
        ])
        .arg("--literal-pathspecs")
        .args(arguments)
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_CONFIG_NOSYSTEM", "1")
        // So that the same history has the same commits whenever it is made.
        .envs(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|it| (it, "2026-08-01T12:00:00Z")))
        .current_dir(folder)
        .output()
        .expect("run git");
    if output.status.success() {
        return Ok(output.stdout);
    }
    Err(format!(
        "git {arguments:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    ))
}

fn git_text(folder: &Path, arguments: &[&str]) -> String {
    let output = git(folder, arguments).unwrap_or_else(|error| panic!("{error}"));
    String::from_utf8_lossy(&output).into_owned()
}

impl FakeGitHub {
    /// A person's own token, which reads the pull requests and code that they can.
    pub fn personal_token(&self, login: &str) -> String {
        let mut state = self.state();
        let token = format!("{PERSONAL}{}", state.next_sha());
        state.people.tokens.insert(token.clone(), login.to_owned());
        token
    }
}

impl Repository {
    /// Gives the repository an empty git history, with `main` checked out.
    pub fn with_history(&self) -> History {
        let folder = Arc::new(TempDir::new().expect("make a folder"));
        git_text(
            folder.path(),
            &["init", "--quiet", "--initial-branch", MAIN],
        );
        let served = Served {
            folder: Arc::clone(&folder),
            most_files: 3000,
            most_patch_lines: 20_000,
        };
        self.github.state().histories.insert(self.id(), served);
        History {
            repository: self.clone(),
            folder,
        }
    }
}

impl History {
    pub fn path(&self) -> PathBuf {
        self.folder.path().to_owned()
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        git_text(self.folder.path(), arguments)
            .trim_end()
            .to_owned()
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path().join(path);
        fs::create_dir_all(path.parent().expect("a folder")).expect("make the folder");
        fs::write(path, content).expect("write the file");
    }

    /// Replaces text that the file must have.
    pub fn edit(&self, path: &str, old: &str, new: &str) {
        let text = fs::read_to_string(self.path().join(path)).expect("read the file");
        assert!(text.contains(old), "{path} lacks {old:?}");
        self.write(path, text.replacen(old, new, 1));
    }

    /// Commits everything on the branch that is checked out. On `main`, that is pushed too.
    pub fn commit(&self, message: &str) -> String {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--message", message]);
        let main = self.git(&["rev-parse", MAIN]);
        let mut state = self.repository.github.state();
        let repo = state.repos.get_mut(&self.repository.id()).expect("exists");
        repo.branches.insert(MAIN.to_owned(), main);
        drop(state);
        self.git(&["rev-parse", "HEAD"])
    }

    /// Opens one from the branch that is checked out.
    pub fn open_pull_request(&self, title: &str) -> PullRequest {
        let pull = self.repository.open_pull_request(title);
        self.push(&pull);
        pull
    }

    /// Makes the commit that is checked out the pull request's head.
    pub fn push(&self, pull: &PullRequest) {
        pull.force_push(&self.git(&["rev-parse", "HEAD"]));
    }

    /// Lowers GitHub's limits for a list of files and for one file's patch.
    pub fn limit_diffs(&self, files: usize, patch_lines: usize) {
        let histories = &mut self.repository.github.state().histories;
        let served = histories.get_mut(&self.repository.id()).expect("exists");
        (served.most_files, served.most_patch_lines) = (files, patch_lines);
    }
}

/// One line of `git diff --raw`.
struct Change {
    status: &'static str,
    blob: String,
    /// One, or the old and the new.
    paths: Vec<String>,
}

impl Served {
    /// None if the commits are gone.
    fn changes(&self, pull: &Pull) -> Vec<Change> {
        let range = format!("{}...{}", pull.base_sha, pull.head_sha);
        let raw = git(
            self.folder.path(),
            &["diff", "--raw", "-z", "-M", "--no-abbrev", &range],
        );
        let raw = String::from_utf8(raw.unwrap_or_default()).expect("paths are text");
        let (mut fields, mut changes) = (raw.split_terminator('\0'), Vec::new());
        while let Some(line) = fields.next() {
            let words: Vec<_> = line.split(' ').collect();
            let (status, blob, paths) = match &words[4][..1] {
                "A" => ("added", words[3], 1),
                "D" => ("removed", words[2], 1),
                "R" => ("renamed", words[3], 2),
                _ => ("modified", words[3], 1),
            };
            let paths = fields.by_ref().take(paths).map(str::to_owned).collect();
            changes.push(Change {
                status,
                blob: blob.to_owned(),
                paths,
            });
        }
        changes
    }

    fn entry(&self, pull: &Pull, change: &Change, link: &str) -> Value {
        let range = format!("{}...{}", pull.base_sha, pull.head_sha);
        let mut arguments = vec!["diff", "-M", &range, "--"];
        arguments.extend(change.paths.iter().map(String::as_str));
        let text = git_text(self.folder.path(), &arguments);
        let hunks = text.find("\n@@ ").map(|at| &text[at + 1..text.len() - 1]);
        let lines = || hunks.into_iter().flat_map(|hunks| hunks.split('\n'));
        let count = |sign| lines().filter(|line| line.starts_with(sign)).count();
        let mut entry = json!({
            "sha": change.blob, "filename": change.paths.last(), "status": change.status,
            "additions": count('+'), "deletions": count('-'), "changes": count('+') + count('-'),
            "blob_url": link, "raw_url": link, "contents_url": link,
        });
        if let [previous, _] = &change.paths[..] {
            entry["previous_filename"] = json!(previous);
        }
        if let Some(hunks) = hunks.filter(|_| lines().count() <= self.most_patch_lines) {
            entry["patch"] = json!(hunks);
        }
        entry
    }
}

impl State {
    /// Whether a personal token opens this route.
    pub(crate) fn lets_person_read(
        &self,
        request: &Request<Bytes>,
        route: &Route,
        call: &Call,
    ) -> bool {
        let is_personal = header(request, "authorization").is_some_and(|it| it.contains(PERSONAL));
        matches!(
            route.access,
            Access::Needs("pull_requests" | "contents", "read")
        ) && matches!(&call.caller, Caller::Person(login) if is_personal && self.people.can_read(call.repo, login))
    }

    /// The pull request with the count that only a single one has.
    pub(crate) fn pull_with_count(&self, pull: &Pull) -> Value {
        let mut object = self.pull(pull);
        if let Some(served) = self.histories.get(&pull.repo) {
            object["changed_files"] = json!(served.changes(pull).len());
        }
        object
    }

    /// `None` unless the request names a commit of a git history.
    pub(crate) fn committed_file(&self, call: &Call) -> Option<Reply> {
        let served = self.histories.get(&call.repo)?;
        let commit = call.query.get("ref").filter(|it| it.len() == 40)?;
        let encoded = call
            .subject
            .replace('+', "%2B")
            .replace('=', "%3D")
            .replace('&', "%26");
        let path = crate::api::form(encoded.as_bytes()).into_keys().next()?;
        let object = format!("{commit}:{path}");
        let Ok(content) = git(served.folder.path(), &["cat-file", "blob", &object]) else {
            return Some(Reply::not_found());
        };
        let is_sent = content.len() <= CONTENT_LIMIT;
        let mut file = self.file(&path, "");
        file["size"] = json!(content.len());
        file["encoding"] = json!(if is_sent { "base64" } else { "none" });
        if is_sent {
            file["content"] = json!(base64::Engine::encode(
                &base64::prelude::BASE64_STANDARD,
                content
            ));
        }
        Some(Reply::json(200, file))
    }
}

pub(crate) fn list_files(state: &mut State, call: &Call) -> Reply {
    let Some(pull) = find_pull(state, call) else {
        return Reply::not_found();
    };
    let Some(served) = state.histories.get(&call.repo) else {
        return Reply::json(200, json!([]));
    };
    let mut changes = served.changes(pull);
    changes.truncate(served.most_files);
    state.page(call, None, &changes, |change| {
        served.entry(pull, change, &state.url)
    })
}
