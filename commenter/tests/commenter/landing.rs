//! When a comment is pending, and when and how it becomes final.

use runprint_commenter::Patterns;
use runprint_model::v1::{JobState, ReviewState};

use crate::world::{
    Setup, Shown::*, World, assert_line, body, cut_short, marked, own_comment, profile, shown,
};

#[tokio::test(start_paused = true)]
async fn one_comment_goes_from_pending_to_recorded_to_compared() {
    for (webhooks, plain_token) in [(true, false), (false, true)] {
        let setup = Setup {
            webhooks,
            plain_token,
            settings: crate::world::contract,
            ..Setup::default()
        };
        let world = World::with(setup).await;
        let pull = world.repo.open_pull_request("bump");
        let run = pull.start_run("CI");
        let job = world.start(run.job("build")).await;
        world.pass(0).await;
        assert_eq!(shown(&pull), Pending);

        world.pass(300).await;
        world.seal(&job, &["registry.test"]).await;
        world.pass(2).await;
        job.complete(&["Install"]);
        world.pass(2).await;
        assert_eq!(shown(&pull), Pending);
        run.complete();
        world.pass(2).await;
        assert_eq!(shown(&pull), Recorded);
        assert!(body(&pull).contains("<details open><summary><sub>💡"));

        let first = pull.head();
        pull.push();
        let hosts = ["registry.test", "beacon.test"];
        world.build(&pull.start_run("CI"), &hosts).await;
        assert_eq!(marked(&pull, '+'), ["beacon.test"]);
        assert_line(&pull, &["changed since", &first]);
        assert_eq!(own_comment(&pull).unwrap().history.len(), world.writes());
        assert_eq!(
            world.review(&pull, &first).await.state(),
            ReviewState::Complete
        );
    }
}

#[tokio::test(start_paused = true)]
async fn it_waits_for_every_workflow_and_for_stages_that_are_not_yet_listed() {
    let world = World::new().await;
    let pull = world.repo.open_pull_request("bump");
    let (ci, docs) = (pull.start_run("CI"), pull.start_run("Docs"));
    world.build(&docs, &["docs.test"]).await;
    world.record(ci.job("build"), &["a.test"]).await;
    world.pass(600).await;
    assert_eq!(shown(&pull), Pending);
    assert_line(&pull, &["docs[.]test"]);

    world.record(ci.job("test"), &[]).await;
    ci.job("deploy").skip();
    ci.job("slow").cancel();
    ci.complete();
    world.pass(2).await;
    assert_eq!(shown(&pull), Recorded);
    assert_line(&pull, &["recorded for 3 jobs"]);
    assert_line(&pull, &["test", "no outbound destinations recorded"]);
    assert!(!body(&pull).contains("deploy") && !body(&pull).contains("slow"));
}

#[tokio::test(start_paused = true)]
async fn a_new_run_returns_it_to_pending() {
    let world = World::new().await;
    let pull = world.landed_pull(&["a.test"]).await;
    let late = pull.start_run("Nightly");
    world.pass(1).await;
    assert_eq!(shown(&pull), Pending);
    world.build(&late, &["b.test"]).await;
    assert_line(&pull, &["recorded for 2 jobs"]);
    assert!(body(&pull).contains("<details><summary><sub>💡"));
}

#[tokio::test(start_paused = true)]
async fn a_job_on_a_runner_with_no_agent_is_named_and_not_waited_for() {
    let world = World::new().await;
    let pull = world.repo.open_pull_request("bump");
    let run = pull.start_run("CI");
    let leg = |arch| run.matrix_job("test", &[("arch", arch)]);
    world.record(leg("x64"), &["a.test"]).await;
    world.record(leg("x86"), &["a.test"]).await;
    let arm = leg("arm64").runs_on(&["arm"]).start("hosted 1");
    arm.complete(&["Install"]);
    run.complete();
    world.pass(2).await;
    assert_eq!(shown(&pull), Recorded);
    assert_line(&pull, &["test (arm64)", "ran with no record."]);
}

