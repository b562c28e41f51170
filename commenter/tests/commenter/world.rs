//! Commenters, a store and the fake GitHub on paused time, with no sockets.

use std::{cell::Cell, io, sync::mpsc, time::Duration};

use axum::{
    body::Bytes,
    http::{Request, Response},
};
use runprint_commenter::{Commenter, Settings};
use runprint_fake_github::{FakeGitHub, Job, PullRequest, Repository, Run, TOKEN};
use runprint_github::{Client, Clock, Credentials, Endpoints, Transport, webhook::Secret};
use runprint_model::{
    AgentName, JobId, ProfileId, Timestamp,
    v1::{self, Profile, Review},
};
use runprint_store::{DatabaseUrl, RepoId, Store};

pub const SECRET: &str = "made up";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Shown {
    NoComment,
    Pending,
    Recorded,
    Incomplete,
    /// The comment is about another commit than the head.
    Stale,
}

#[allow(clippy::struct_excessive_bools, reason = "independent switches")]
pub struct Setup {
    pub webhooks: bool,
    pub plain_token: bool,
    pub enterprise: bool,
    pub schemas: bool,
    pub database: Option<DatabaseUrl>,
    pub settings: fn(&mut Settings),
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            webhooks: true,
            plain_token: false,
            enterprise: false,
            schemas: true,
            database: None,
            settings: |_| {},
        }
    }
}

pub struct World {
    pub github: FakeGitHub,
    pub repo: Repository,
    pub store: Store,
    pub clock: Clock,
    /// They take turns.
    pub replicas: [Commenter; 2],
    turn: Cell<usize>,
    _clock_held: mpsc::Sender<()>,
}

pub fn contract(settings: &mut Settings) {
    settings.comment.layout = runprint_render::Layout::Contract;
}

pub struct Direct(pub FakeGitHub);

#[async_trait::async_trait]
impl Transport for Direct {
    async fn exchange(&self, request: Request<Bytes>) -> io::Result<Response<Bytes>> {
        Ok(self.0.handle(&request))
    }
}

pub fn install_app(github: &FakeGitHub) -> Credentials {
    let app = github.register_app(&[
        ("actions", "read"),
        ("checks", "write"),
        ("contents", "read"),
        ("pull_requests", "write"),
    ]);
    Credentials::app(app.id, app.private_key.as_bytes()).unwrap()
}

impl World {
    pub async fn new() -> Self {
        Self::with(Setup::default()).await
    }

    pub async fn without_webhooks() -> Self {
        let setup = Setup {
            webhooks: false,
            ..Setup::default()
        };
        Self::with(setup).await
    }

    /// Its comment compares with the previous push.
    pub async fn with_contract() -> Self {
        Self::with_settings(contract).await
    }

    pub async fn with_settings(settings: fn(&mut Settings)) -> Self {
        let setup = Setup {
            settings,
            ..Setup::default()
        };
        Self::with(setup).await
    }

    pub async fn with(setup: Setup) -> Self {
        // While a blocking task lives, tokio does not move a paused clock by itself, as it
        // otherwise would whenever the database is at work.
        let (clock_held, released) = mpsc::channel::<()>();
        tokio::task::spawn_blocking(move || released.recv());
        let clock = Clock::starting_at("2026-01-01T00:00:00Z".parse().unwrap());
        let mut github = FakeGitHub::with_clock(move || clock.now());
        github = if setup.schemas {
            github.checking_schemas()
        } else {
            github.terse()
        };
        if setup.enterprise {
            github = github.enterprise();
        }
        if setup.webhooks {
            github.sign_webhooks(SECRET);
        }
        github.install_app("acme");
        let store = match &setup.database {
            Some(url) => Store::open(url).await.unwrap(),
            None => Store::in_memory().await.unwrap(),
        };
        let replica = |_| {
            let endpoints = Endpoints::new(None, Some(&github.api_url())).unwrap();
            let credentials = if setup.plain_token {
                Credentials::token(TOKEN).unwrap()
            } else {
                install_app(&github)
            };
            let client = Client::new(endpoints, credentials, Direct(github.clone()));
            let client = client.with_clock(clock).with_retry_pause(Duration::ZERO);
            let mut settings = Settings::default();
            (setup.settings)(&mut settings);
            Commenter::new(store.clone(), client, settings)
        };
        Self {
            replicas: std::array::from_fn(replica),
            repo: github.repository("acme/shop"),
            github,
            store,
            clock,
            turn: Cell::new(0),
            _clock_held: clock_held,
        }
    }

