//! The threads' check run and the freeze, with no webhook to tell of anything.

use runprint_commenter::{CheckRun, Settings};
use runprint_fake_github::{Fault, PullRequest};
use runprint_store::github::walkthroughs::{ExplainedPull, ThreadTarget};
use runprint_walkthrough::{
    Walkthrough,
    model::{Anchor, Person},
};

use crate::world::{Setup, World, body};

async fn world(settings: fn(&mut Settings)) -> World {
    World::with(Setup {
        webhooks: false,
        settings,
        ..Setup::default()
    })
    .await
}

fn with_checks(settings: &mut Settings) {
    settings.comment.public_url = "https://runprint.example.org".parse().ok();
    settings.check_run = Some(CheckRun {
        name: "Runprint".into(),
    });
    settings.policy_path = "policy.toml".into();
}

async fn stored(world: &World, pull: &PullRequest) -> ExplainedPull {
    let found = world
        .store
        .explained_pull(&world.repo_id(), pull.number())
        .await;
    found.unwrap().unwrap()
}

async fn explain(world: &World, pull: &PullRequest) -> ExplainedPull {
    let (repo, head_sha) = (world.repo_id(), pull.head());
    let walkthrough = Walkthrough {
        head_sha,
        ..Walkthrough::default()
    };
    world
        .store
        .put_walkthrough(&repo, pull.number(), &walkthrough, Vec::new())
        .await
        .unwrap();
    stored(world, pull).await
}

/// The head's check runs for threads, after this long.
async fn checks(world: &World, pull: &PullRequest, seconds: u64) -> Vec<String> {
    world.pass(seconds).await;
    let checks = pull
        .check_runs()
        .into_iter()
        .filter(|it| it.name == "Runprint walkthrough");
    checks
        .map(|it| format!("{}: {}", it.conclusion.unwrap(), it.title))
        .collect()
}

#[tokio::test(start_paused = true)]
async fn an_unresolved_thread_fails_the_check_of_every_head_and_leaves_the_comment_alone() {
    let world = world(with_checks).await;
    let pull = world.repo.open_pull_request("bump");
    world.build(&pull.start_run("CI"), &["a.test"]).await;
    assert_eq!(checks(&world, &pull, 60).await, [""; 0]);
    let (comment, explained, store) = (body(&pull), explain(&world, &pull).await, &world.store);
    let rita = Person {
        id: 5,
        login: "rita".into(),
    };
    let thread = store.add_draft(
        &explained,
        &rita,
        ThreadTarget::New(Anchor::default()),
        "Why?",
    );
    let thread = thread.await.unwrap();
    assert_eq!(
        checks(&world, &pull, 2).await,
        ["success: No unresolved thread"]
    );
    let link = "https://runprint.example.org/repos/acme/shop/pulls/1/walkthrough";
    let check = pull.check_runs().pop().unwrap();
    assert!(
        check.details_url == link && check.summary.contains(link),
        "{check:?}"
    );

    store
        .submit_drafts(&explained, rita.id, None)
        .await
        .unwrap();
    assert_eq!(
        checks(&world, &pull, 2).await,
        ["failure: 1 unresolved thread"]
    );
    let writes = world.writes();
    world.pass(600).await;
    assert_eq!((world.writes(), body(&pull)), (writes, comment));
    pull.push();
    assert_eq!(
        checks(&world, &pull, 65).await,
        ["failure: 1 unresolved thread"]
    );

    // GitHub takes the success and its answers are lost, and then the thread is reopened.
    for _ in 0..3 {
        world.github.fail_next("checks/update", Fault::LostReply);
    }
    store
        .resolve_thread(&explained, thread, Some("rita"))
        .await
        .unwrap();
    while checks(&world, &pull, 1).await != ["success: No unresolved thread"] {
        assert!(world.writes() < writes + 20);
    }
    store
        .resolve_thread(&explained, thread, None)
        .await
        .unwrap();
    assert_eq!(
        checks(&world, &pull, 5).await,
        ["failure: 1 unresolved thread"]
    );
}

#[tokio::test(start_paused = true)]
async fn every_pull_request_can_have_the_check_so_that_it_can_be_required() {
    let world = world(|settings| {
        with_checks(settings);
        settings.always_check_walkthrough = true;
    })
    .await;
    let pull = world.repo.open_pull_request("bump");
    world.build(&pull.start_run("CI"), &["a.test"]).await;
    assert_eq!(checks(&world, &pull, 2).await, ["success: No walkthrough"]);
}

#[tokio::test(start_paused = true)]
async fn a_merge_freezes_it_and_closing_does_not() {
    let world = world(|_| {}).await;
    let pull = world.repo.open_pull_request("bump");
    world.build(&pull.start_run("CI"), &["a.test"]).await;
    explain(&world, &pull).await;
    pull.close();
    world.pass(65).await;
    assert_eq!(stored(&world, &pull).await.merged_head, None);
    pull.reopen();
    pull.merge();
    world.pass(65).await;
    assert_eq!(stored(&world, &pull).await.merged_head, Some(pull.head()));
    assert!(pull.check_runs().is_empty());
}
