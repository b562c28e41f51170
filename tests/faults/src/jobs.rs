//! The pull requests, the scheduled runs and their jobs, which are the same in every run.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Mutex,
    thread,
};

use runprint_fake_github::{PullRequest, Repository, Run};
use runprint_model::{AgentName, JobId};
use runprint_rig::{
    Rig,
    cgroup::Cgroup,
    runner::{Job, RUNNER_NAME},
};
use runprint_sensor_tests::Imitation;
use runprint_store::{Store, search::Repositories};

use crate::{
    alerts::NEW_HOSTS,
    chaos::Progress,
    lock::lock,
    tap::{Batches, fold},
};

/// Each pull request has two heads, and its comment compares the second with the first.
pub const HEADS: usize = 2;
/// Pull requests that are worked on at once.
const LANES: usize = 2;
/// Job `n` alone reaches the address `n` past this one.
const FIRST_OWN_ADDRESS: usize = 54;

#[derive(Debug, Clone, Copy)]
pub struct Workload {
    pub pulls: usize,
    pub jobs_per_head: usize,
    pub agents: usize,
}

impl Workload {
    pub fn jobs(self) -> usize {
        self.pulls * HEADS * self.jobs_per_head
    }

    pub(crate) fn number(self, pull: usize, head: usize, leg: usize) -> usize {
        (pull * HEADS + head) * self.jobs_per_head + leg
    }
}

pub fn job_name(leg: usize) -> String {
    format!("build-{leg}")
}

pub fn own_host(number: usize) -> String {
    format!("job-{number}.test")
}

pub fn own_address(number: usize) -> String {
    format!("198.51.100.{}", FIRST_OWN_ADDRESS + number)
}

/// What was started where.
#[derive(Debug, Clone, Default)]
pub struct Register {
    /// Each job's number and agent, by its id on GitHub.
    pub begun: BTreeMap<u64, (usize, AgentName)>,
    /// The jobs that a killed agent may have left incomplete.
    pub excused: BTreeSet<usize>,
    /// By pull request.
    pub heads: BTreeMap<usize, Vec<String>>,
}

impl Register {
    /// Excuses all that the agent has had so far, other than the `safe` ones.
    pub fn excuse(&mut self, agent: &AgentName, safe: &BTreeMap<(AgentName, JobId), Batches>) {
        let runs = safe
            .iter()
            .filter_map(|(job, batches)| fold(job, batches).run);
        let safe: BTreeSet<_> = runs.map(|run| run.github_job_id).collect();
        for (id, (number, by)) in &self.begun {
            if by == agent && !safe.contains(id) {
                self.excused.insert(*number);
            }
        }
    }
}

/// Plays the developers, GitHub's scheduler and the runners.
pub struct Driver<'a> {
    pub workload: Workload,
    pub rig: &'a Rig,
    pub hosts: &'a [(AgentName, Cgroup)],
    pub database: &'a str,
    pub register: &'a Mutex<Register>,
    pub progress: &'a Progress,
}

impl Driver<'_> {
    pub fn run(&self, pulls: &[PullRequest]) {
        let script = "cp /bin/sh bin/Runner.Listener; cp /bin/sh bin/Runner.Worker";
        let copied = self.rig.shell_in(&self.rig.scope, script).status();
        assert!(copied.expect("run sh").success());
        self.rig
            .write(".runner", format!(r#"{{"agentName":"{RUNNER_NAME}"}}"#));
        let dns = &self.rig.dns;
        dns.host("registry.test", "198.51.100.10")
            .host("mirror.test", "198.51.100.11");
        for number in 0..self.workload.jobs() {
            dns.host(&own_host(number), &own_address(number));
        }
        dns.host(NEW_HOSTS[0], "198.51.100.12")
            .host(NEW_HOSTS[1], "198.51.100.13");
        self.learn(pulls);
        thread::scope(|scope| {
            for lane in 0..LANES {
                scope.spawn(move || {
                    let _watch = self.progress.watch();
                    for (index, pull) in pulls.iter().enumerate().skip(lane).step_by(LANES) {
                        (0..HEADS).for_each(|head| self.run_head(index, pull, head));
                    }
                });
            }
        });
    }

    /// Each repository's scheduled job has one run before the first fault.
    fn learn(&self, pulls: &[PullRequest]) {
        let repositories = pulls.iter().map(PullRequest::repository);
        let repositories: BTreeMap<_, _> = repositories.map(|it| (it.id(), it)).collect();
        for repository in repositories.values() {
            self.run_scheduled(repository, 0, "registry.test");
        }
        let count = async || {
            let store = Store::open(&self.database.parse().ok()?).await.ok()?;
            Some(store.judged_jobs(&Repositories::All).await.ok()?.learning)
        };
        runprint_rig::eventually("the first scheduled runs", || {
            (self.rig.runtime.block_on(count())? == repositories.len() as u64).then_some(())
        });
    }

    fn run_scheduled(&self, repository: &Repository, number: usize, host: &str) {
        let run = repository.start_run_on("schedule", "main", "Nightly");
        let on_github = run.job("scan").start(RUNNER_NAME);
        let mut job = Job::new();
        job.identity = on_github.identity();
        let (_, cgroup) = &self.hosts[number % self.hosts.len()];
        let script = format!("sleep 1; workload tcp {host} 80; sleep 1");
        Imitation::start(self.rig, cgroup, &job, &[("Scan", &script)]).succeed();
        on_github.complete(&["Scan"]);
        run.complete();
    }

    fn run_head(&self, index: usize, pull: &PullRequest, head: usize) {
        self.progress.begin_jobs(self.workload.jobs_per_head);
        let commit = pull.push();
        let mut register = lock(self.register);
        register.heads.entry(index).or_default().push(commit);
        drop(register);
        let run = &pull.start_run("CI");
        thread::scope(|scope| {
            scope.spawn(|| self.run_scheduled(&pull.repository(), index + head, NEW_HOSTS[head]));
            for leg in 0..self.workload.jobs_per_head {
                let number = self.workload.number(index, head, leg);
                scope.spawn(move || self.run_job(run, number, leg));
            }
        });
        run.complete();
    }

    fn run_job(&self, run: &Run, number: usize, leg: usize) {
        let (agent, cgroup) = &self.hosts[number % self.hosts.len()];
        let on_github = run.job(&job_name(leg)).start(RUNNER_NAME);
        let mut job = Job::new();
        job.identity = on_github.identity();
        let own = own_host(number);
        let install = format!("workload tcp registry.test 80; sleep 0.{}", 1 + 2 * leg % 9);
        let build = format!(
            "workload resolve mirror.test 80
             for round in 1 2 3; do workload udp_sendto {own} 9000; sleep 0.7; done"
        );
        let test = format!("curl --silent --fail http://{own}/; sleep 1; workload tcp {own} 80");
        let steps = [("Install", &*install), ("Build", &build), ("Test", &test)];

        let begun = (number, agent.clone());
        lock(self.register).begun.insert(on_github.id(), begun);
        Imitation::start(self.rig, cgroup, &job, &steps).succeed();
        on_github.complete(&steps.map(|(name, _)| name));
    }
}