    /// Lets the commenters work for so many seconds.
    pub async fn pass(&self, seconds: u64) {
        let end = self.clock.now() + Duration::from_secs(seconds);
        let secret = Secret::new(SECRET).unwrap();
        loop {
            for delivery in self.github.take_deliveries() {
                let request = delivery.request("/");
                let received =
                    self.replica()
                        .receive_webhook(&secret, request.headers(), request.body());
                assert_eq!(received.await.0, 202);
            }
            let due = self.replica().step().await.unwrap();
            let now = self.clock.now();
            if due.is_some_and(|due| due <= now) {
                continue;
            }
            if now >= end {
                return;
            }
            let next = due.unwrap_or(end).min(end);
            tokio::time::advance(next.duration_since(now).unsigned_abs()).await;
        }
    }

    fn replica(&self) -> &Commenter {
        self.turn.set((self.turn.get() + 1) % self.replicas.len());
        &self.replicas[self.turn.get()]
    }

    /// Starts the job on a runner whose agent says so.
    pub async fn start(&self, job: Job) -> Job {
        let runner = format!("vm-{}", job.id());
        let job = job.start(&runner);
        announce(&self.store, &job).await;
        job
    }

    /// The job's agent reports that it reached these hosts.
    pub async fn seal(&self, job: &Job, hosts: &[&str]) {
        self.put(&profile(job, hosts)).await;
    }

    pub async fn put(&self, profile: &Profile) {
        self.store.put_profile(profile).await.unwrap();
    }

    pub async fn finish(&self, job: &Job, hosts: &[&str]) {
        self.seal(job, hosts).await;
        job.complete(&["Install"]);
    }

    /// Runs the job for two seconds, with an agent.
    pub async fn record(&self, job: Job, hosts: &[&str]) -> Job {
        let job = self.start(job).await;
        self.pass(2).await;
        self.finish(&job, hosts).await;
        job
    }

    /// Records the one job `build`, completes the run and lets five seconds pass.
    pub async fn build(&self, run: &Run, hosts: &[&str]) -> Job {
        let job = self.record(run.job("build"), hosts).await;
        run.complete();
        self.pass(5).await;
        job
    }

    /// A pull request whose one run has landed.
    pub async fn landed_pull(&self, hosts: &[&str]) -> PullRequest {
        let pull = self.repo.open_pull_request("bump");
        self.build(&pull.start_run("CI"), hosts).await;
        assert_eq!(shown(&pull), Shown::Recorded);
        pull
    }

    pub fn repo_id(&self) -> RepoId {
        RepoId {
            host: "github.test".to_owned(),
            id: self.repo.id(),
        }
    }

    pub async fn review(&self, pull: &PullRequest, head: &str) -> Review {
        let (repo, head) = (self.repo_id(), head.parse().unwrap());
        let review = self.store.review(&repo, pull.number(), &head).await;
        review.unwrap().expect("a stored review")
    }

    pub fn writes(&self) -> usize {
        let requests = self.github.requests();
        requests.iter().filter(|served| served.is_write).count()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.github.violations(), [""; 0]);
        }
    }
}

pub async fn announce(store: &Store, job: &Job) {
    let (agent, run) = (agent("agent"), job.identity());
    let stored = store.put_job(profile_id("agent", job), &agent, &run).await;
    stored.unwrap();
}

fn agent(name: &str) -> AgentName {
    name.parse().unwrap()
}

