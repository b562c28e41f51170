//! Plays GitHub's part in one run of a pull request, whose jobs run in pods.

use std::collections::{BTreeMap, BTreeSet};

use runprint_fake_github::{PullRequest, Run};
use runprint_model::v1::Profile;
use runprint_rig::runner::{Job, Report};

use crate::{
    cluster::{Cluster, eventually},
    release::Release,
    runner::{RunnerPod, ScaleSet},
};

const UUID_LENGTH: usize = 36;

pub struct Workflow<'a> {
    cluster: &'a Cluster,
    number: u32,
    pull: PullRequest,
    run: Run,
    jobs: BTreeMap<&'static str, (runprint_fake_github::Job, RunnerPod)>,
}

pub struct Outcome {
    pub comment: String,
    /// Both by the job's key.
    pub profiles: BTreeMap<String, Profile>,
    pub reports: BTreeMap<&'static str, Report>,
}

impl<'a> Workflow<'a> {
    pub fn start(cluster: &'a Cluster) -> Self {
        let number = cluster.next_number();
        let repository = cluster.github.repository(&format!("acme/shop-{number}"));
        let pull = repository.open_pull_request("bump");
        Self {
            cluster,
            number,
            run: pull.start_run("CI"),
            pull,
            jobs: BTreeMap::new(),
        }
    }

    /// Returns the runner's name.
    pub fn start_job(&mut self, key: &'static str, set: &ScaleSet, mut job: Job) -> String {
        let name = format!("ci-{}-runner-{key}", self.number);
        let on_github = self.run.job(key).start(&name);
        job.identity = on_github.identity();
        let pod = RunnerPod::start(self.cluster, set, &job);
        self.jobs.insert(key, (on_github, pod));
        name
    }

    fn path(&self, signal: &str) -> String {
        format!("/{}/{signal}", self.number)
    }

    /// A command that tells the test where the job is, and succeeds once the test has released it.
    pub fn is_released(&self, signal: &str) -> String {
        format!("curl -sf http://control.test{}", self.path(signal))
    }

    pub fn pause(&self, signal: &str) -> String {
        format!("until {}; do sleep 1; done", self.is_released(signal))
    }

    /// Returns the path that the job asked for, which may go on after the signal.
    pub fn wait_for(&self, signal: &str) -> String {
        let wanted = format!("control.test{}", self.path(signal));
        eventually(&format!("a job to reach {signal}"), || {
            let mut requests = self.cluster.rig.web.requests().into_iter();
            for (_, pod) in self.jobs.values() {
                pod.has_succeeded();
            }
            requests.find(|request| request.starts_with(&wanted))
        })
    }

    pub fn wait_for_end(&self, key: &str) {
        self.jobs[key].1.wait(self.cluster);
    }

    pub fn release(&self, signal: &str) {
        let web = &self.cluster.rig.web;
        web.put(&self.path(signal), "text/plain", "");
    }

    /// Waits for the jobs, and for the one comment to have them all.
    pub fn finish(self, release: &Release) -> Outcome {
        let mut reports = BTreeMap::new();
        for (key, (on_github, pod)) in &self.jobs {
            let report = pod.finish(self.cluster);
            let steps = report.steps.iter().map(|(_, name)| name.as_str());
            let is_own = |name: &&str| !["Set up job", "Complete job"].contains(name);
            on_github.complete(&steps.filter(is_own).collect::<Vec<_>>());
            reports.insert(*key, report);
        }
        self.run.complete();
        let recorded = format!("recorded for {} job", self.jobs.len());
        let comment = eventually("the comment", || {
            let comments = self.pull.comments();
            assert!(comments.len() <= 1, "there is more than one comment");
            let mut bodies = comments.into_iter().map(|comment| comment.body);
            bodies.find(|body| body.contains(&recorded))
        });
        assert!(comment.contains(&self.pull.head()), "{comment}");
        let links = comment.split("profile=").skip(1);
        let ids: BTreeSet<_> = links.map(|rest| &rest[..UUID_LENGTH]).collect();
        let profiles = ids.into_iter().map(|id| release.profile(id));
        let by_key = |profile: Profile| (profile.run.clone().expect("a run").job, profile);
        Outcome {
            profiles: profiles.map(by_key).collect(),
            comment,
            reports,
        }
    }
}
