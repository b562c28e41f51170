//! Masks on what is public, and reviews whose evidence was purged.

use runprint_commenter::{CheckRun, Settings};
use runprint_fake_github::{Job, PullRequest};
use runprint_model::{destination::Destination, v1};
use runprint_render::Rules;

use crate::{
    check_run::states,
    world::{Shown, World, assert_line, body, marked, own_comment, profile_id, shown},
};

const POLICY: &str = ".github/runprint.toml";

/// Another service has stored the masks.
async fn masked_world() -> World {
    let world = World::with_settings(with_check).await;
    let rules = v1::Rules {
        masks: vec!["corp.test".into()],
        ..v1::Rules::default()
    };
    world.store.put_rules(&["api"], &rules).await.unwrap();
    world
}

fn with_check(settings: &mut Settings) {
    settings.check_run = Some(CheckRun {
        name: "Runprint".to_owned(),
    });
    POLICY.clone_into(&mut settings.policy_path);
}

fn summary(pull: &PullRequest) -> String {
    pull.check_runs().pop().unwrap().summary
}

async fn purge(world: &World, job: &Job) {
    let job = world.store.job(profile_id("agent", job)).await.unwrap();
    world.store.purge(&job.unwrap()).await.unwrap();
    world.pass(15).await;
}

#[tokio::test(start_paused = true)]
async fn a_public_repository_sees_stand_ins_and_is_judged_on_the_real_names() {
    let world = masked_world().await;
    let base = world.repo.start_run("CI");
    world.build(&base, &["db.corp.test"]).await;
    let pull = world.repo.open_pull_request("bump");
    let run = pull.start_run("CI");
    let unwatched = run.job("ping eu.corp.test").runs_on(&["macos"]);
    unwatched.start("hosted 1").complete(&[]);
    world.build(&run, &["vault.corp.test"]).await;

    let rules = Rules::of_stored(world.store.rules().await.unwrap()).unwrap();
    let stand_in = |host| rules.masks.stand_in(&Destination::new(host)).unwrap();
    let [vault, db] = ["vault.corp.test", "db.corp.test"].map(stand_in);
    assert_eq!([marked(&pull, '+'), marked(&pull, '-')], [[&*vault], [&db]]);
    assert_eq!(states(&pull), ["failure"]);
    assert!(summary(&pull).contains(&vault), "{}", summary(&pull));
    let allow = "[[allow]]\ndestination = \"vault.corp.test\"";
    world.repo.write_file("main", POLICY, allow);
    world.pass(65).await;
    assert_eq!(states(&pull), ["success"]);
    let history = own_comment(&pull).unwrap().history;
    for text in history.into_iter().chain([body(&pull), summary(&pull)]) {
        assert!(!text.contains("corp"), "{text}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_private_repository_sees_the_real_names_until_it_becomes_public() {
    let world = masked_world().await;
    world.repo.set_visibility("private");
    let pull = world.landed_pull(&["db.corp.test"]).await;
    let names_it = || [body(&pull), summary(&pull)].map(|text| text.contains("db.corp"));
    assert_eq!(names_it(), [true; 2]);
    world.repo.set_visibility("public");
    world.pass(65).await;
    assert_eq!(names_it(), [false; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_purged_record_is_missing_evidence_as_a_head_and_no_baseline() {
    let world = World::with_settings(|settings| {
        with_check(settings);
        crate::world::contract(settings);
    })
    .await;
    let base = world.repo.start_run("CI");
    let on_base = world.build(&base, &["a.test", "old-secret.test"]).await;
    let pull = world.repo.open_pull_request("bump");
    let job = world.build(&pull.start_run("CI"), &["a.test"]).await;
    assert_eq!(marked(&pull, '-'), ["old-secret.test"]);
    assert_eq!(states(&pull), ["success"]);
    // So that only the purge can have brought the next look about.
    world.pass(3 * 3600).await;

    purge(&world, &on_base).await;
    let comment = body(&pull);
    assert!(!comment.contains("old-secret") && !comment.contains("no change"));
    assert_eq!(states(&pull), ["failure"]);

    purge(&world, &job).await;
    assert_eq!(shown(&pull), Shown::Incomplete);
    assert_line(&pull, &["an operator purged the record"]);
    assert!(!body(&pull).contains("a[.]test"));
    let confirmation = world.store.confirmation(profile_id("agent", &job)).await;
    assert_eq!(confirmation.unwrap().unwrap().step_names, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn purging_an_earlier_attempt_does_not_lift_its_hold() {
    let world = World::with_settings(with_check).await;
    world.build(&world.repo.start_run("CI"), &["a.test"]).await;
    let pull = world.repo.open_pull_request("bump");
    let run = pull.start_run("CI");
    let first = world.build(&run, &["secret.test"]).await;
    world.record(run.rerun_job(&first), &["a.test"]).await;
    run.complete();
    world.pass(5).await;
    assert!(summary(&pull).contains("secret"));

    purge(&world, &first).await;
    assert_eq!(states(&pull).last().unwrap(), "failure");
    let summary = summary(&pull);
    assert!(summary.contains("purged") && !summary.contains("secret"));
}