pub fn profile_id(agent_name: &str, job: &Job) -> ProfileId {
    let id = JobId::from(u128::from(job.id()).to_be_bytes());
    ProfileId::derive(&agent(agent_name), id)
}

/// A complete profile in which the step `Install` reached these hosts.
pub fn profile(job: &Job, hosts: &[&str]) -> Profile {
    let association = |(host, flow_id): (&&str, u32)| v1::Association {
        flow_id,
        lineage: Some(v1::Lineage {
            ancestry: ["Runner.Worker", "bash", "node"].map(String::from).into(),
            attributed: 2,
            recorded: true,
            step: 1,
            ..v1::Lineage::default()
        }),
        remote_address: "198.51.100.7".to_owned(),
        protocol: "TCP".to_owned(),
        remote_ports: vec![443],
        remote_names: vec![v1::RemoteName {
            name: (*host).to_owned(),
            source: v1::NameSource::ProcessLookup.into(),
        }],
        scope: v1::Scope::Workload.into(),
        ..v1::Association::default()
    };
    Profile {
        id: profile_id("agent", job).to_string(),
        run: Some(job.identity()),
        recorder: Some(v1::Recorder {
            agent: "agent".to_owned(),
            ..v1::Recorder::default()
        }),
        ended_at: Some(Timestamp::date(2026, 1, 1).unwrap()),
        capture: Some(v1::Capture {
            complete: true,
            ..v1::Capture::default()
        }),
        steps: vec![v1::Step {
            id: 1,
            number: 1,
            name: "Install".to_owned(),
            ..v1::Step::default()
        }],
        associations: hosts.iter().zip(1..).map(association).collect(),
        ..Profile::default()
    }
}

/// The same with its end never seen, as the profiler seals a job whose agent fell silent.
pub fn cut_short(mut profile: Profile) -> Profile {
    let gap = v1::Gap {
        kind: v1::GapKind::EndNotSeen.into(),
        count: 1,
        detail: String::new(),
    };
    profile.capture = Some(v1::Capture {
        gaps: vec![gap],
        ..v1::Capture::default()
    });
    profile
}

/// Runprint's comment, of which there must not be two.
pub fn own_comment(pull: &PullRequest) -> Option<runprint_fake_github::Comment> {
    let mut comments = pull.comments();
    comments.retain(|comment| {
        matches!(
            &*comment.author,
            "runprint[bot]" | "operator" | "github-actions[bot]"
        )
    });
    assert!(comments.len() < 2, "{comments:#?}");
    comments.pop()
}

pub fn body(pull: &PullRequest) -> String {
    own_comment(pull).expect("a comment").body
}

pub fn shown(pull: &PullRequest) -> Shown {
    own_comment(pull).map_or(Shown::NoComment, |it| shown_in(&it.body, &pull.head()))
}

pub fn shown_in(body: &str, head: &str) -> Shown {
    if body.contains(&format!("recording for jobs triggered by `{}`", &head[..7])) {
        Shown::Pending
    } else if body.contains(&format!("<!-- garnet:commit {head} -->")) {
        Shown::Recorded
    } else if body.contains(&format!("<!-- runprint:incomplete {head} -->")) {
        Shown::Incomplete
    } else {
        Shown::Stale
    }
}

/// The hosts on the comment's lines that start with `sign`.
pub fn marked(pull: &PullRequest, sign: char) -> Vec<String> {
    let body = body(pull);
    let lines = body.lines().filter(|line| line.starts_with(sign));
    let hosts = lines.filter_map(|line| line.split_once("→ "));
    hosts.map(|(_, host)| host.replace("[.]", ".")).collect()
}

/// Asserts that one line of the comment has all these parts.
#[track_caller]
pub fn assert_line(pull: &PullRequest, parts: &[&str]) {
    let body = body(pull);
    let fits = |line: &str| parts.iter().all(|part| line.contains(part));
    assert!(body.lines().any(fits), "no line has {parts:?} in\n{body}");
}
