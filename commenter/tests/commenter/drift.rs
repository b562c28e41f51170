//! Runs with no pull request, and their alerts.

use runprint_commenter::{CheckRun, Settings};
use runprint_fake_github::{Repository, Run};
use runprint_model::{
    alert::decision,
    v1::{self, Alert, AlertKind, Profile, alert_event::Change},
};
use runprint_rig::postgres::Postgres;
use runprint_store::{alerts::Decided, search::Repositories};

use crate::{
    check_run::states,
    world::{Setup, World, assert_line, body, cut_short, profile},
};

const POLICY: &str = ".github/runprint.toml";

pub fn with_check(settings: &mut Settings) {
    settings.check_run = Some(CheckRun {
        name: "Runprint".to_owned(),
    });
}

/// With `a.test` learned.
async fn world() -> World {
    let world = World::with_settings(with_check).await;
    world.push(&["a.test"]).await;
    world
}

impl World {
    async fn push(&self, hosts: &[&str]) -> Run {
        self.push_to(&self.repo, hosts).await
    }

    async fn push_to(&self, repo: &Repository, hosts: &[&str]) -> Run {
        repo.push();
        let run = repo.start_run("CI");
        self.build(&run, hosts).await;
        run
    }

    /// A push whose job reaches these hosts, and whose record is then changed.
    async fn push_with(&self, hosts: &[&str], change: impl FnOnce(Profile) -> Profile) -> Run {
        self.repo.push();
        let run = self.repo.start_run("CI");
        let job = self.start(run.job("build")).await;
        self.put(&change(profile(&job, hosts))).await;
        job.complete(&["Install"]);
        run.complete();
        self.pass(300).await;
        run
    }

    /// The earliest first, accepted or not.
    pub async fn alerts(&self) -> Vec<Alert> {
        let listed = self.store.alerts(&Repositories::All, true, None, 1000);
        listed.await.unwrap().0.into_iter().rev().collect()
    }

    async fn open_alerts(&self) -> Vec<String> {
        let open = self.alerts().await.into_iter().filter(|it| it.open);
        open.map(|it| runprint_render::alert::summary(it.first.as_ref()))
            .collect()
    }

    pub async fn changes(&self) -> Vec<(String, Change)> {
        let (mut changes, mut after) = (Vec::new(), 0);
        while let Some((number, event)) = self.store.next_alert_event(after).await.unwrap() {
            changes.push((event.alert_id.clone(), event.change()));
            after = number;
        }
        changes
    }

    pub async fn decide(&self, alert: &Alert, accepted: bool) {
        let jobs = Decided {
            alert_id: alert.id.clone(),
            repositories: Repositories::All,
            ..Decided::default()
        };
        let mut decision = decision(accepted, "maintainer".into(), "ours").unwrap();
        decision.time = Some(runprint_model::time::from_instant(self.clock.now()));
        self.store.decide(&jobs, &decision).await.unwrap();
        self.pass(5).await;
    }
}

/// The conclusion and title of the run's one check.
fn check(run: &Run) -> String {
    let mut checks = run.check_runs();
    checks.retain(|it| it.name.contains("drift"));
    assert_eq!(checks.len(), 1, "{checks:#?}");
    let check = checks.remove(0);
    format!("{}: {}", check.conclusion.unwrap_or_default(), check.title)
}

fn using(reference: &str, commit: char) -> impl FnOnce(Profile) -> Profile {
    move |mut profile| {
        let package = Some(v1::Package {
            ecosystem: "action".into(),
            name: "acme/tool".into(),
            version: reference.into(),
        });
        for it in &mut profile.associations {
            it.lineage.as_mut().unwrap().package.clone_from(&package);
        }
        let commit_sha = commit.to_string().repeat(40);
        profile.actions = vec![v1::UsedAction {
            package,
            commit_sha,
        }];
        let capture = profile.capture.as_mut().unwrap();
        capture.sensors = vec![v1::Sensor::Connections.into(), v1::Sensor::Inventory.into()];
        profile
    }
}

