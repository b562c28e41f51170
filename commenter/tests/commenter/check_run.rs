//! The optional check run.

use runprint_commenter::CheckRun;
use runprint_fake_github::PullRequest;
use runprint_policy::{Outcome, Policy, Verdict};
use runprint_render::stated;

use crate::world::{Shown, World, body, cut_short, profile, shown};

const POLICY: &str = ".github/runprint.toml";
const ALLOW: &str = "[[allow]]\ndestination = \"new.test\"\n";

/// With `a.test` recorded on the base branch.
async fn world() -> World {
    let world = World::with_settings(|settings| {
        settings.check_run = Some(CheckRun {
            name: "Runprint".to_owned(),
        });
        POLICY.clone_into(&mut settings.policy_path);
    })
    .await;
    world.build(&world.repo.start_run("CI"), &["a.test"]).await;
    world
}

pub fn states(pull: &PullRequest) -> Vec<String> {
    let checks = pull.check_runs().into_iter();
    checks
        .map(|it| it.conclusion.unwrap_or(it.status))
        .collect()
}

#[tokio::test(start_paused = true)]
async fn there_is_none_unless_asked_for() {
    let pull = World::new().await.landed_pull(&["a.test"]).await;
    assert!(pull.check_runs().is_empty());
}

#[tokio::test(start_paused = true)]
async fn only_the_base_branchs_policy_allows_a_finding() {
    let world = world().await;
    world.repo.write_file("bump", POLICY, ALLOW);
    let pull = world.landed_pull(&["a.test", "new.test"]).await;
    assert_eq!(states(&pull), ["failure"]);
    let summary = pull.check_runs().remove(0).summary;
    assert!(
        summary.replace("[.]", ".").contains("new.test"),
        "{summary}"
    );

    // The comment now says "no change", which does not make the finding go away.
    pull.push();
    world
        .build(&pull.start_run("CI"), &["a.test", "new.test"])
        .await;
    assert_eq!(states(&pull), ["failure"]);

    world.repo.write_file("main", POLICY, "[[allow]]\nhost = 1");
    world.pass(65).await;
    assert_eq!(states(&pull), ["failure"]);
    let summary = pull.check_runs().remove(0).summary;
    assert!(
        summary.contains("runprint.toml") && summary.contains("host"),
        "{summary}"
    );
    world.repo.write_file("main", POLICY, ALLOW);
    world.pass(65).await;
    assert_eq!(states(&pull), ["success"]);
    let writes = world.writes();
    world.pass(600).await;
    assert_eq!(world.writes(), writes);
}

#[tokio::test(start_paused = true)]
async fn a_policy_that_is_a_folder_or_too_large_fails_the_check() {
    for (path, text) in [
        (format!("{POLICY}/rules.toml"), ALLOW.to_owned()),
        (POLICY.to_owned(), "#".repeat((1 << 20) + 1)),
    ] {
        let world = world().await;
        world.repo.write_file("main", &path, &text);
        let pull = world.landed_pull(&["a.test"]).await;
        assert_eq!(states(&pull), ["failure"]);
        let summary = pull.check_runs().remove(0).summary;
        assert!(summary.contains("no file of at most 1 MB"), "{summary}");
    }
}

#[tokio::test(start_paused = true)]
async fn re_run_on_the_check_judges_it_again_at_once() {
    let world = world().await;
    let pull = world.landed_pull(&["new.test"]).await;
    world.pass(7200).await;
    pull.rerun_check();
    world.pass(2).await;
    assert_eq!(states(&pull), ["failure", "failure"]);
    world.repo.write_file("main", POLICY, ALLOW);
    pull.rerun_check();
    world.pass(2).await;
    assert_eq!(states(&pull), ["failure", "failure", "success"]);
}

#[tokio::test(start_paused = true)]
async fn a_clean_rerun_does_not_launder_a_finding() {
    let world = world().await;
    let pull = world.repo.open_pull_request("bump");
    let run = pull.start_run("CI");
    let first = world.build(&run, &["new.test"]).await;
    let second = world.start(run.rerun_job(&first)).await;
    world.pass(2).await;
    assert_eq!(states(&pull), ["failure", "in_progress"]);
    world.finish(&second, &["a.test"]).await;
    run.complete();
    world.pass(5).await;
    assert_eq!(states(&pull), ["failure", "failure"]);
}

#[tokio::test(start_paused = true)]
async fn it_fails_without_evidence_and_ends_when_the_head_moves() {
    let world = world().await;
    let pull = world.repo.open_pull_request("bump");
    let left = pull.head();
    world.start(pull.start_run("CI").job("build")).await;
    world.pass(2).await;
    assert_eq!(states(&pull), ["in_progress"]);

    pull.push();
    let run = pull.start_run("CI");
    let job = world.start(run.job("build")).await;
    world.put(&cut_short(profile(&job, &["a.test"]))).await;
    job.complete(&[]);
    run.complete();
    world.pass(5).await;
    assert_eq!(states(&pull), ["failure"]);
    world.seal(&job, &["a.test"]).await;
    world.pass(2).await;
    assert_eq!(states(&pull), ["success"]);
    pull.force_push(&left);
    assert_eq!(states(&pull), ["cancelled"]);
}

#[tokio::test(start_paused = true)]
async fn the_comment_does_not_depend_on_the_checks_permissions() {
    let world = world().await;
    let least = [("actions", "read"), ("pull_requests", "write")];
    world.github.register_app(&least);
    let pull = world.repo.open_pull_request("bump");
    world.build(&pull.start_run("CI"), &["a.test"]).await;
    assert_eq!((shown(&pull), states(&pull).len()), (Shown::Recorded, 0));
}

#[tokio::test(start_paused = true)]
async fn a_check_that_is_refused_leaves_no_comment_pending() {
    let world = world().await;
    let least = [("actions", "read"), ("pull_requests", "write")];
    world.github.register_app(&least);
    let pull = world.repo.open_pull_request("bump");
    let run = pull.start_run("CI");
    let silent = world.start(run.job("build")).await;
    world.pass(1100).await;
    silent.complete(&[]);
    run.complete();
    world.pass(125).await;
    assert_eq!(shown(&pull), Shown::Incomplete);
}

#[tokio::test(start_paused = true)]
async fn neither_gate_passes_a_head_whose_jobs_all_ran_unwatched() {
    let world = world().await;
    let pull = world.repo.open_pull_request("bump");
    let run = pull.start_run("Mac");
    let job = run.job("mac").runs_on(&["macos"]);
    job.start("hosted 1").complete(&[]);
    run.complete();
    world.pass(5).await;
    assert_eq!(states(&pull), ["failure"]);
    let (body, head) = (body(&pull), pull.head().parse().unwrap());
    assert_eq!(shown(&pull), Shown::Incomplete);
    let verdict = Verdict::new(
        stated::evidence("comment", body.as_bytes(), &head, None),
        &Policy::default(),
    );
    assert_eq!(verdict.outcome, Outcome::NoEvidence);
}
