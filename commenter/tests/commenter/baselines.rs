//! What a head is compared with.

use runprint_commenter::Compare;
use runprint_model::v1::ReviewState;
use runprint_rig::{net, postgres::Postgres};

use crate::world::{
    Setup, Shown, World, assert_line, body, contract, cut_short, marked, profile, shown,
};

/// Takes every kind of baseline, and with them every query of the store.
async fn base_branch_then_earlier_head_then_merge(world: World) {
    world
        .build(&world.repo.start_run("CI"), &["old.test"])
        .await;
    let base = world.repo.push();
    world.build(&world.repo.start_run("CI"), &["a.test"]).await;
    let pull = world.repo.open_pull_request("bump");
    let run = pull.start_run("CI");
    // What reaches the base branch after the run was made is not in what it tests.
    world.repo.push();
    world
        .build(&world.repo.start_run("CI"), &["later.test"])
        .await;
    run.job("mac")
        .runs_on(&["mac"])
        .start("hosted")
        .complete(&[]);
    world.build(&run, &["a.test", "b.test"]).await;
    assert_eq!(marked(&pull, '+'), ["b.test"]);
    assert_line(&pull, &["changed since", &base]);
    assert_eq!(
        world.review(&pull, &pull.head()).await.base_records.len(),
        2
    );

    let first = pull.head();
    pull.push();
    world
        .build(&pull.start_run("CI"), &["a.test", "b.test"])
        .await;
    assert_line(&pull, &["no change since", &first]);

    pull.merge();
    world.pass(5).await;
    let next = world.repo.open_pull_request("next");
    world.build(&next.start_run("CI"), &["b.test"]).await;
    assert_eq!(marked(&next, '-'), ["a.test"]);
    assert_line(&next, &["changed since", &pull.head()]);
}

#[tokio::test(start_paused = true)]
async fn every_kind_of_baseline_on_sqlite() {
    base_branch_then_earlier_head_then_merge(World::with_contract().await).await;
}

#[tokio::test(start_paused = true)]
async fn every_kind_of_baseline_on_postgres() {
    net::isolate();
    let postgres = Postgres::start();
    let setup = Setup {
        database: Some(postgres.url().parse().unwrap()),
        settings: contract,
        ..Setup::default()
    };
    base_branch_then_earlier_head_then_merge(World::with(setup).await).await;
}

#[tokio::test(start_paused = true)]
async fn by_default_no_push_or_re_run_hides_a_finding_and_a_cache_miss_is_none() {
    let world = World::new().await;
    for hosts in [&["a.test", "cold.test"][..], &["a.test"]] {
        world.repo.push();
        world.build(&world.repo.start_run("CI"), hosts).await;
    }
    let pull = world.landed_pull(&["a.test", "cold.test"]).await;
    assert_line(
        &pull,
        &["Nothing new, compared with the last 2 runs on <code>main"],
    );

    pull.push();
    let run = pull.start_run("CI");
    let job = world.build(&run, &["a.test", "b.test"]).await;
    world.record(run.rerun_job(&job), &["a.test"]).await;
    run.complete();
    world.pass(15).await;
    assert_line(
        &pull,
        &["* `node` reached **`b[.]test`**", "new in this push"],
    );

    pull.push();
    let second = pull.head();
    world
        .build(&pull.start_run("CI"), &["b.test", "c.test"])
        .await;
    pull.push();
    world
        .build(&pull.start_run("CI"), &["b.test", "d.test"])
        .await;
    assert_eq!(marked(&pull, '+'), ["b.test", "d.test"]);
    assert_line(&pull, &["b[.]test", "already in", &second[..7]]);
    assert_line(&pull, &["d[.]test", "new in this push"]);
}

