//! What people do to repositories and pull requests.

use std::{
    thread,
    time::{Duration, Instant},
};

use crate::{
    CheckRun, Comment, FakeGitHub, Run,
    state::{self, Pull, Repo},
};

/// The default branch, and the base of every pull request.
pub(crate) const MAIN: &str = "main";
pub(crate) const PERSON: &str = "developer";
const PATIENCE: Duration = Duration::from_mins(1);

#[derive(Clone)]
pub struct Repository {
    pub(crate) github: FakeGitHub,
    id: u64,
}

#[derive(Clone)]
pub struct PullRequest {
    github: FakeGitHub,
    id: u64,
}

impl FakeGitHub {
    /// Makes the repository `owner/name`, with one commit on `main`.
    pub fn repository(&self, name: &str) -> Repository {
        let mut state = self.state();
        let (id, sha) = (state.next_id(), state.next_sha());
        let repo = Repo {
            name: name.to_owned(),
            branches: [(MAIN.to_owned(), sha)].into(),
            ..Repo::default()
        };
        state.repos.insert(id, repo);
        let github = self.clone();
        Repository { github, id }
    }
}

impl Repository {
    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn rename(&self, name: &str) {
        self.change(|repo| {
            let former = std::mem::replace(&mut repo.name, name.to_owned());
            repo.former_names.push(former);
        });
    }

    pub fn write_file(&self, branch: &str, path: &str, text: &str) {
        let place = (branch.to_owned(), path.to_owned());
        self.change(|repo| repo.files.insert(place, text.to_owned()));
    }

    /// Pushes a commit to `main`, and returns its id.
    pub fn push(&self) -> String {
        let sha = self.github.state().next_sha();
        self.change(|repo| repo.branches.insert(MAIN.to_owned(), sha.clone()));
        sha
    }

    /// Starts a `push` run for the tip of `main`.
    pub fn start_run(&self, workflow: &str) -> Run {
        Run::start(&self.github, self.new_run(workflow))
    }

    /// Starts one for another event, or for a ref such as `refs/tags/v1`, at the tip of `main`.
    pub fn start_run_on(&self, event: &'static str, git_ref: &str, workflow: &str) -> Run {
        let tag = git_ref.strip_prefix("refs/tags/");
        let run = state::Run {
            event,
            head_branch: tag.unwrap_or(git_ref).to_owned(),
            is_tag: tag.is_some(),
            ..self.new_run(workflow)
        };
        Run::start(&self.github, run)
    }

    pub fn open_pull_request(&self, branch: &str) -> PullRequest {
        self.open(self.id, branch)
    }

    /// Opens one from `owner`'s fork.
    pub fn open_fork_pull_request(&self, owner: &str, branch: &str) -> PullRequest {
        let fork = self.github.repository(&format!("{owner}/fork"));
        fork.change(|repo| repo.fork = true);
        self.open(fork.id, branch)
    }

    fn open(&self, head_repo: u64, branch: &str) -> PullRequest {
        let mut state = self.github.state();
        let id = state.next_id();
        let earlier = state.pulls.values().filter(|pull| pull.repo == self.id);
        let pull = Pull {
            id,
            repo: self.id,
            number: earlier.count() as u64 + 1,
            head_repo,
            head_ref: branch.to_owned(),
            head_sha: state.next_sha(),
            base_sha: state.repos[&self.id].branches[MAIN].clone(),
            created_at: state.now(),
            updated_at: state.now(),
            closed_at: None,
            merged_at: None,
        };
        state.pulls.insert(id, pull.clone());
        state.announce_pull(&pull, "opened");
        let github = self.github.clone();
        PullRequest { github, id }
    }

    fn new_run(&self, workflow: &str) -> state::Run {
        let state = self.github.state();
        state::Run {
            repo: self.id,
            head_repo: self.id,
            workflow: workflow.to_owned(),
            event: "push",
            head_branch: MAIN.to_owned(),
            is_tag: false,
            head_sha: state.repos[&self.id].branches[MAIN].clone(),
            trigger: None,
            attempt: 1,
            status: "queued",
            conclusion: None,
            created_at: state.now(),
            started_at: state.now(),
        }
    }

    fn change<T>(&self, change: impl FnOnce(&mut Repo) -> T) -> T {
        change(self.github.state().repos.get_mut(&self.id).expect("exists"))
    }
}

