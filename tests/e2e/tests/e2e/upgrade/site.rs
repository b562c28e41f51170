//! An installation of either release, with the same history on GitHub whenever it is set up.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Output},
};

use nix::sys::signal::Signal;
use runprint_e2e::INGEST_URL;
use runprint_fake_github::{self as github, FakeGitHub, PullRequest, Repository, Server};
use runprint_rig::{
    Rig, eventually,
    postgres::Postgres,
    runner::{Job, RUNNER_NAME},
    tools::Daemon,
};

pub const SITE: &str = "http://127.0.0.1:7412";
const PERMISSIONS: [(&str, &str); 3] = [
    ("actions", "read"),
    ("metadata", "read"),
    ("pull_requests", "write"),
];

pub struct Site {
    pub github: FakeGitHub,
    pub repo: Repository,
    pub pull: PullRequest,
    /// On the base branch: `api / build`, `web / build`, `test` and `slow`.
    pub base_jobs: [github::Job; 4],
    /// The pull request's `test`.
    pub head_job: github::Job,
    pub postgres: Option<Postgres>,
    /// The folder of the `runprint` that is run.
    pub programs: PathBuf,
    _server: Server,
    pub rig: Rig,
}

pub fn finished(job: github::Job) -> github::Job {
    let job = job.start(RUNNER_NAME);
    job.complete(&[]);
    job
}

impl Site {
    /// All that the store refers to gets its id here, before any service asks GitHub for one.
    pub fn new(rig: Rig, has_postgres: bool, programs: PathBuf) -> Self {
        for (host, last) in [("a", 10), ("b", 11), ("c", 12)] {
            rig.dns
                .host(&format!("{host}.test"), &format!("198.51.100.{last}"));
        }
        let github = FakeGitHub::new();
        let server = github.listen("127.0.0.2:8080");
        let app = github.register_app(&PERMISSIONS);
        github.install_app("acme");
        let repo = github.repository("acme/shop");
        repo.grant("rita", "write");
        let git = repo.with_history();
        git.write("app.js", "start();\n");
        git.commit("Start");
        let run = repo.start_run("CI");
        let call = |name| run.job("build").named(name);
        let jobs = [
            call("api / build"),
            call("web / build"),
            run.job("test"),
            run.job("slow"),
        ];
        let base_jobs = jobs.map(finished);
        run.complete();
        git.git(&["switch", "--create", "metrics"]);
        git.write("app.js", "start();\nreport();\n");
        git.commit("Report");
        let pull = git.open_pull_request("Report");
        let run = pull.start_run("CI");
        let head_job = finished(run.job("test"));
        run.complete();

        let postgres = has_postgres.then(Postgres::start);
        let (client, secret) = github.oauth_client();
        rig.write("key", app.private_key);
        rig.write("secret", secret);
        let mut settings = format!(
            "github-api-url = '{}'\ngithub-app-id = {}\ngithub-app-key-file = 'key'
            github-client-id = '{client}'\ngithub-client-secret-file = 'secret'
            public-url = '{SITE}'\ndata-dir = 'kept/data'\nreader-token-file = 'kept/reader'
            retention = 'forever'\nevent-retention = '100years'\ncheckpoint-interval = '100ms'
            settle-wait = '0s'\nprofile-wait = '1h'\nrecheck-interval = '100ms'\n",
            github.api_url(),
            app.id
        );
        settings.extend(
            postgres
                .iter()
                .map(|it| format!("database = '{}'", it.url())),
        );
        rig.write("settings.toml", settings);
        Self {
            github,
            repo,
            pull,
            base_jobs,
            head_job,
            postgres,
            programs,
            _server: server,
            rig,
        }
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(self.programs.join("runprint"));
        self.rig.prepare(&mut command).args(line.split(' '));
        command.env("RUNPRINT_CONFIG", "settings.toml");
        command.env("GH_TOKEN", self.github.personal_token("developer"));
        command
    }

    pub fn run(&self, line: &str) -> Output {
        self.command(line).output().unwrap()
    }

    pub fn print(&self, line: &str) -> String {
        printed(&mut self.command(line))
    }

    pub fn sh(&self, script: &str) -> String {
        printed(
            self.rig
                .prepare(&mut Command::new("sh"))
                .args(["-ec", script]),
        )
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.rig.path(file)).unwrap()
    }

    pub fn serve(&self) -> Daemon {
        let log = self.rig.new_folder("serve").join("log");
        let mut serve = Daemon::spawn(&mut self.command("serve"), &log, Signal::SIGKILL);
        serve.wait_for_output(" ready version=");
        serve
    }

    pub fn agent(&self, programs: &Path) -> Daemon {
        let flags = ["--token-file", "kept/agent"];
        self.rig.start_agent_of(programs, INGEST_URL, &flags)
    }

    pub fn job(on_github: &github::Job, script: &str) -> Job {
        let mut job = Job::new().run("Work", script);
        job.identity = on_github.identity();
        job
    }

    /// Runs it on the real runner, and returns the id of its profile.
    pub fn record(&self, on_github: &github::Job, script: &str) -> String {
        self.rig.run(&Self::job(on_github, script));
        self.whole_profile(on_github)
    }

    /// Waits until it is complete and confirmed.
    pub fn whole_profile(&self, on_github: &github::Job) -> String {
        let run = on_github.identity();
        eventually(&format!("the profile of {}", run.job_name), || {
            let listed = self.print(&format!("profile list --json --run {}", run.run_id));
            let listed: serde_json::Value = listed.parse().unwrap();
            let mut profiles = listed["profiles"].as_array().unwrap().iter();
            let found = profiles.find(|it| it["run"]["job_name"] == run.job_name)?;
            let is_whole = found["complete"] == true && found["identity"] == "IDENTITY_CONFIRMED";
            is_whole.then(|| found["id"].as_str().unwrap().to_owned())
        })
    }
}

pub fn printed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let error = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {error}");
    String::from_utf8(output.stdout).unwrap()
}
