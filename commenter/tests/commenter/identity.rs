//! An agent's word counts only as far as GitHub confirms it.

use runprint_model::{
    Timestamp,
    v1::{Profile, Run, Standing},
};

use crate::world::{
    Setup, Shown::*, World, announce, assert_line, body, marked, own_comment, profile, profile_id,
    shown,
};

async fn standing(world: &World, profile: &Profile) -> Option<Standing> {
    let found = world.store.confirmation(profile.id.parse().unwrap()).await;
    found.unwrap().map(|confirmation| confirmation.standing())
}

#[tokio::test(start_paused = true)]
async fn a_claim_that_github_does_not_bear_out_reaches_no_comment() {
    let world = World::new().await;
    let pull = world.repo.open_pull_request("bump");
    world.github.repository("acme/other");
    let run = pull.start_run("CI");
    let job = world.build(&run, &["a.test"]).await;
    let lies: [fn(&mut Run); 8] = [
        |run| run.runner_name = "another".to_owned(),
        |run| run.github_job_id += 1000,
        |run| run.run_attempt = 2,
        |run| run.run_id += 1000,
        |run| run.repository_id += 1000,
        |run| run.repository = "acme/other".to_owned(),
        |run| run.repository = "uninstalled/shop".to_owned(),
        |run| run.repository = "../..\0".to_owned(),
    ];
    let mut forgeries = Vec::new();
    for (index, lie) in lies.into_iter().enumerate() {
        let mut forged = profile(&job, &["forged.test"]);
        forged.id = profile_id(&format!("liar{index}"), &job).to_string();
        lie(forged.run.as_mut().unwrap());
        world.put(&forged).await;
        assert_eq!(standing(&world, &forged).await, None);
        forgeries.push(forged);
    }
    world.pass(5).await;
    for forged in &forgeries {
        assert_eq!(standing(&world, forged).await, Some(Standing::Unconfirmed));
    }
    world.pass(160).await;
    for forged in &forgeries {
        assert_eq!(standing(&world, forged).await, Some(Standing::Refuted));
        let reviewed = world.store.reviewed_profile(forged.id.parse().unwrap());
        assert_eq!(reviewed.await.unwrap(), None);
    }
    let honest = standing(&world, &profile(&job, &[])).await;
    assert_eq!(
        (honest, shown(&pull)),
        (Some(Standing::Confirmed), Recorded)
    );
    let history = own_comment(&pull).unwrap().history;
    assert!(history.iter().all(|body| !body.contains("forged")));
}

#[tokio::test(start_paused = true)]
async fn a_claim_that_is_changed_loses_its_confirmation() {
    let world = World::new().await;
    let pull = world.repo.open_pull_request("bump");
    let job = world.build(&pull.start_run("CI"), &["a.test"]).await;
    let mut changed = profile(&job, &["a.test"]);
    changed.run.as_mut().unwrap().runner_name = "another".to_owned();
    world.put(&changed).await;
    assert_eq!(standing(&world, &changed).await, None);
    world.pass(130).await;
    assert_eq!(shown(&pull), Incomplete);
}

#[tokio::test(start_paused = true)]
async fn a_job_that_github_shows_late_is_confirmed_then() {
    let world = World::without_webhooks().await;
    let pull = world.repo.open_pull_request("bump");
    let job = pull.start_run("CI").job("build");
    let mut early = profile(&job, &[]);
    early.run.as_mut().unwrap().runner_name = "vm".to_owned();
    world.put(&early).await;
    world.pass(3).await;
    assert_eq!(shown(&pull), NoComment);
    let _started = job.start("vm");
    world.pass(2).await;
    assert_eq!(shown(&pull), Pending);
}

#[tokio::test(start_paused = true)]
async fn head_and_pull_request_come_from_github() {
    let world = World::with_contract().await;
    let victim = world.landed_pull(&["a.test"]).await;
    let pull = world.repo.open_pull_request("other");
    let run = pull.start_run("CI");
    let job = run.job("build").start("vm");
    let mut claimed = profile(&job, &["b.test"]);
    let identity = claimed.run.as_mut().unwrap();
    (identity.pull_request, identity.commit_sha) = (victim.number(), victim.head());
    world.put(&claimed).await;
    job.complete(&[]);
    run.complete();
    world.pass(5).await;
    assert_line(&pull, &["b[.]test"]);
    victim.push();
    world
        .build(&victim.start_run("CI"), &["a.test", "b.test"])
        .await;
    assert_eq!(marked(&victim, '+'), ["b.test"]);
}