#[tokio::test(start_paused = true)]
async fn compared_with_the_base_a_further_push_hides_nothing() {
    let world = World::with_settings(|settings| {
        contract(settings);
        settings.compare = Compare::Base;
    })
    .await;
    world.build(&world.repo.start_run("CI"), &["a.test"]).await;
    let pull = world.landed_pull(&["a.test", "b.test"]).await;
    pull.push();
    world
        .build(&pull.start_run("CI"), &["a.test", "b.test"])
        .await;
    assert_eq!(marked(&pull, '+'), ["b.test"]);
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_or_incomplete_job_is_no_baseline() {
    let world = World::with_contract().await;
    let pull = world.landed_pull(&["a.test"]).await;
    let good = pull.head();
    for is_cancelled in [true, false] {
        pull.push();
        let run = pull.start_run("CI");
        let job = world.start(run.job("build")).await;
        if is_cancelled {
            world.seal(&job, &["b.test"]).await;
            job.cancel();
        } else {
            world.put(&cut_short(profile(&job, &["b.test"]))).await;
            job.complete(&[]);
        }
        run.complete();
        world.pass(5).await;
    }
    pull.push();
    world
        .build(&pull.start_run("CI"), &["a.test", "b.test"])
        .await;
    assert_eq!(marked(&pull, '+'), ["b.test"]);
    assert_line(&pull, &["changed since", &good]);
}

#[tokio::test(start_paused = true)]
async fn each_leg_is_compared_with_its_own_in_any_order() {
    let world = World::with_contract().await;
    let pull = world.repo.open_pull_request("bump");
    for (order, extra) in [(["18", "20", "22"], None), (["22", "18", "20"], Some("18"))] {
        pull.push();
        let run = pull.start_run("CI");
        for node in order {
            let own = format!("node{node}.test");
            let mut hosts = vec![own.as_str()];
            hosts.extend((extra == Some(node)).then_some("node22.test"));
            world
                .record(run.matrix_job("test", &[("node", node)]), &hosts)
                .await;
        }
        run.complete();
        world.pass(5).await;
    }
    assert_eq!(marked(&pull, '+'), ["node22.test"]);
    assert_eq!(marked(&pull, '-'), [""; 0]);
    assert_line(&pull, &["+1", "test (18)"]);
    assert_line(&pull, &["test (20)", "no change"]);
}

#[tokio::test(start_paused = true)]
async fn a_forks_record_is_shown_and_never_becomes_the_base_branchs() {
    let world = World::without_webhooks().await;
    world.build(&world.repo.start_run("CI"), &["a.test"]).await;
    let fork = world.repo.open_fork_pull_request("stranger", "main");
    let run = fork.start_run("CI");
    let job = run.job("build").start("vm");
    // Not even on an agent's word that it was a push to main.
    let mut claimed = profile(&job, &["a.test", "evil.test"]);
    let identity = claimed.run.as_mut().unwrap();
    (identity.event, identity.git_ref) = ("push".into(), "refs/heads/main".into());
    identity.pull_request = 0;
    world.put(&claimed).await;
    job.complete(&[]);
    run.complete();
    world.pass(5).await;
    assert_eq!(marked(&fork, '+'), ["evil.test"]);
    assert!(world.review(&fork, &fork.head()).await.from_fork);

    fork.merge();
    world.pass(120).await;
    let pull = world.landed_pull(&["a.test", "evil.test"]).await;
    assert_eq!(marked(&pull, '+'), ["evil.test"]);
}

#[tokio::test(start_paused = true)]
async fn a_profile_of_an_older_head_is_only_a_baseline() {
    let world = World::with_contract().await;
    let pull = world.repo.open_pull_request("bump");
    let (old_head, old_run) = (pull.head(), pull.start_run("CI"));
    let old_job = world.start(old_run.job("build")).await;
    world.pass(2).await;
    pull.push();
    world.build(&pull.start_run("CI"), &["new.test"]).await;
    let superseded = world.review(&pull, &old_head).await;
    assert_eq!(superseded.state(), ReviewState::Superseded);

    world.finish(&old_job, &["old.test"]).await;
    old_run.complete();
    world.pass(15).await;
    assert_eq!(shown(&pull), Shown::Recorded);
    assert_eq!(marked(&pull, '-'), ["old.test"]);

    let reverted = pull.head();
    pull.force_push(&old_head);
    world.build(&pull.start_run("CI"), &["old.test"]).await;
    assert_line(&pull, &["changed since", &reverted]);
    assert_eq!(marked(&pull, '+'), ["old.test"]);
}

#[tokio::test(start_paused = true)]
async fn a_repository_that_builds_only_on_push_is_compared_too() {
    let world = World::with(Setup {
        webhooks: false,
        settings: contract,
        ..Setup::default()
    })
    .await;
    let pull = world.repo.open_pull_request("bump");
    world
        .build(&pull.start_run_on("push", "CI"), &["a.test"])
        .await;
    pull.push();
    let run = pull.start_run_on("push", "CI");
    world.build(&run, &["a.test", "b.test"]).await;
    assert_eq!(marked(&pull, '+'), ["b.test"]);
}

#[tokio::test(start_paused = true)]
async fn a_job_that_went_is_named_and_one_that_came_is_all_new() {
    let world = World::with_contract().await;
    let (ci, release) = (world.repo.start_run("CI"), world.repo.start_run("Release"));
    world.record(ci.job("audit"), &["audit.test"]).await;
    world.record(ci.job("deploy"), &["cloud.test"]).await;
    world.build(&ci, &["a.test"]).await;
    world.build(&release, &["store.test"]).await;

    let pull = world.repo.open_pull_request("bump");
    let run = pull.start_run("CI");
    run.job("deploy").skip();
    world.record(run.job("extra"), &["a.test"]).await;
    world.build(&run, &["a.test"]).await;
    assert_eq!(marked(&pull, '+'), ["a.test"]);
    assert_line(&pull, &["audit", "no longer run"]);
    assert_eq!(body(&pull).matches("no longer run").count(), 1);

    pull.push();
    let run = pull.start_run("CI");
    run.job("extra").skip();
    world.build(&run, &["a.test"]).await;
    assert_line(&pull, &["extra", "no longer run"]);
    assert_eq!(body(&pull).matches("no longer run").count(), 1);
}
