//! Starts everything, as an operator would, and plays GitHub's part in each run.

use std::{fs, os::unix::fs::PermissionsExt, process::Command, thread};

use nix::sys::signal::Signal;
use runprint_fake_github::{Comment, FakeGitHub, PullRequest, Run, Server, TOKEN};
use runprint_rig::{
    Rig,
    kafka::Kafka,
    postgres::Postgres,
    runner::{Job, RUNNER_NAME, Report},
    tools::{self, Daemon},
};

const REPOSITORY: &str = "acme/shop";
pub const INGEST_URL: &str = "http://127.0.0.1:7410";
pub const API_URL: &str = "http://127.0.0.1:7411";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Backends {
    /// `runprint serve`, on SQLite and the embedded log.
    Embedded,
    /// Four processes, on Apache Kafka and PostgreSQL.
    KafkaAndPostgres,
}

/// Beside those that connect the parts.
#[derive(Clone, Copy, Default)]
pub struct Flags<'a> {
    pub agent: &'a str,
    pub commenter: &'a str,
    /// Variables for every service, each of which takes those that are its settings.
    pub services: &'a [(&'a str, &'a str)],
    /// Of the fake GitHub. 0 is any that is free.
    pub github_port: u16,
}

/// Its parts stop in the order in which they stand.
pub struct World {
    pub github: FakeGitHub,
    pub pull: PullRequest,
    agent: Daemon,
    services: Vec<Daemon>,
    _github_server: Server,
    pub servers: Option<(Kafka, Postgres)>,
    pub rig: Rig,
}

impl World {
    /// `commenter_flags` go to the commenter, beside those that point it at `github`.
    pub fn start(rig: Rig, backends: Backends, github: FakeGitHub, commenter_flags: &str) -> Self {
        let flags = Flags {
            commenter: commenter_flags,
            ..Flags::default()
        };
        Self::start_with(rig, backends, github, flags)
    }

    pub fn start_with(rig: Rig, backends: Backends, github: FakeGitHub, flags: Flags) -> Self {
        let github_server = github.listen(("127.0.0.1", flags.github_port));
        let token = rig.write("agent-token", "made-up-agent-token\n");
        fs::set_permissions(&token, fs::Permissions::from_mode(0o600)).expect("protect the token");
        let token = format!("{}", token.display());
        let ingest = format!("--agent-token-file {token}");
        let account = format!(
            "--github-api-url {} --github-token {TOKEN}",
            github.api_url()
        );
        let commenter = format!(
            "{account} --settle-wait 0s --recheck-interval 100ms {}",
            flags.commenter
        );

        let servers = (backends == Backends::KafkaAndPostgres).then(|| {
            let postgres = thread::spawn(Postgres::start);
            (Kafka::start(), postgres.join().expect("start PostgreSQL"))
        });
        let commands = match &servers {
            None => vec![format!("serve {ingest} {commenter}")],
            Some((kafka, postgres)) => {
                let log = format!("--kafka-brokers {} --kafka-partitions 2", kafka.brokers());
                let store = format!("--database {}", postgres.url());
                vec![
                    format!("ingest {log} {store} {ingest}"),
                    format!("profiler {log} {store}"),
                    format!("commenter {log} {store} {commenter}"),
                    format!("api {store} {account}"),
                ]
            }
        };
        let start = |arguments: &String| {
            let mut command = Command::new(tools::built("runprint"));
            rig.prepare(&mut command).args(arguments.split_whitespace());
            command.envs(flags.services.iter().copied());
            Daemon::spawn(
                &mut command,
                &rig.new_folder("service").join("log"),
                Signal::SIGKILL,
            )
        };
        let mut services: Vec<_> = commands.iter().map(start).collect();
        let mut agent_flags = vec!["--token-file", &token];
        agent_flags.extend(flags.agent.split_whitespace());
        let agent = rig.start_agent(INGEST_URL, &agent_flags);
        for service in &mut services {
            service.wait_for_output(" ready version=");
        }
        let pull = github
            .repository(REPOSITORY)
            .open_pull_request("bump-chart-kit");
        Self {
            github,
            pull,
            agent,
            services,
            _github_server: github_server,
            servers,
            rig,
        }
    }

    /// Runs the job on the real runner as the only one of a push to the base branch.
    pub fn run_on_base(&self, job: Job) {
        self.run_as(&self.pull.repository().start_run("CI"), job);
    }

    /// Runs the job on the real runner as the only one of this run.
    pub fn run_as(&self, run: &Run, mut job: Job) {
        let on_github = run.job("build").start(RUNNER_NAME);
        job.identity = on_github.identity();
        complete(run, &on_github, &self.rig.run(&job));
    }

    /// Runs the job on the real runner as the only one of the pull request's head, and
    /// returns the comment once it says that the job is recorded.
    pub fn run(&self, mut job: Job, mut report_progress: impl FnMut(&str)) -> Comment {
        let head = self.pull.head();
        let run = self.pull.start_run("CI");
        let on_github = run.job("build").start(RUNNER_NAME);
        job.identity = on_github.identity();
        let runner = self.rig.start_runner(&job, &self.rig.scope);
        report_progress("the Actions runner is taking the job");

        self.pull.wait_for_comment(|body| {
            body.contains("still being recorded") && body.contains(&head[..7])
        });
        report_progress("the comment says pending");
        let report = runner.succeed();
        report_progress("the job succeeded");

        complete(&run, &on_github, &report);
        let comment = self.pull.wait_for_comment(|body| {
            body.contains("Profiles recorded for") && body.contains(&head)
        });
        report_progress("the comment is updated in place");
        comment
    }

    /// Runs a `runprint` command that works on the store itself, and returns its output.
    pub fn on_store(&self, arguments: &str) -> String {
        let mut command = Command::new(tools::built("runprint"));
        self.rig.prepare(&mut command).args(arguments.split(' '));
        if let Some((_, postgres)) = &self.servers {
            command.args(["--database", &postgres.url()]);
        }
        let output = command.output().expect("run runprint");
        assert!(output.status.success(), "{arguments}: {output:?}");
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }

    /// What the agent and the services have logged.
    pub fn logs(&self) -> String {
        self.services
            .iter()
            .chain([&self.agent])
            .map(Daemon::output)
            .collect()
    }
}

fn complete(run: &Run, job: &runprint_fake_github::Job, report: &Report) {
    let steps = report.steps.iter().map(|(_, name)| name.as_str());
    let own = steps.filter(|name| !["Set up job", "Complete job"].contains(name));
    job.complete(&own.collect::<Vec<_>>());
    run.complete();
}

impl Drop for World {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("{}", self.logs());
        }
    }
}
