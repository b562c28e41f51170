//! GitHub's part: a pull request, and a run for each job.

use runprint_fake_github::{self as fake, FakeGitHub, PullRequest, Repository, Server};
use runprint_rig::{
    Rig, eventually,
    runner::{InstalledRunner, Job, RUNNER_NAME, Report},
};

use crate::support::assert_says;

pub struct GitHub {
    pub api: FakeGitHub,
    repository: Repository,
    _server: Server,
}

/// A job that GitHub has handed to a runner.
pub struct Queued {
    pull: PullRequest,
    run: fake::Run,
    on_github: fake::Job,
    pub job: Job,
}

impl GitHub {
    /// Not on loopback, so that containers reach it too.
    pub fn start(rig: &Rig) -> Self {
        rig.dns.host("first.test", "198.51.100.11");
        rig.dns.host("second.test", "198.51.100.12");
        let api = FakeGitHub::new();
        let server = api.listen("198.51.100.30:0");
        Self {
            repository: api.repository("acme/shop"),
            api,
            _server: server,
        }
    }

    /// A job on a new pull request, which reaches two hosts and runs `between` in between.
    pub fn queue(&self, branch: &str, between: &str) -> Queued {
        let pull = self.repository.open_pull_request(branch);
        let run = pull.start_run("CI");
        let on_github = run.job("build").start(RUNNER_NAME);
        let mut job = Job::new()
            .run("First", "curl -s http://first.test/")
            .run("Between", between)
            .run("Second", "curl -s http://second.test/");
        job.identity = on_github.identity();
        Queued {
            pull,
            run,
            on_github,
            job,
        }
    }
}

impl Queued {
    pub fn expect_recorded_on(&self, runner: &InstalledRunner) -> Report {
        let report = eventually("the job to end", || {
            Some(runner.report()).filter(|report| !report.conclusion.is_empty())
        });
        assert_eq!(report.conclusion, "succeeded", "{}", report.log);
        self.expect_recorded();
        report
    }

    /// Call it when the job has ended.
    pub fn expect_recorded(&self) {
        self.on_github.complete(&["First", "Between", "Second"]);
        self.run.complete();
        let is_final = |body: &str| body.contains("Profiles recorded for");
        let comment = self.pull.wait_for_comment(is_final).body;
        assert_says(&comment, "first[.]test");
        assert_says(&comment, "second[.]test");
        assert!(!comment.to_lowercase().contains("incomplete"), "{comment}");
    }
}
