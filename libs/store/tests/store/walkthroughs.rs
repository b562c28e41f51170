//! Walkthroughs, marks and threads.

use runprint_model::v1::{ProfileRef, Review};
use runprint_store::{
    DatabaseUrl, RepoId, Store,
    github::{
        Task,
        walkthroughs::{ExplainedPull, MAX_COMMENTS_OF_USER, ThreadTarget, Unchanged, Upload},
    },
};
use runprint_walkthrough::{
    Key, Walkthrough, attachment,
    model::{Anchor, Block, Person, Proof, proof::Kind},
};

use crate::{
    checkpoints::sealed,
    jobs::id,
    retention::{LATER, commit, expire, task},
};

both!(
    each_head_has_one_walkthrough_and_attachments_last_while_one_uses_them,
    marks_are_each_reviewers_own,
    a_draft_is_private_and_holds_nothing_until_it_is_submitted,
    nothing_changes_once_it_is_frozen,
    retention_keeps_an_explained_heads_review_and_profiles,
);

fn repo() -> RepoId {
    RepoId {
        host: "github.test".into(),
        id: 9,
    }
}

fn person(id: u64) -> Person {
    Person {
        id,
        login: format!("user{id}"),
    }
}

fn head(digit: char) -> String {
    digit.to_string().repeat(40)
}

async fn apply(store: &Store, digit: char, texts: &[&str]) -> Result<Walkthrough, Unchanged> {
    let upload = |text: &&str| Upload {
        attachment: attachment::describe("a.txt", text.as_bytes()).unwrap(),
        content: text.as_bytes().to_vec(),
    };
    let uploads: Vec<_> = texts.iter().map(upload).collect();
    let proofs = uploads.iter().map(|it| Proof {
        kind: Some(Kind::Attachment(it.attachment.clone())),
        ..Proof::default()
    });
    let walkthrough = Walkthrough {
        head_sha: head(digit),
        blocks: vec![Block {
            proofs: proofs.collect(),
            ..Block::default()
        }],
        ..Walkthrough::default()
    };
    store
        .put_walkthrough(&repo(), 7, &walkthrough, uploads)
        .await?;
    Ok(walkthrough)
}

async fn explained(url: &DatabaseUrl) -> (Store, ExplainedPull) {
    let store = Store::open(url).await.unwrap();
    assert_eq!(store.explained_pull(&repo(), 7).await.unwrap(), None);
    apply(&store, 'b', &["kept", "secret"]).await.unwrap();
    let pull = store.explained_pull(&repo(), 7).await.unwrap().unwrap();
    assert!(was_woken(&store).await);
    (store, pull)
}

async fn was_woken(store: &Store) -> bool {
    let Some(lease) = store
        .take_task("github.test", &[], LATER, LATER)
        .await
        .unwrap()
    else {
        return false;
    };
    store.finish_task(&lease, 0, None).await.unwrap();
    lease.task == Task::PullRequest(7)
}

async fn draft(store: &Store, pull: &ExplainedPull, by: u64, body: &str) -> Result<i64, Unchanged> {
    store
        .add_draft(
            pull,
            &person(by),
            ThreadTarget::New(Anchor::default()),
            body,
        )
        .await
}

async fn bodies(store: &Store, pull: &ExplainedPull, viewer: Option<u64>) -> Vec<String> {
    let threads = store.threads(pull, viewer).await.unwrap().into_iter();
    threads
        .flat_map(|it| it.comments)
        .map(|it| it.body)
        .collect()
}

async fn each_head_has_one_walkthrough_and_attachments_last_while_one_uses_them(url: DatabaseUrl) {
    let (store, pull) = explained(&url).await;
    let second = apply(&store, 'a', &["kept"]).await.unwrap();
    assert_eq!(
        store.walkthrough(&pull, None).await.unwrap().as_ref(),
        Some(&second)
    );
    let again = apply(&store, 'b', &[]).await.unwrap();
    assert_eq!(store.walkthrough(&pull, None).await.unwrap(), Some(again));
    assert_eq!(
        store.walkthrough(&pull, Some(&head('a'))).await.unwrap(),
        Some(second)
    );
    assert_eq!(
        store.walkthrough(&pull, Some(&head('c'))).await.unwrap(),
        None
    );
    assert_eq!(
        store.explained_heads(&pull).await.unwrap(),
        [head('b'), head('a')]
    );

    let [left] = &store.attachments(&pull).await.unwrap()[..] else {
        panic!()
    };
    let content = store.attachment(&pull, &left.digest).await.unwrap();
    assert_eq!(
        (left.size, content),
        (4, Some((attachment::TEXT.into(), b"kept".to_vec())))
    );
}

async fn marks_are_each_reviewers_own(url: DatabaseUrl) {
    let (store, pull) = explained(&url).await;
    let keys = ["a", "b"].map(|key| Key::from(key.to_owned()));
    store.mark(&pull, &person(1), false, &keys).await.unwrap();
    assert!(!was_woken(&store).await);
    store.mark(&pull, &person(2), true, &keys).await.unwrap();
    assert!(was_woken(&store).await);
    store.unmark(&pull, 2, &keys[..1]).await.unwrap();
    assert!(was_woken(&store).await);
    for (reviewer, expected) in [(1, [true, true]), (2, [false, true]), (3, [false, false])] {
        let seen = store.seen(&pull, reviewer).await.unwrap();
        assert_eq!(keys.each_ref().map(|key| seen.has(key)), expected);
    }
    let [mark] = &store.writers_marks(&pull).await.unwrap()[..] else {
        panic!()
    };
    assert_eq!(
        (mark.reviewer_id, &*mark.reviewer, &*mark.content_key),
        (2, "user2", "b")
    );
}

