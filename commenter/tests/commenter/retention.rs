//! What the commenter does once old records have expired.

use runprint_store::{ExpiryCursor, RepoId, github::Task, github_host};

use crate::world::{Shown, World, assert_line, body, marked, shown};

/// Expires everything that is not in use, and returns how many jobs that was.
async fn expire_all(world: &World) -> u64 {
    while world.store.expire_reviews(i64::MAX).await.unwrap() > 0 {}
    let (mut cursor, mut expired) = (ExpiryCursor::default(), 0);
    while let Some(count) = (world.store.expire_jobs(i64::MAX, &mut cursor).await).unwrap() {
        expired += count;
    }
    expired
}

#[tokio::test(start_paused = true)]
async fn the_next_heads_are_compared_as_if_nothing_had_expired() {
    let world = World::new().await;
    let mut base = String::new();
    for _ in 0..12 {
        base = world.repo.push();
        world.build(&world.repo.start_run("CI"), &["a.test"]).await;
    }
    assert_eq!(expire_all(&world).await, 2);
    let pull = world.landed_pull(&["a.test", "b.test"]).await;
    assert_line(&pull, &["changed since", &base]);

    assert_eq!(expire_all(&world).await, 0);
    pull.push();
    let hosts = ["a.test", "b.test", "c.test"];
    world.build(&pull.start_run("CI"), &hosts).await;
    assert_eq!(marked(&pull, '+'), ["b.test", "c.test"]);
    assert_line(&pull, &["b[.]test", "already in"]);
    assert_line(&pull, &["c[.]test", "new in this push"]);
}

#[tokio::test(start_paused = true)]
async fn a_closed_pull_request_keeps_its_comment_and_a_reopened_one_does_not_look_clean() {
    let world = World::new().await;
    let pull = world.landed_pull(&["a.test"]).await;
    pull.close();
    world.pass(5).await;
    let before = body(&pull);
    assert_eq!(expire_all(&world).await, 1);

    let repo = RepoId {
        host: github_host(&world.github.url()),
        id: world.repo.id(),
    };
    let task = Task::PullRequest(pull.number());
    world.store.wake(&repo, task, 0).await.unwrap();
    world.pass(600).await;
    assert_eq!(body(&pull), before);

    pull.reopen();
    world.pass(600).await;
    assert_eq!(shown(&pull), Shown::Incomplete);
}