impl PullRequest {
    pub fn number(&self) -> u64 {
        self.get().number
    }

    pub fn head(&self) -> String {
        self.get().head_sha
    }

    /// Pushes a new head, and returns its id.
    pub fn push(&self) -> String {
        let sha = self.github.state().next_sha();
        self.force_push(&sha);
        sha
    }

    /// Moves the head to any commit, an earlier head included.
    pub fn force_push(&self, sha: &str) {
        let base = self.repository().change(|repo| repo.branches[MAIN].clone());
        self.change("synchronize", |pull| {
            sha.clone_into(&mut pull.head_sha);
            pull.base_sha = base;
        });
    }

    pub fn close(&self) {
        self.change("closed", |pull| pull.closed_at = Some(pull.updated_at));
    }

    pub fn reopen(&self) {
        self.change("reopened", |pull| pull.closed_at = None);
    }

    pub fn merge(&self) {
        self.repository().push();
        self.change("closed", |pull| {
            pull.closed_at = Some(pull.updated_at);
            pull.merged_at = pull.closed_at;
        });
    }

    /// Starts a `pull_request` run for the head.
    pub fn start_run(&self, workflow: &str) -> Run {
        self.start_run_on("pull_request", workflow)
    }

    /// Starts a run for `pull_request`, `push` or `pull_request_target`. The last is
    /// listed under the base branch's tip, as some report of the real one.
    pub fn start_run_on(&self, event: &'static str, workflow: &str) -> Run {
        let pull = self.get();
        let mut run = self.repository().new_run(workflow);
        run.event = event;
        run.trigger = (event != "push").then(|| (pull.number, pull.head_sha.clone()));
        if event != "pull_request_target" {
            run.head_repo = pull.head_repo;
            run.head_branch = pull.head_ref;
            run.head_sha = pull.head_sha;
        }
        Run::start(&self.github, run)
    }

    pub fn comments(&self) -> Vec<Comment> {
        let state = self.github.state();
        let comments = state.comments.values();
        let here = comments.filter(|comment| comment.pull == self.id);
        here.cloned().collect()
    }

    /// Blocks until a comment's body is as wanted. Panics after a minute.
    pub fn wait_for_comment(&self, wanted: impl Fn(&str) -> bool) -> Comment {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let comments = self.comments();
            if let Some(comment) = comments.iter().find(|comment| wanted(&comment.body)) {
                return comment.clone();
            }
            assert!(Instant::now() < deadline, "not among {comments:#?}");
            thread::sleep(Duration::from_millis(10));
        }
    }

    pub fn comment_as(&self, login: &str, body: &str) -> u64 {
        self.github.state().add_comment(self.id, login, body)
    }

    /// Edits a comment as a person with write access.
    pub fn edit_comment(&self, id: u64, body: &str) {
        self.github.state().edit_comment(id, PERSON, body);
    }

    pub fn delete_comment(&self, id: u64) {
        self.github.state().delete_comment(id, PERSON);
    }

    /// The head's check runs, oldest first.
    pub fn check_runs(&self) -> Vec<CheckRun> {
        let head = self.head();
        let state = self.github.state();
        let checks = state.check_runs.values();
        let here = checks.filter(|check| check.head_sha == head);
        here.cloned().collect()
    }

    /// Presses "Re-run" on the head's latest check run.
    pub fn rerun_check(&self) {
        let (check, repo) = (
            self.check_runs().pop().expect("a check run"),
            self.get().repo,
        );
        self.github.state().announce_recheck(check.id, repo);
    }

    /// Keeps the pull request as it is now, for [`FakeGitHub::serve_stale_pull_request`].
    pub fn snapshot(&self) {
        let pull = self.get();
        self.github.state().faults.snapshot = Some(pull);
    }

    pub fn repository(&self) -> Repository {
        let (github, id) = (self.github.clone(), self.get().repo);
        Repository { github, id }
    }

    fn get(&self) -> Pull {
        self.github.state().pulls[&self.id].clone()
    }

    fn change(&self, action: &str, change: impl FnOnce(&mut Pull)) {
        let before = self.get();
        let mut state = self.github.state();
        let mut pull = before.clone();
        pull.updated_at = state.now();
        change(&mut pull);
        state.pulls.insert(self.id, pull);
        state.announce_pull(&before, action);
    }
}