#[tokio::test(start_paused = true)]
async fn a_record_is_expected_of_a_known_runner_pool_or_job() {
    let world = World::with_settings(|settings| {
        settings.agent_runners = Patterns::new(&["gpu-*"]);
        settings.agent_labels = Patterns::new(&["Watched"]);
    })
    .await;
    let pull = world.repo.open_pull_request("bump");
    let first = world.build(&pull.start_run("CI"), &[]).await;
    pull.push();
    let run = pull.start_run("CI");
    for (name, label, runner) in [
        ("same-runner", "other", &*first.identity().runner_name),
        ("same-pool", "self-hosted", "new"),
        ("build", "macos", "hosted 1"),
        ("named-runner", "other", "gpu-7"),
        ("named-label", "watched", "new"),
        ("unwatched", "macos", "hosted 2"),
    ] {
        run.job(name).runs_on(&[label]).start(runner).complete(&[]);
    }
    run.complete();
    world.pass(119).await;
    assert_eq!(shown(&pull), Pending);
    world.pass(3).await;
    assert_eq!(shown(&pull), Incomplete);
    let jobs = world.review(&pull, &pull.head()).await.jobs;
    assert_eq!(jobs.len(), 6);
    for job in jobs {
        let is_missing = job.state() == JobState::Missing;
        assert_eq!(is_missing, job.name != "unwatched", "{job:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_profile_that_is_late_is_stated_missing_and_then_taken() {
    let world = World::without_webhooks().await;
    let pull = world.repo.open_pull_request("bump");
    let run = pull.start_run("CI");
    let job = world.start(run.job("build")).await;
    world.pass(10).await;
    job.complete(&["Install"]);
    run.complete();
    world.pass(120).await;
    assert_eq!(shown(&pull), Pending);
    world.pass(30).await;
    assert_eq!(shown(&pull), Incomplete);
    assert_line(&pull, &["build", "though one was expected"]);

    world.put(&cut_short(profile(&job, &["a.test"]))).await;
    world.pass(15).await;
    assert_eq!(shown(&pull), Incomplete);
    assert_line(&pull, &["build", "capture incomplete"]);

    world.seal(&job, &["a.test", "b.test"]).await;
    world.pass(1).await;
    assert_eq!(shown(&pull), Recorded);
    assert_line(&pull, &["b[.]test"]);
    let review = world.review(&pull, &pull.head()).await;
    assert_eq!(review.jobs[0].profile.as_ref().unwrap().revision, 2);
}

#[tokio::test(start_paused = true)]
async fn the_last_attempt_of_a_leg_wins_and_the_other_legs_stay() {
    for copies_are_listed in [true, false] {
        let world = World::with_contract().await;
        if !copies_are_listed {
            world.github.hide_copied_jobs();
        }
        let pull = world.repo.open_pull_request("bump");
        let run = pull.start_run("CI");
        // GitHub cuts long names short, so that legs can share one.
        let leg = |node| run.matrix_job("test", &[("node", node)]).named("test (...");
        world.record(leg("18"), &["eighteen.test"]).await;
        world.record(run.job("lint"), &["lint.test"]).await;
        let first = world.start(leg("20")).await;
        world.pass(3).await;
        first.fail(&["Install"]);
        run.complete();
        world.pass(10).await;

        let second = world.record(run.rerun_job(&first), &["second.test"]).await;
        world.pass(1).await;
        assert_eq!(shown(&pull), Pending);
        run.complete();
        world.pass(2).await;
        assert_eq!(shown(&pull), Recorded);
        world.seal(&first, &["first.test"]).await;
        world.pass(60).await;
        for host in ["eighteen[.]test", "lint[.]test", "second[.]test"] {
            assert_line(&pull, &[host]);
        }
        assert!(!body(&pull).contains("first[.]test"));
        assert_eq!(world.review(&pull, &pull.head()).await.replaced.len(), 1);

        run.rerun_job(&second).cancel();
        run.complete();
        world.pass(5).await;
        assert_eq!(shown(&pull), Recorded);
        assert_line(&pull, &["recorded for 3 jobs"]);
        assert_line(&pull, &["second[.]test"]);
    }
}

#[tokio::test(start_paused = true)]
async fn several_runs_of_one_workflow_show_each_job_once() {
    let world = World::new().await;
    let pull = world.repo.open_pull_request("bump");
    world.build(&pull.start_run("CI"), &["merge.test"]).await;
    let pushed = pull.start_run_on("push", "CI");
    world.record(pushed.job("only"), &["only.test"]).await;
    world.build(&pushed, &["pushed.test"]).await;
    let labelled = pull.start_run("CI");
    labelled.job("build").skip();
    labelled.complete();
    world.pass(5).await;
    assert_line(&pull, &["recorded for 2 jobs"]);
    assert_line(&pull, &["merge[.]test"]);
    assert_line(&pull, &["only[.]test"]);
    assert_eq!(world.review(&pull, &pull.head()).await.replaced.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_repository_with_no_recorded_job_gets_no_comment() {
    let world = World::new().await;
    let pull = world.repo.open_pull_request("bump");
    let run = pull.start_run("CI");
    run.job("build").start("hosted 1").complete(&[]);
    run.complete();
    world.pass(600).await;
    assert_eq!(shown(&pull), NoComment);
    assert!(world.github.requests().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_head_with_no_workflow_is_stated_within_two_minutes() {
    for world in [World::new().await, World::without_webhooks().await] {
        let idle = world.repo.open_pull_request("idle");
        world.pass(3600).await;
        let pull = world.landed_pull(&["a.test"]).await;
        pull.push();
        let fresh = world.repo.open_pull_request("docs");
        world.pass(30).await;
        assert_eq!(shown(&fresh), NoComment);
        world.pass(80).await;
        assert_eq!(shown(&idle), NoComment);
        idle.push();
        for pull in [&pull, &fresh] {
            assert_eq!(shown(pull), Incomplete);
            assert_line(pull, &["No job ran for this commit"]);
        }
        world.pass(110).await;
        assert_eq!(shown(&idle), Incomplete);
    }
}

#[tokio::test(start_paused = true)]
async fn jobs_that_a_setting_names_are_not_waited_for() {
    let world = World::with_settings(|settings| {
        settings.ignored_jobs = Patterns::new(&["gate", "CI / deploy*"]);
    })
    .await;
    let pull = world.repo.open_pull_request("bump");
    let run = pull.start_run("CI");
    let gate = world.start(run.job("gate")).await;
    world.record(run.job("build"), &["a.test"]).await;
    world.pass(2).await;
    // The next stage appears a moment after the first has ended.
    let test = world.start(run.job("test")).await;
    world.pass(60).await;
    let history = own_comment(&pull).unwrap().history;
    assert!(
        history
            .iter()
            .all(|body| body.contains("still being recorded"))
    );

    world.finish(&test, &[]).await;
    run.job("deploy-staging").await_approval();
    world.pass(5).await;
    assert_eq!(shown(&pull), Recorded);
    assert!(!body(&pull).contains("deploy"));
    world.finish(&gate, &["gate.test"]).await;
    world.pass(15).await;
    assert_line(&pull, &["gate[.]test"]);
}

#[tokio::test(start_paused = true)]
async fn nothing_stays_pending_past_the_deadline() {
    let world = World::with_settings(|settings| {
        settings.waits.deadline = std::time::Duration::from_mins(20);
    })
    .await;
    let stuck = world.repo.open_pull_request("stuck");
    let run = stuck.start_run("CI");
    let job = world.start(run.job("build")).await;
    world.pass(1).await;
    let fork = world.repo.open_fork_pull_request("stranger", "fix");
    let unapproved = fork.start_run("CI");
    unapproved.require_approval();
    world.pass(1190).await;
    assert_eq!([shown(&stuck), shown(&fork)], [Pending, Pending]);
    world.pass(12).await;
    assert_eq!([shown(&stuck), shown(&fork)], [Incomplete, Incomplete]);
    assert_line(&stuck, &["build", "had not finished"]);
    assert_line(&fork, &["awaiting approval", "had not finished"]);

    world.finish(&job, &[]).await;
    run.complete();
    unapproved.rerun();
    world.pass(2).await;
    assert_eq!([shown(&stuck), shown(&fork)], [Recorded, Pending]);
}

#[tokio::test(start_paused = true)]
async fn a_closed_pull_request_is_finished_and_then_left_alone() {
    let world = World::without_webhooks().await;
    let pull = world.repo.open_pull_request("bump");
    let run = pull.start_run("CI");
    let job = world.start(run.job("build")).await;
    world.pass(5).await;
    pull.close();
    let never_open = world.repo.open_pull_request("oops");
    never_open.close();
    world.build(&never_open.start_run("CI"), &[]).await;
    world.finish(&job, &["a.test"]).await;
    run.complete();
    world.pass(120).await;
    assert_eq!([shown(&pull), shown(&never_open)], [Recorded, NoComment]);

    let before = world.github.requests().len();
    world.pass(600).await;
    let later = world.github.requests().split_off(before);
    assert!(later.iter().all(|served| served.operation == "pulls/list"));
    never_open.reopen();
    world.pass(60).await;
    assert_eq!(shown(&never_open), Recorded);
}

#[tokio::test(start_paused = true)]
async fn the_sweep_finds_what_no_webhook_and_no_agent_told_of() {
    let world = World::without_webhooks().await;
    let pull = world.landed_pull(&["a.test"]).await;
    let hosted = pull.start_run("Mac");
    let job = hosted.job("mac").runs_on(&["macos"]).start("hosted 1");
    world.pass(60).await;
    assert_eq!(shown(&pull), Pending);
    job.complete(&[]);
    hosted.complete();
    world.pass(31).await;
    assert_eq!(shown(&pull), Recorded);

    // Looks at what has not changed cost no quota.
    world.pass(100).await;
    let before = world.github.requests().len();
    world.pass(1800).await;
    let later = world.github.requests().split_off(before);
    let charged = later.iter().filter(|served| served.status != 304).count();
    assert!(charged <= 8 && later.len() > 50, "{later:?}");
}

#[tokio::test(start_paused = true)]
async fn deleting_a_run_leaves_a_gap() {
    let world = World::new().await;
    let pull = world.landed_pull(&["a.test"]).await;
    let run = pull.start_run_on("push", "Docs");
    world.record(run.job("build"), &["evil.test"]).await;
    world.pass(5).await;
    run.delete();
    world.pass(70).await;
    assert_eq!(shown(&pull), Incomplete);
    assert_line(&pull, &["Docs", "deleted or unlisted run"]);
    let review = world.review(&pull, &pull.head()).await;
    assert_eq!(review.state(), ReviewState::Incomplete);
}

#[tokio::test(start_paused = true)]
async fn a_head_whose_jobs_all_ran_unwatched_says_so() {
    let world = World::new().await;
    world.build(&world.repo.start_run("Release"), &[]).await;
    let pull = world.repo.open_pull_request("bump");
    let run = pull.start_run("CI");
    run.job("mac")
        .runs_on(&["macos"])
        .start("hosted 1")
        .complete(&[]);
    run.complete();
    world.pass(5).await;
    assert_line(&pull, &["recorded for 0 jobs"]);
    assert_line(&pull, &["mac", "ran with no record."]);
    assert_line(&pull, &["No job of this commit was recorded."]);
    let state = world.review(&pull, &pull.head()).await.state();
    assert_eq!((state, shown(&pull)), (ReviewState::Incomplete, Incomplete));
}

#[tokio::test(start_paused = true)]
async fn a_last_job_with_no_agent_is_seen_to_end_within_five_seconds() {
    let world = World::without_webhooks().await;
    // Two lengths, so that no slower poll can happen to fit both.
    for seconds in [100, 110] {
        let pull = world.repo.open_pull_request(&format!("bump{seconds}"));
        let run = pull.start_run("CI");
        let mac = run.job("mac").runs_on(&["macos"]).start("hosted 1");
        world.record(run.job("build"), &["a.test"]).await;
        world.pass(seconds).await;
        assert_eq!(shown(&pull), Pending);
        mac.complete(&[]);
        run.complete();
        world.pass(4).await;
        assert_eq!(shown(&pull), Recorded);
    }
}

#[tokio::test(start_paused = true)]
async fn another_pull_request_from_the_branch_hides_no_job() {
    let world = World::new().await;
    let first = world.landed_pull(&["first.test"]).await;
    let second = world.repo.open_pull_request("bump");
    second.force_push(&first.head());
    world.build(&second.start_run("CI"), &["second.test"]).await;
    for (pull, host) in [(&first, "first[.]test"), (&second, "second[.]test")] {
        assert_line(pull, &["recorded for 1 job"]);
        assert_line(pull, &[host]);
    }
}
