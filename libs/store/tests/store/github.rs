use futures::future::join_all;
use runprint_model::v1::{ProfileRef, Review};
use runprint_store::{DatabaseUrl, RepoId, Store, StoreError, github::Task};

both!(
    one_replica_holds_a_task_and_a_former_holder_cannot_write,
    wakes_count_as_one_and_none_is_lost
);

const HOST: &str = "github.test";

fn repo(id: u64) -> RepoId {
    let host = HOST.to_owned();
    RepoId { host, id }
}

async fn one_replica_holds_a_task_and_a_former_holder_cannot_write(url: DatabaseUrl) {
    let store = Store::open(&url).await.unwrap();
    let repo = repo(u64::MAX);
    store.wake(&repo, Task::PullRequest(7), 0).await.unwrap();
    let takers = (0..8).map(|_| store.take_task(HOST, &[], 0, 100));
    let taken = join_all(takers).await.into_iter();
    let taken: Vec<_> = taken.filter_map(Result::unwrap).collect();
    let [first] = &taken[..] else {
        panic!("{taken:?}")
    };
    assert_eq!((&first.repo, first.task), (&repo, Task::PullRequest(7)));

    store.renew_task(first, 200).await.unwrap();
    store.wake(&repo, first.task, 150).await.unwrap();
    assert!(
        store
            .take_task(HOST, &[], 199, 300)
            .await
            .unwrap()
            .is_none()
    );
    let second = store.take_task(HOST, &[], 200, 300).await.unwrap().unwrap();

    let head = "a".repeat(40);
    let review = Review {
        pull_request: 7,
        head_sha: head.clone(),
        replaced: vec![ProfileRef::default()],
        ..Review::default()
    };
    store.put_review(&second, &review, 200).await.unwrap();
    let late = store
        .put_review(
            first,
            &Review {
                replaced: vec![],
                ..review.clone()
            },
            201,
        )
        .await;
    assert!(matches!(late, Err(StoreError::TaskTakenOver)));
    assert!(store.renew_task(first, 400).await.is_err());
    store.finish_task(first, 201, None).await.unwrap();
    assert_eq!(store.next_task_due(HOST, &[]).await.unwrap(), Some(300));
    let stored = store.review(&repo, 7, &head.parse().unwrap()).await;
    assert_eq!(stored.unwrap(), Some(review));
}

async fn wakes_count_as_one_and_none_is_lost(url: DatabaseUrl) {
    let store = Store::open(&url).await.unwrap();
    let due = async |busy: &[u64]| store.next_task_due(HOST, busy).await.unwrap();
    let take = async |now| store.take_task(HOST, &[], now, now + 100).await.unwrap();
    for now in [10, 20] {
        store.wake(&repo(12), Task::Sweep, now).await.unwrap();
    }
    assert_eq!([due(&[1, 2]).await, due(&[3, 12]).await], [Some(10), None]);
    assert_eq!(store.next_task_due("other.test", &[]).await.unwrap(), None);

    let lease = take(20).await.unwrap();
    assert!(take(20).await.is_none());
    store.wake(&repo(12), Task::Sweep, 21).await.unwrap();
    store.finish_task(&lease, 30, None).await.unwrap();
    assert_eq!(due(&[]).await, Some(30));

    let lease = take(30).await.unwrap();
    store.finish_task(&lease, 40, Some(900)).await.unwrap();
    assert_eq!(due(&[]).await, Some(900));
    store.wake(&repo(12), Task::Sweep, 35).await.unwrap();
    assert_eq!(due(&[]).await, Some(40));

    let lease = take(40).await.unwrap();
    store.finish_task(&lease, 50, None).await.unwrap();
    assert_eq!(due(&[]).await, None);
}
