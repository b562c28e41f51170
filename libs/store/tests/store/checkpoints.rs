//! Offsets, checkpoints and the fence.

use runprint_store::{DatabaseUrl, JobUpdate, Store, StoreError};

use crate::jobs::{agent, id, profile, run};

both!(
    the_next_owner_resumes_with_the_open_jobs,
    a_former_owner_commits_nothing,
    a_commit_that_fails_leaves_nothing,
    a_job_left_open_in_another_log_is_sealed_once,
);

pub fn open(job: u8) -> JobUpdate {
    JobUpdate {
        id: id(job),
        agent: agent(),
        checkpoint: vec![job, 0, 255],
        identified: Some(run()),
        sealed: None,
    }
}

pub fn sealed(job: u8) -> JobUpdate {
    JobUpdate {
        sealed: Some(profile(job, true)),
        ..open(job)
    }
}

async fn the_next_owner_resumes_with_the_open_jobs(url: DatabaseUrl) {
    let store = Store::open(&url).await.unwrap();
    let lease = store.claim_partition("log", 0).await.unwrap();
    assert_eq!(lease.resume_at(), 0);
    store
        .commit_partition(&lease, 42, vec![open(1), sealed(2)])
        .await
        .unwrap();

    let lease = store.claim_partition("log", 0).await.unwrap();
    assert_eq!(lease.resume_at(), 42);
    assert_eq!(store.open_jobs(&lease).await.unwrap(), [id(1)]);
    assert_eq!(
        store.checkpoint(id(2)).await.unwrap(),
        Some(vec![2, 0, 255])
    );
    assert_eq!(store.profile(id(2)).await.unwrap(), Some(profile(2, true)));
    let notices = store.outbox(10).await.unwrap();
    let jobs: Vec<_> = notices.iter().map(|notice| notice.job.id).collect();
    assert_eq!(jobs, [id(1), id(2), id(2)]);

    for (log, partition) in [("log", 1), ("another log", 0)] {
        let other = store.claim_partition(log, partition).await.unwrap();
        assert_eq!(other.resume_at(), 0);
        assert_eq!(store.open_jobs(&other).await.unwrap(), []);
    }
    store
        .commit_partition(&lease, 43, vec![sealed(1), open(2)])
        .await
        .unwrap();
    assert_eq!(store.open_jobs(&lease).await.unwrap(), [id(2)]);
}

async fn a_former_owner_commits_nothing(url: DatabaseUrl) {
    let store = Store::open(&url).await.unwrap();
    let former = store.claim_partition("log", 3).await.unwrap();
    store.claim_partition("log", 3).await.unwrap();
    let refused = store.commit_partition(&former, 9, vec![sealed(1)]).await;
    assert!(matches!(refused, Err(StoreError::Fenced(3))), "{refused:?}");
    assert_untouched(&store).await;
}

async fn a_commit_that_fails_leaves_nothing(url: DatabaseUrl) {
    let store = Store::open(&url).await.unwrap();
    let lease = store.claim_partition("log", 3).await.unwrap();
    let mut broken = sealed(2);
    broken.sealed.as_mut().unwrap().id = "no id".into();
    let refused = store
        .commit_partition(&lease, 9, vec![sealed(1), broken])
        .await;
    assert!(matches!(refused, Err(StoreError::Id(_))), "{refused:?}");
    assert_untouched(&store).await;
}

async fn a_job_left_open_in_another_log_is_sealed_once(url: DatabaseUrl) {
    let store = Store::open(&url).await.unwrap();
    for (log, updates) in [("old", vec![open(1), sealed(2)]), ("new", vec![open(3)])] {
        let lease = store.claim_partition(log, 0).await.unwrap();
        store.commit_partition(&lease, 9, updates).await.unwrap();
    }
    assert_eq!(store.stranded_jobs("new", 0).await.unwrap(), []);
    assert_eq!(store.stranded_jobs("new", i64::MAX).await.unwrap(), [id(1)]);
    for (before_ms, expected) in [(0, false), (i64::MAX, true), (i64::MAX, false)] {
        let sealed = store.seal_stranded(before_ms, &profile(1, false)).await;
        assert_eq!(sealed.unwrap(), expected);
    }
    assert_eq!(store.profile(id(1)).await.unwrap(), Some(profile(1, false)));
}

async fn assert_untouched(store: &Store) {
    assert_eq!(
        store.claim_partition("log", 3).await.unwrap().resume_at(),
        0
    );
    assert_eq!(store.checkpoint(id(1)).await.unwrap(), None);
    assert_eq!(store.job(id(1)).await.unwrap(), None);
    assert_eq!(store.outbox(10).await.unwrap(), []);
}
