//! The service, its store, and a GitHub with the repository `acme/shop`.

use std::{cell::Cell, fs};

use runprint_fake_github::{FakeGitHub, Job, PullRequest, Repository, Server};
use runprint_model::v1::{Profile, Run, Standing};
use runprint_rig::tools::Daemon;
use runprint_store::{DatabaseUrl, Store};

use super::samples;
use crate::services::harness::{self, Host, eventually};

pub const SITE: &str = "http://127.0.0.1:7412";

pub struct World {
    pub host: Host,
    pub github: FakeGitHub,
    pub repo: Repository,
    pub store: Store,
    jobs: Cell<u8>,
    _server: Server,
}

/// Routes of reports.
pub struct Bump {
    pub pull: PullRequest,
    pub before: String,
    /// As the comment has it.
    pub after: String,
}

pub fn twin(report: &str) -> String {
    format!("/api{report}")
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let logs = (0..).map_while(|n| {
                fs::read_to_string(self.host.folder.path().join(format!("{n}.log"))).ok()
            });
            eprintln!("{}", logs.collect::<String>());
        }
    }
}

impl World {
    pub async fn new() -> Self {
        Self::with(FakeGitHub::new()).await
    }

    pub async fn with(github: FakeGitHub) -> Self {
        let host = Host::new();
        // To a browser, another site than ours.
        let server = github.listen("127.0.0.2:0");
        let permissions = [
            ("actions", "read"),
            ("metadata", "read"),
            ("pull_requests", "write"),
        ];
        let app = github.register_app(&permissions);
        github.install_app("acme");
        let (folder, (client, secret)) = (host.folder.path(), github.oauth_client());
        fs::write(folder.join("key"), app.private_key).unwrap();
        fs::write(folder.join("secret"), format!("{secret}\n")).unwrap();
        let settings = format!(
            "github-api-url = '{}'\ngithub-app-id = {}\ngithub-app-key-file = 'key'\n\
             github-client-id = '{client}'\ngithub-client-secret-file = 'secret'\n\
             public-url = '{SITE}'\naccess-cache = '0s'\ndata-dir = 'data'\n\
             agent-token-file = 'token'\nsettle-wait = '0s'\nrecheck-interval = '50ms'\n",
            github.api_url(),
            app.id
        );
        fs::write(folder.join("all.toml"), settings).unwrap();
        fs::create_dir(folder.join("data")).unwrap();
        let store = Store::open(&DatabaseUrl::sqlite(&folder.join("data/store.db"))).await;
        Self {
            repo: github.repository("acme/shop"),
            store: store.unwrap(),
            jobs: Cell::new(0),
            _server: server,
            host,
            github,
        }
    }

    pub fn start(&self, line: &str) -> Daemon {
        self.host.start(&format!("{line} --config all.toml"))
    }

    pub fn reader_token(&self, rest: &str) -> String {
        let line = format!("token create --data-dir data --role reader {rest}");
        self.host.succeed(&line)
    }

    /// Stores a profile on its agent's word, and returns its report's route.
    pub async fn claim(&self, run: Run, mut profile: Profile) -> String {
        let id = harness::id(self.jobs.replace(self.jobs.get() + 1));
        let route = format!("/public/runs/{}?profile={id}", run.run_id);
        // Each job runs an hour after the one before it.
        samples::delay(&mut profile, i64::from(self.jobs.get()) * 3600);
        (profile.id, profile.run) = (id.to_string(), Some(run));
        self.store.put_profile(&profile).await.unwrap();
        route
    }

    /// Runs the job, and waits until GitHub has confirmed it and, with no pull request, it is compared.
    pub async fn record(&self, job: Job, profile: Profile) -> String {
        let job = job.start("vm-1");
        job.complete(&[]);
        let route = self.claim(job.identity(), profile).await;
        self.until(&route, Standing::Confirmed).await;
        if job.identity().pull_request == 0 {
            let id = route.rsplit('=').next().unwrap().parse().unwrap();
            eventually("its comparison", async || {
                self.store.judgement(id).await.unwrap()
            })
            .await;
        }
        route
    }

    pub async fn until(&self, route: &str, standing: Standing) {
        let id = route.rsplit('=').next().unwrap().parse().unwrap();
        eventually("GitHub's word", async || {
            let found = self.store.confirmation(id).await.unwrap()?;
            (found.standing() == standing).then_some(())
        })
        .await;
    }

    /// A push to `main` with one job.
    pub async fn push(&self, repo: &Repository, profile: Profile) -> String {
        repo.push();
        let run = repo.start_run("CI");
        let route = self.record(run.job("build"), profile).await;
        run.complete();
        route
    }

    /// Runs `build` and `lint` on the pull request's head, and returns the comment's link to `build`.
    pub async fn review(&self, pull: &PullRequest, build: Profile) -> String {
        let run = pull.start_run("CI");
        let macos = run.job("test-macos").runs_on(&["macos"]).start("mac-1");
        macos.complete(&[]);
        self.record(run.job("lint"), samples::quiet()).await;
        let route = self.record(run.job("build"), build).await;
        run.complete();
        let is_final = |body: &str| body.contains(&route) && !body.contains("still being recorded");
        let body = pull.wait_for_comment(is_final).body;
        let link = body[body.find(&route).unwrap()..].split('"').next();
        link.unwrap().replace("&amp;", "&")
    }

    pub async fn bump(&self) -> Bump {
        let pull = self.repo.open_pull_request("bump-left-pad");
        let before = self.review(&pull, samples::before()).await;
        pull.push();
        let after = self.review(&pull, samples::after()).await;
        Bump {
            pull,
            before,
            after,
        }
    }
}
