//! What GitHub does that its documentation would not lead one to expect.

use runprint_fake_github::Fault;
use runprint_model::v1::JobState;

use crate::world::{Shown::*, *};

const LIST_JOBS: &str = "actions/list-jobs-for-workflow-run";

#[tokio::test(start_paused = true)]
async fn a_large_run_is_listed_in_pages_that_github_can_serve() {
    let world = World::new().await;
    let pull = world.repo.open_pull_request("bump");
    let run = pull.start_run("CI");
    for leg in 0..90 {
        run.matrix_job("skipped", &[("leg", &leg.to_string())])
            .skip();
    }
    world.build(&run, &["a.test"]).await;
    assert_eq!(shown(&pull), Recorded);
    assert_eq!(world.review(&pull, &pull.head()).await.jobs.len(), 91);
}

#[tokio::test(start_paused = true)]
async fn a_run_whose_jobs_are_never_listed_ends_as_incomplete() {
    let world = World::new().await;
    let pull = world.landed_pull(&["a.test"]).await;
    pull.push();
    let run = pull.start_run("CI");
    let job = world.start(run.job("build")).await;
    world.pass(2).await;
    for _ in 0..2000 {
        world.github.fail_next(LIST_JOBS, Fault::BadGateway);
    }
    world.finish(&job, &["a.test"]).await;
    run.complete();
    world.pass(3600).await;
    assert_eq!(shown(&pull), Pending);
    world.pass(12 * 3600).await;
    assert_eq!(shown(&pull), Incomplete);
    assert_line(&pull, &["CI", "unlisted run"]);
}

#[tokio::test(start_paused = true)]
async fn a_final_review_outlasts_githubs_retention_of_its_runs() {
    let world = World::new().await;
    let pull = world.repo.open_pull_request("bump");
    let run = pull.start_run("CI");
    world.build(&run, &["evil.test"]).await;
    let before = body(&pull);
    run.delete();
    world.pass(4000).await;
    assert_eq!((shown(&pull), body(&pull)), (Recorded, before));

    world.build(&pull.start_run("Docs"), &["a.test"]).await;
    assert_eq!(shown(&pull), Recorded);
    assert_line(&pull, &["recorded for 2 jobs"]);
    assert_line(&pull, &["evil[.]test"]);
}

#[tokio::test(start_paused = true)]
async fn a_job_that_a_completed_run_left_in_the_queue_is_not_waited_for() {
    let world = World::new().await;
    let pull = world.repo.open_pull_request("bump");
    let run = pull.start_run("CI");
    run.job("stuck");
    world.build(&run, &["a.test"]).await;
    assert_eq!(shown(&pull), Recorded);
    let jobs = world.review(&pull, &pull.head()).await.jobs;
    let stuck = jobs.iter().find(|job| job.name == "stuck").unwrap();
    assert_eq!(stuck.state(), JobState::NotRun);
}

#[tokio::test(start_paused = true)]
async fn a_usual_workflow_whose_run_is_listed_late_is_waited_for() {
    let world = World::new().await;
    let pull = world.landed_pull(&["a.test"]).await;
    world.build(&pull.start_run("Docs"), &["a.test"]).await;

    pull.push();
    world.build(&pull.start_run("CI"), &["a.test"]).await;
    world.pass(20).await;
    assert_eq!(shown(&pull), Pending);
    world.build(&pull.start_run("Docs"), &["a.test"]).await;
    assert_eq!(shown(&pull), Recorded);

    // This time its paths filter it out.
    pull.push();
    world.build(&pull.start_run("CI"), &["a.test"]).await;
    world.pass(45).await;
    assert_eq!(shown(&pull), Recorded);
}