async fn a_draft_is_private_and_holds_nothing_until_it_is_submitted(url: DatabaseUrl) {
    let (store, pull) = explained(&url).await;
    let reply = async |by, thread, body: &str| {
        store
            .add_draft(&pull, &person(by), ThreadTarget::Reply(thread), body)
            .await
    };
    let unresolved = async || store.count_unresolved_threads(&pull).await.unwrap();
    let thread = draft(&store, &pull, 1, "wy?").await.unwrap();
    let comment = store.threads(&pull, Some(1)).await.unwrap()[0].comments[0].id;
    assert_eq!(
        (bodies(&store, &pull, Some(2)).await, unresolved().await),
        (vec![], 0)
    );
    assert!(matches!(reply(2, thread, "no").await, Err(Unchanged::Gone)));
    assert!(matches!(
        store.change_draft(&pull, 2, comment, None).await,
        Err(Unchanged::Gone)
    ));
    assert!(matches!(
        store.resolve_thread(&pull, thread, Some("a")).await,
        Err(Unchanged::Gone)
    ));

    store
        .change_draft(&pull, 1, comment, Some("why\0?"))
        .await
        .unwrap();
    store.submit_drafts(&pull, 1, None).await.unwrap();
    assert!(was_woken(&store).await);
    assert!(matches!(
        store.change_draft(&pull, 1, comment, None).await,
        Err(Unchanged::Gone)
    ));
    reply(2, thread, "slow").await.unwrap();
    reply(3, thread, "quick").await.unwrap();
    store.submit_drafts(&pull, 3, None).await.unwrap();
    assert_eq!(bodies(&store, &pull, None).await, ["why\0?", "quick"]);
    store.submit_drafts(&pull, 2, None).await.unwrap();
    assert_eq!(
        bodies(&store, &pull, None).await,
        ["why\0?", "quick", "slow"]
    );
    assert_eq!(unresolved().await, 1);
    store
        .resolve_thread(&pull, thread, Some("user2"))
        .await
        .unwrap();
    assert_eq!(unresolved().await, 0);
    store.resolve_thread(&pull, thread, None).await.unwrap();
    assert_eq!(unresolved().await, 1);

    for n in 0..MAX_COMMENTS_OF_USER {
        reply(4, thread, &n.to_string()).await.unwrap();
    }
    assert!(matches!(
        reply(4, thread, "more").await,
        Err(Unchanged::Full(_))
    ));
    reply(1, thread, "still room").await.unwrap();
}

async fn nothing_changes_once_it_is_frozen(url: DatabaseUrl) {
    let (store, pull) = explained(&url).await;
    let thread = draft(&store, &pull, 1, "said").await.unwrap();
    store.submit_drafts(&pull, 1, None).await.unwrap();
    draft(&store, &pull, 1, "unsaid").await.unwrap();
    store
        .freeze_walkthroughs(&pull, &head('b'), 5)
        .await
        .unwrap();
    let frozen = store.explained_pull(&repo(), 7).await.unwrap().unwrap();
    assert_eq!(frozen.merged_head, Some(head('b')));
    store
        .freeze_walkthroughs(&pull, &head('c'), 6)
        .await
        .unwrap();
    for refused in [
        apply(&store, 'b', &[]).await.map(drop),
        apply(&store, 'c', &[]).await.map(drop),
        store.mark(&pull, &person(1), true, &[]).await,
        store.unmark(&pull, 1, &[]).await,
        draft(&store, &pull, 1, "late").await.map(drop),
        store.submit_drafts(&pull, 1, None).await,
        store.resolve_thread(&pull, thread, Some("a")).await,
    ] {
        assert!(matches!(refused, Err(Unchanged::Frozen)), "{refused:?}");
    }
    assert_eq!(
        store.explained_pull(&repo(), 7).await.unwrap(),
        Some(frozen)
    );
    assert_eq!(bodies(&store, &pull, Some(1)).await, ["said", "unsaid"]);
    assert_eq!(bodies(&store, &pull, Some(2)).await, ["said"]);
}

async fn retention_keeps_an_explained_heads_review_and_profiles(url: DatabaseUrl) {
    let (store, pull) = explained(&url).await;
    commit(&store, (1..=3).map(sealed).collect()).await;
    let lease = task(&store).await;
    for (number, digit, job) in [(7, 'b', 1), (7, 'c', 2), (8, 'b', 3)] {
        let review = Review {
            pull_request: number,
            head_sha: head(digit),
            base_records: vec![ProfileRef {
                id: id(job).to_string(),
                ..ProfileRef::default()
            }],
            ..Review::default()
        };
        store.put_review(&lease, &review, 1).await.unwrap();
    }
    assert_eq!(expire(&store, LATER).await, [1]);
    let review = store.review(&repo(), 7, &head('b').parse().unwrap()).await;
    assert!(review.unwrap().is_some());
    assert!(store.walkthrough(&pull, None).await.unwrap().is_some());
}