async fn one_cause_is_one_alert(world: World) {
    let other = world.github.repository("acme/blog");
    let first = world.push(&["a.test"]).await;
    assert_eq!(
        check(&first),
        "neutral: Learning: 1 job with no earlier run"
    );
    world.push_to(&other, &["a.test"]).await;
    assert_eq!(
        check(&world.push(&["a.test"]).await),
        "success: Nothing new"
    );
    assert_eq!(world.alerts().await, []);

    let bad = world.push(&["a.test", "new.test"]).await;
    assert_eq!(check(&bad), "failure: 1 open alert");
    // More runs than a baseline has, so that it would long have been learned.
    for _ in 0..11 {
        let again = world.push(&["a.test", "new.test"]).await;
        assert_eq!(check(&again), "failure: 1 open alert");
    }
    world.push_to(&other, &["new.test"]).await;
    assert_eq!(world.open_alerts().await, ["node reached new[.]test"]);
    let alert = world.alerts().await.remove(0);
    let counts = alert
        .repositories
        .iter()
        .map(|it| (&*it.repository, it.job_count));
    assert_eq!(
        counts.collect::<Vec<_>>(),
        [("acme/blog", 1), ("acme/shop", 12)]
    );
    assert_eq!(alert.first.clone().unwrap().run.unwrap().run_id, bad.id());

    world.decide(&alert, true).await;
    assert_eq!(check(&bad), "success: All that is new has been accepted");
    let accepted = world.push(&["a.test", "new.test"]).await;
    assert_eq!(check(&accepted), "success: Nothing new");
    world.decide(&alert, false).await;
    assert_eq!(check(&bad), "failure: 1 open alert");
    let undone = world.push(&["a.test", "new.test"]).await;
    assert_eq!(check(&undone), "failure: 1 open alert");

    let changes = world.changes().await.into_iter().map(|it| it.1);
    let (accepted, reopened) = (Change::Accepted, Change::Reopened);
    assert_eq!(
        changes.collect::<Vec<_>>(),
        [
            Change::Opened,
            Change::Spread,
            accepted,
            accepted,
            reopened,
            reopened
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn one_cause_is_one_alert_in_sqlite() {
    one_cause_is_one_alert(World::with_settings(with_check).await).await;
}

#[tokio::test(start_paused = true)]
async fn one_cause_is_one_alert_in_postgres() {
    let postgres = Postgres::start();
    let setup = Setup {
        database: Some(postgres.url().parse().unwrap()),
        settings: with_check,
        ..Setup::default()
    };
    one_cause_is_one_alert(World::with(setup).await).await;
}

#[tokio::test(start_paused = true)]
async fn every_kind_of_run_is_compared() {
    for (event, git_ref) in [
        ("schedule", "main"),
        ("workflow_dispatch", "main"),
        ("release", "refs/tags/v1.0.0"),
        ("push", "refs/tags/v1.0.0"),
        ("push", "no-pull-request"),
    ] {
        let world = world().await;
        world.repo.push();
        let run = world.repo.start_run_on(event, git_ref, "CI");
        world.build(&run, &["a.test", "new.test"]).await;
        assert_eq!(check(&run), "failure: 1 open alert", "{event} {git_ref}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_push_that_a_pull_request_shows_raises_nothing() {
    let world = world().await;
    let pull = world.repo.open_pull_request("bump");
    world
        .build(&pull.start_run_on("push", "CI"), &["new.test"])
        .await;
    assert_eq!(world.alerts().await, []);
    assert_eq!(states(&pull), ["failure"]);
}

#[tokio::test(start_paused = true)]
async fn a_pull_request_is_told_of_an_open_alert_and_not_blamed() {
    let world = world().await;
    world.push(&["a.test", "bad.test"]).await;
    let pull = world.landed_pull(&["a.test", "bad.test"]).await;
    assert_line(&pull, &["Also on the base branch, not accepted"]);
    assert_line(&pull, &["bad[.]test"]);
    assert_eq!(states(&pull), ["success"]);

    // Its gate passed, and that is no word for what it did not bring.
    pull.merge();
    world.pass(30).await;
    let run = world.push(&["a.test", "bad.test"]).await;
    assert_eq!(check(&run), "failure: 1 open alert");

    let pull = world.landed_pull(&["a.test", "bad.test"]).await;
    assert!(body(&pull).contains("not accepted"));
    world.decide(&world.alerts().await[0], true).await;
    world.pass(60).await;
    assert!(!body(&pull).contains("not accepted"), "{}", body(&pull));
}

#[tokio::test(start_paused = true)]
async fn a_merged_pull_request_vouches_only_if_its_gate_passed() {
    for (is_from_fork, passes) in [(false, true), (true, true), (false, false), (true, false)] {
        let world = world().await;
        if passes {
            let allow = "[[allow]]\ndestination = \"new.test\"";
            world.repo.write_file("main", POLICY, allow);
        }
        let pull = if is_from_fork {
            world.repo.open_fork_pull_request("guest", "bump")
        } else {
            world.repo.open_pull_request("bump")
        };
        world
            .build(&pull.start_run("CI"), &["a.test", "new.test"])
            .await;
        assert_eq!(states(&pull), [if passes { "success" } else { "failure" }]);
        pull.merge();
        let run = world.repo.start_run("CI");
        world.build(&run, &["a.test", "new.test"]).await;
        world.pass(60).await;
        let open = world.open_alerts().await;
        assert_eq!(
            open.len(),
            usize::from(!passes),
            "fork: {is_from_fork}, {open:?}"
        );
        assert_eq!(check(&run).starts_with("success"), passes);
    }
}

#[tokio::test(start_paused = true)]
async fn a_moved_ref_is_an_alert_if_it_is_a_full_version_or_does_something_new() {
    for (reference, hosts, expected) in [
        ("v4", &["a.test"][..], None),
        ("v4.2.1", &["a.test"], Some("")),
        (
            "v4",
            &["a.test", "new.test"],
            Some(", and reached new[.]test"),
        ),
    ] {
        let world = World::with_settings(with_check).await;
        world.push_with(&["a.test"], using(reference, 'a')).await;
        for _ in 0..2 {
            world.push_with(hosts, using(reference, 'b')).await;
        }
        let [a, b] = ["a", "b"].map(|it| it.repeat(40));
        let said = |it| format!("action:acme/tool@{reference} moved to commit {b} from {a}{it}");
        assert_eq!(
            world.open_alerts().await,
            Vec::from_iter(expected.map(said))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_version_in_the_workflow_is_no_move() {
    let world = World::new().await;
    world.push_with(&["a.test"], using("v4.2.1", 'a')).await;
    world.push_with(&["a.test"], using("v4.2.2", 'b')).await;
    assert_eq!(world.alerts().await, []);
}

#[tokio::test(start_paused = true)]
async fn a_job_that_is_no_longer_recorded_is_an_alert_until_its_record_comes() {
    for webhooks in [true, false] {
        let setup = Setup {
            webhooks,
            settings: with_check,
            ..Setup::default()
        };
        let world = World::with(setup).await;
        world.push(&["a.test"]).await;
        world.repo.push();
        let run = world.repo.start_run("CI");
        let job = run.job("build").start("vm");
        job.complete(&["Install"]);
        run.job("never recorded").start("mac").complete(&[]);
        run.complete();
        world.pass(60).await;
        assert_eq!(world.alerts().await, []);
        world.pass(3 * 3600).await;
        let alerts = world.alerts().await;
        assert_eq!(alerts.len(), 1, "webhooks: {webhooks}");
        assert_eq!(alerts[0].jobs.len(), 1);
        assert_eq!(alerts[0].jobs[0].kind(), AlertKind::NotRecorded);
        assert_eq!(check(&run), "failure: 1 open alert");

        world.seal(&job, &["a.test"]).await;
        world.pass(60).await;
        assert_eq!(world.open_alerts().await, [""; 0]);
        assert_eq!(check(&run), "success: Nothing new");
    }
}

#[tokio::test(start_paused = true)]
async fn three_incomplete_records_in_a_row_are_an_alert() {
    let world = world().await;
    for _ in 0..2 {
        let run = world.push_with(&["a.test"], cut_short).await;
        assert_eq!(check(&run), "neutral: No alert, and 1 incomplete record");
    }
    world.push(&["a.test"]).await;
    for count in [0, 0, 1, 1] {
        world.push_with(&["a.test"], cut_short).await;
        assert_eq!(world.open_alerts().await.len(), count);
    }
    assert_eq!(
        world.alerts().await[0].jobs[0].kind(),
        AlertKind::Incomplete
    );
}

#[tokio::test(start_paused = true)]
async fn the_check_masks_hosts_and_keeps_a_jobs_text_inert() {
    let world = world().await;
    let rules = v1::Rules {
        masks: vec!["corp.test".into()],
        ..v1::Rules::default()
    };
    world.store.put_rules(&["api"], &rules).await.unwrap();
    let run = world.push_with(&["vault.corp.test"], |mut profile| {
        let lineage = profile.associations[0].lineage.as_mut().unwrap();
        lineage.ancestry[2] = "`\n# @all".into();
        profile
    });
    let summary = run.await.check_runs().remove(0).summary;
    assert!(
        summary.contains("**Open** alert") && summary.contains("@all"),
        "{summary}"
    );
    assert!(
        !summary.contains("corp") && !summary.contains("\n#"),
        "{summary}"
    );
    let outside_code: String = summary.split('`').step_by(2).collect();
    assert!(!outside_code.contains('@'), "{summary}");
}

#[tokio::test(start_paused = true)]
async fn an_open_alert_outlives_retention_and_not_a_purge() {
    let world = world().await;
    for hosts in [["open.test", "accepted.test"], ["open.test", "purged.test"]] {
        world.push(&hosts).await;
    }
    let of = async |host: &str| {
        let mut all = world.alerts().await.into_iter();
        all.find(|it| runprint_render::alert::summary(it.first.as_ref()).contains(host))
    };
    world.decide(&of("accepted").await.unwrap(), true).await;
    let id = of("purged").await.unwrap().jobs[0]
        .profile_id
        .parse()
        .unwrap();
    let purged = world.store.job(id).await.unwrap().unwrap();
    world.store.purge(&purged).await.unwrap();
    assert_eq!(of("purged").await, None);

    // Ten newer runs, so that the first ones are no longer kept as baselines.
    for _ in 0..10 {
        world.push(&["a.test"]).await;
    }
    let mut cursor = runprint_store::ExpiryCursor::default();
    while world
        .store
        .expire_jobs(i64::MAX, &mut cursor)
        .await
        .unwrap()
        .is_some()
    {}
    while world.store.expire_alerts(i64::MAX).await.unwrap() > 0 {}
    assert_eq!(of("accepted").await, None);
    assert_eq!(world.open_alerts().await, ["node reached open[.]test"]);
    assert_eq!(world.changes().await, []);
}
