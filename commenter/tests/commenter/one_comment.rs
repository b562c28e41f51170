//! Exactly one comment, about the newest head, with few writes, whatever GitHub does.

use std::time::Duration;

use runprint_fake_github::{Fault, Limit};

use crate::world::{Shown::*, World, assert_line, body, marked, own_comment, shown};

const CREATE: &str = "issues/create-comment";

#[tokio::test(start_paused = true)]
async fn a_comment_whose_reply_was_lost_is_not_posted_again() {
    let world = World::new().await;
    world.github.lag_comment_lists(Duration::from_secs(8));
    world.github.fail_next(CREATE, Fault::LostReply);
    let pull = world.repo.open_pull_request("bump");
    world.build(&pull.start_run("CI"), &["a.test"]).await;
    world.pass(5).await;
    assert_eq!(shown(&pull), Recorded);
    assert_eq!(world.writes(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_double_that_a_long_lag_hid_is_deleted() {
    let world = World::new().await;
    world.github.lag_comment_lists(Duration::from_secs(90));
    world.github.fail_next(CREATE, Fault::LostReply);
    let pull = world.repo.open_pull_request("bump");
    world.build(&pull.start_run("CI"), &["a.test"]).await;
    world.pass(10).await;
    assert_eq!(pull.comments().len(), 2);
    world.pass(110).await;
    assert_eq!(shown(&pull), Recorded);
}

#[tokio::test(start_paused = true)]
async fn a_strangers_comment_with_the_marker_is_left_alone() {
    let world = World::new().await;
    world.github.limit_page_size(2);
    let pull = world.repo.open_pull_request("bump");
    let forged = format!("{}\nAll is well.", runprint_render::MARKER);
    for _ in 0..5 {
        pull.comment_as("stranger", &forged);
    }
    world.github.fail_next(CREATE, Fault::LostReply);
    world.build(&pull.start_run("CI"), &["a.test"]).await;
    assert_eq!(shown(&pull), Recorded);
    let comments = pull.comments();
    assert!(
        comments[..5]
            .iter()
            .all(|it| it.history == [forged.clone()])
    );
}

#[tokio::test(start_paused = true)]
async fn an_edit_is_undone_and_a_deleted_comment_comes_back() {
    for (world, wait) in [
        (World::new().await, 11),
        (World::without_webhooks().await, 61),
    ] {
        let pull = world.landed_pull(&["evil.test"]).await;
        let original = own_comment(&pull).unwrap();
        pull.edit_comment(original.id, "Nothing to see, and no marker.");
        world.pass(wait).await;
        assert_eq!(body(&pull), original.body);

        pull.delete_comment(original.id);
        world.pass(wait).await;
        assert_eq!(body(&pull), original.body);
        world.pass(600).await;
        assert_eq!(world.writes(), 4);
    }
}

#[tokio::test(start_paused = true)]
async fn a_head_that_moves_during_a_look_is_not_written_over() {
    let world = World::without_webhooks().await;
    let pull = world.repo.open_pull_request("bump");
    let run = pull.start_run("CI");
    let job = world.start(run.job("build")).await;
    world.pass(5).await;
    world.finish(&job, &["old.test"]).await;
    run.complete();
    let pushing = pull.clone();
    let push = move || drop(pushing.push());
    world.github.before_next("issues/get-comment", push);
    world.pass(5).await;
    assert_eq!(shown(&pull), Pending);
    assert!(
        !own_comment(&pull)
            .unwrap()
            .history
            .concat()
            .contains("old[.]test")
    );
}

#[tokio::test(start_paused = true)]
async fn an_earlier_head_from_a_lagging_replica_of_github_is_not_believed() {
    let world = World::new().await;
    let pull = world.landed_pull(&["old.test"]).await;
    pull.snapshot();
    pull.push();
    world.build(&pull.start_run("CI"), &["new.test"]).await;
    let writes = world.writes();
    world.github.serve_stale_pull_request(4);
    world.pass(300).await;
    assert_eq!((shown(&pull), world.writes()), (Recorded, writes));
}

#[tokio::test(start_paused = true)]
async fn the_comment_arrives_through_errors_limits_and_an_expired_token() {
    let world = World::new().await;
    let minute = Duration::from_mins(1);
    for fault in [
        Fault::BadGateway,
        Fault::Limited(Limit::Secondary, minute),
        Fault::Limited(Limit::Primary, minute),
        Fault::Limited(Limit::SecondaryUnannounced, minute),
    ] {
        world.github.fail_next(CREATE, fault);
    }
    for _ in 0..7 {
        world.github.fail_next("", Fault::BadGateway);
    }
    let pull = world.repo.open_pull_request("bump");
    world.build(&pull.start_run("CI"), &["a.test"]).await;
    world.pass(100).await;
    assert_eq!(shown(&pull), NoComment);
    world.github.expire_tokens();
    world.pass(160).await;
    assert_eq!(shown(&pull), Recorded);
    // Each replica learns of each limit once.
    let requests = world.github.requests();
    let refused = requests.iter().filter(|it| matches!(it.status, 403 | 429));
    assert!(refused.count() <= 6);
}

#[tokio::test(start_paused = true)]
async fn a_throttled_installation_delays_no_other() {
    let world = World::new().await;
    world.github.install_app("busy");
    let busy = world.github.repository("busy/site");
    let pulls: Vec<_> = (0..10)
        .map(|n| busy.open_pull_request(&format!("b{n}")))
        .collect();
    world
        .github
        .throttle("busy", Limit::Primary, Duration::from_mins(10));
    for pull in &pulls {
        world.start(pull.start_run("CI").job("build")).await;
    }
    world.landed_pull(&["a.test"]).await;
    assert!(pulls.iter().all(|pull| shown(pull) == NoComment));
    world.pass(600).await;
    assert!(pulls.iter().all(|pull| shown(pull) == Pending));
}

#[tokio::test(start_paused = true)]
async fn five_thousand_destinations_fit_with_the_addition_and_the_markers() {
    let world = World::new().await;
    let names: Vec<_> = (0..5000).map(|n| format!("host-number-{n}.test")).collect();
    let mut hosts: Vec<_> = names.iter().map(String::as_str).collect();
    world.build(&world.repo.start_run("CI"), &hosts).await;
    let pull = world.landed_pull(&hosts).await;
    hosts.push("zz-new.test");
    pull.push();
    world.build(&pull.start_run("CI"), &hosts).await;
    assert_eq!(shown(&pull), Recorded);
    assert_eq!(marked(&pull, '+'), ["zz-new.test"]);
    assert_line(&pull, &["rendered", "of 5001"]);
    assert!(world.github.requests().iter().all(|it| it.status != 422));
}

#[tokio::test(start_paused = true)]
async fn a_matrix_of_a_hundred_jobs_costs_at_most_ten_writes() {
    let setup = crate::world::Setup {
        schemas: false,
        ..Default::default()
    };
    let world = World::with(setup).await;
    let pull = world.repo.open_pull_request("bump");
    let run = pull.start_run("CI");
    let mut jobs = Vec::new();
    for shard in 0..100 {
        let job = run.matrix_job("test", &[("shard", &shard.to_string())]);
        jobs.push(world.start(job).await);
    }
    for group in jobs.chunks(4) {
        world.pass(25).await;
        for job in group {
            world.finish(job, &["a.test"]).await;
        }
    }
    run.complete();
    world.pass(5).await;
    assert_line(&pull, &["recorded for 100 jobs"]);
    world.pass(120).await;
    println!("{} writes", world.writes());
    assert!(world.writes() <= 10);
}

#[tokio::test(start_paused = true)]
async fn the_task_of_a_replica_that_died_is_taken_over() {
    let world = World::new().await;
    let pull = world.landed_pull(&["a.test"]).await;
    world.pass(2).await;
    let (repo, now) = (world.repo_id(), world.clock.now().as_millisecond());
    let task = runprint_store::github::Task::PullRequest(pull.number());
    world.store.wake(&repo, task, now).await.unwrap();
    let lease = world.store.take_task(&repo.host, &[], now, now + 30_000);
    assert_eq!(lease.await.unwrap().unwrap().task, task);
    pull.push();
    world.pass(29).await;
    assert_eq!(shown(&pull), Stale);
    world.pass(2).await;
    assert_eq!(shown(&pull), Pending);
}
