//! A history of runs with no pull request in three repositories, whose records come late, twice
//! and out of order.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use runprint_fake_github::{Fault, Job, Limit, Run};
use runprint_model::v1::alert_event::Change;
use runprint_store::search::Repositories;

use crate::{
    drift::with_check,
    world::{Setup, World},
};

const KNOWN: &str = "known.test";
const UNKNOWN: [&str; 4] = ["one.test", "two.test", "three.test", "four.test"];

/// Returns how many alerts it had.
pub async fn play(seed: u64) -> usize {
    let mut rng = StdRng::seed_from_u64(seed);
    let setup = Setup {
        webhooks: rng.random_bool(0.75),
        schemas: false,
        settings: with_check,
        ..Setup::default()
    };
    let world = World::with(setup).await;
    let repos = ["acme/a", "acme/b", "acme/c"].map(|name| world.github.repository(name));
    for repo in &repos {
        let run = repo.start_run("CI");
        for leg in ["0", "1"] {
            world
                .record(run.matrix_job("build", &[("leg", leg)]), &[KNOWN])
                .await;
        }
        run.complete();
    }
    world.pass(60).await;
    world.github.scramble_webhooks(seed);

    let mut runs: Vec<(Run, bool)> = Vec::new();
    let mut on_their_way: Vec<(Job, Vec<&str>)> = Vec::new();
    let mut jobs_by_host = BTreeMap::<_, BTreeSet<_>>::new();
    for _ in 0..rng.random_range(3..10) {
        let repo = repos.choose(&mut rng).unwrap();
        repo.push();
        let events = [
            ("push", "main"),
            ("schedule", "main"),
            ("release", "refs/tags/v1"),
        ];
        let (event, git_ref) = *events.choose(&mut rng).unwrap();
        let (run, mut is_bad) = (repo.start_run_on(event, git_ref, "CI"), false);
        for leg in 0..rng.random_range(1..3) {
            let job = run.matrix_job("build", &[("leg", &leg.to_string())]);
            let job = world.start(job).await;
            let mut hosts: Vec<_> = UNKNOWN
                .into_iter()
                .filter(|_| rng.random_bool(0.2))
                .collect();
            for host in &hosts {
                jobs_by_host
                    .entry(*host)
                    .or_default()
                    .insert((repo.id(), job.id()));
                is_bad = true;
            }
            hosts.push(KNOWN);
            job.complete(&["Install"]);
            on_their_way.push((job, hosts));
        }
        run.complete();
        runs.push((run, is_bad));
        let limited = Fault::Limited(Limit::Secondary, Duration::from_secs(20));
        match rng.random_range(0..6) {
            0 => (0..4).for_each(|_| world.github.fail_next("", Fault::BadGateway)),
            1 => world.github.fail_next("checks/create", Fault::LostReply),
            2 => world.github.fail_next("", limited),
            _ => {}
        }
        for (job, hosts) in &on_their_way {
            if rng.random_bool(0.4) {
                world.seal(job, hosts).await;
            }
        }
        world.pass(rng.random_range(0..90)).await;
    }
    for (job, hosts) in on_their_way.iter().rev() {
        world.seal(job, hosts).await;
    }
    world.pass(900).await;

    let (mut found, changes) = (BTreeMap::new(), world.changes().await);
    for alert in world.alerts().await {
        let alert = world.store.alert(&alert.id, &Repositories::All).await;
        let alert = alert.unwrap().unwrap();
        let did = alert.jobs[0].activities[0].activity.clone().unwrap();
        let jobs = alert.jobs.iter().map(|it| it.run.clone().unwrap());
        let jobs: BTreeSet<_> = jobs
            .map(|it| (it.repository_id, it.github_job_id))
            .collect();
        assert_eq!(jobs.len(), alert.jobs.len(), "a job is listed twice");
        let told = changes.iter().filter(|it| it.0 == alert.id).map(|it| it.1);
        let mut due = vec![Change::Spread; alert.repositories.len()];
        due[0] = Change::Opened;
        assert_eq!(told.collect::<Vec<_>>(), due);
        let host = UNKNOWN
            .into_iter()
            .find(|it| *it == did.destination)
            .unwrap();
        assert_eq!(found.insert(host, jobs), None, "two alerts for {host}");
    }
    assert_eq!(found, jobs_by_host);
    for (run, is_bad) in runs {
        // After a lost reply there are two of one name, and GitHub shows the last.
        let conclusion = run.check_runs().pop().unwrap().conclusion.unwrap();
        assert_eq!(conclusion, if is_bad { "failure" } else { "success" });
    }
    found.len()
}