#[tokio::test(start_paused = true)]
async fn two_claims_on_one_job_are_a_gap() {
    let world = World::with_contract().await;
    let pull = world.repo.open_pull_request("bump");
    let job = world.build(&pull.start_run("CI"), &["a.test"]).await;
    let mut rival = profile(&job, &[]);
    rival.id = profile_id("rival", &job).to_string();
    world.put(&rival).await;
    world.pass(2).await;
    assert_eq!(shown(&pull), Incomplete);
    assert_line(&pull, &["build", "capture incomplete"]);
    for claimed in [rival, profile(&job, &[])] {
        assert_eq!(
            standing(&world, &claimed).await,
            Some(Standing::Conflicting)
        );
    }
    pull.push();
    world.build(&pull.start_run("CI"), &["a.test"]).await;
    assert!(!body(&pull).contains("change"), "{}", body(&pull));
}

#[tokio::test(start_paused = true)]
async fn final_step_names_replace_unexpanded_ones() {
    let world = World::new().await;
    let pull = world.repo.open_pull_request("bump");
    let run = pull.start_run("CI");
    let job = world.start(run.job("build")).await;
    let mut recorded = profile(&job, &["a.test"]);
    recorded.steps[0].name = "Publish ${{ steps.meta.outputs.v }}".to_owned();
    world.put(&recorded).await;
    world.pass(5).await;
    job.complete(&["Checkout", "Publish 1.2.3"]);
    run.complete();
    world.pass(3).await;
    assert_line(&pull, &["Publish 1.2.3 reached"]);
}

#[tokio::test(start_paused = true)]
async fn a_target_run_is_found_through_its_profile() {
    let world = World::new().await;
    let pull = world.repo.open_fork_pull_request("stranger", "fix");
    let run = pull.start_run_on("pull_request_target", "Label");
    let job = world.build(&run, &["a.test"]).await;
    assert_eq!(shown(&pull), Recorded);
    let found = world.store.confirmation(profile_id("agent", &job)).await;
    assert!(found.unwrap().unwrap().from_fork);
}

#[tokio::test(start_paused = true)]
async fn on_an_enterprise_server_jobs_are_told_apart_by_runner_name_and_time() {
    let setup = Setup {
        enterprise: true,
        ..Setup::default()
    };
    let world = World::with(setup).await;
    let pull = world.repo.open_pull_request("bump");
    let run = pull.start_run("CI");
    let mut profiles = Vec::new();
    for key in ["first", "second", "third"] {
        let job = run.job(key).named("Same").start("vm");
        announce(&world.store, &job).await;
        let mut recorded = profile(&job, &[&format!("{key}.test")]);
        assert_eq!(job.identity().github_job_id, 0);
        let seconds = world.clock.now().as_second() + 2;
        recorded.started_at = Some(Timestamp { seconds, nanos: 0 });
        world.pass(20).await;
        job.complete(&[]);
        profiles.push((job.id(), recorded));
    }
    run.complete();
    for (_, recorded) in profiles.iter().rev() {
        world.put(recorded).await;
    }
    world.pass(5).await;
    assert_eq!(shown(&pull), Recorded);
    let jobs = world.review(&pull, &pull.head()).await.jobs.into_iter();
    let matched: Vec<_> = jobs
        .map(|j| (j.github_job_id, j.profile.unwrap().id))
        .collect();
    let expected: Vec<_> = profiles.into_iter().map(|(id, it)| (id, it.id)).collect();
    assert_eq!(matched, expected);
}

#[tokio::test(start_paused = true)]
async fn a_renamed_repository_keeps_its_comment_and_baselines() {
    let world = World::without_webhooks().await;
    world.build(&world.repo.start_run("CI"), &["a.test"]).await;
    let pull = world.landed_pull(&["a.test"]).await;
    pull.push();
    let run = pull.start_run("CI");
    let job = run.job("build").start("vm");
    let under_old_name = profile(&job, &["a.test", "b.test"]);
    world.repo.rename("acme/store");
    world.put(&under_old_name).await;
    job.complete(&[]);
    run.complete();
    world.pass(5).await;
    assert_eq!(marked(&pull, '+'), ["b.test"]);
    assert_line(&pull, &["acme/store/commit/"]);
}

#[tokio::test(start_paused = true)]
async fn a_claim_under_another_repositorys_name_makes_no_record_expected() {
    let world = World::new().await;
    world.github.repository("acme/other");
    let pull = world.repo.open_pull_request("bump");
    let run = pull.start_run("CI");
    let unwatched = run.job("mac").runs_on(&["macos"]).start("hosted 1");
    let mut forged = profile(&unwatched, &[]);
    forged.run.as_mut().unwrap().repository = "acme/other".to_owned();
    world.put(&forged).await;
    unwatched.complete(&[]);
    world.build(&run, &["a.test"]).await;
    world.pass(300).await;
    assert_eq!(shown(&pull), Recorded);
}
